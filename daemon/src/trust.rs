//! Which of a project's files a person has trusted. A record holds the digest of the very text that they
//! trusted, and lies outside the project, so any change to the file revokes it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use phasewall_protocol::Folders;
use phasewall_workflows::yaml::MAX_BYTES;
use sha2::{Digest, Sha256};

/// Reads a workflow or settings file. What is hashed must be this text, never a second reading.
pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it as UTF-8"))
}

pub fn is_trusted(folders: &Folders, path: &Path, text: &str) -> bool {
    fs::read_to_string(record(folders, path)).is_ok_and(|recorded| recorded == digest(text.as_bytes()))
}

pub fn grant(folders: &Folders, path: &Path, text: &str) -> io::Result<()> {
    Folders::make_private(&folders.state)?;
    Folders::make_private(&records(folders))?;
    fs::write(record(folders, path), digest(text.as_bytes()))
}

/// Tells whether there was anything to revoke.
pub fn revoke(folders: &Folders, path: &Path) -> io::Result<bool> {
    match fs::remove_file(record(folders, path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        result => result.map(|()| true),
    }
}

/// Where a project keeps its settings, which count only while they are trusted.
pub fn settings_path(project: &Path) -> PathBuf {
    project.join(".phasewall/config.yaml")
}

/// The file whose presence and contents say whether `path` is trusted.
pub fn record(folders: &Folders, path: &Path) -> PathBuf {
    // The last name is not followed, so that a symlink elsewhere cannot borrow a file's trust.
    let folder = path.parent().and_then(|folder| Path::new(".").join(folder).canonicalize().ok());
    let resolved =
        folder.zip(path.file_name()).map_or_else(|| path.to_owned(), |(folder, name)| folder.join(name));
    records(folders).join(digest(resolved.as_os_str().as_bytes()))
}

fn records(folders: &Folders) -> PathBuf {
    folders.state.join("trust")
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
