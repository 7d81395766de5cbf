//! The facts about this machine's files.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use phasewall_workflows::{Facts, FileKind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};

const MAX_TEXT_BYTES: u64 = 1 << 20;
const GIT_PATIENCE: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

#[derive(Debug, Clone, Copy, Default)]
pub struct Disk;

impl Facts for Disk {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        let kind = fs::symlink_metadata(path).ok()?.file_type();
        Some(if kind.is_file() {
            FileKind::File
        } else if kind.is_dir() {
            FileKind::Folder
        } else if kind.is_symlink() {
            FileKind::Symlink
        } else {
            FileKind::Special
        })
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    /// A name that is not UTF-8 makes the folder unlistable, since leaving it out would hide it.
    fn entries(&self, folder: &Path) -> Option<Vec<String>> {
        let names = fs::read_dir(folder).ok()?.map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names = names.collect::<Option<Vec<_>>>()?;
        names.sort_unstable();
        Some(names)
    }

    fn text(&self, path: &Path) -> Option<String> {
        read_text(path).ok().map(|(text, _)| text)
    }

    fn holds_tracked_files(&self, path: &Path) -> bool {
        let in_repository = path.ancestors().any(|folder| folder.join(".git").exists());
        in_repository && git_lists_anything(path).unwrap_or(true)
    }

    fn has_other_names(&self, path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.nlink() > 1)
    }

    fn version(&self, path: &Path) -> Option<u64> {
        let found = fs::metadata(path).ok()?;
        let mut hasher = DefaultHasher::new();
        (found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec()).hash(&mut hasher);
        Some(hasher.finish())
    }
}

pub(crate) type FileId = (u64, u64);

/// Changes when another file takes the name.
pub(crate) fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// Reads a small regular file, and describes the very file that was read. A pipe cannot stall it.
pub(crate) fn read_text(path: &Path) -> io::Result<(String, Metadata)> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if found.len() > MAX_TEXT_BYTES {
        return Err(io::Error::other("it is larger than the limit of 1 MiB"));
    }
    Ok((io::read_to_string(file.take(MAX_TEXT_BYTES))?, found))
}

fn git_lists_anything(path: &Path) -> Option<bool> {
    // Asking from inside the path also finds the files of a repository that begins there.
    let folder = path.ancestors().find(|folder| folder.is_dir())?;
    let mut git = Command::new("git")
        .args(["--literal-pathspecs", "-c", "core.fsmonitor=false", "ls-files", "--"])
        .arg(Path::new(".").join(path.strip_prefix(folder).ok()?))
        .current_dir(folder)
        .env_remove("GIT_DIR")
        .env_remove("GIT_INDEX_FILE")
        .env_remove("GIT_WORK_TREE")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let printed = prints_anything(&mut git);
    if printed != Some(false) {
        git.kill().ok();
    }
    let succeeded = git.wait().ok()?.success();
    printed.filter(|&printed| printed || succeeded)
}

fn prints_anything(child: &mut Child) -> Option<bool> {
    let output = child.stdout.as_mut()?;
    let ready = poll(&mut [PollFd::new(output, PollFlags::IN)], Some(&GIT_PATIENCE)).ok()?;
    if ready == 0 {
        return None;
    }
    Some(output.read(&mut [0]).ok()? > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn git(folder: &Path, args: &[&str]) {
        let mut git = Command::new("git");
        git.args(args).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(git.output().unwrap().status.success());
    }

    #[test]
    fn tracked_files_are_found_at_and_below_a_path() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        for folder in ["build/deep", "target"] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join("file"), "").unwrap();
        }
        assert!(!Disk.holds_tracked_files(&root.join("build")));
        git(root, &["init", "-q"]);
        git(root, &["add", "build"]);
        assert!(Disk.holds_tracked_files(&root.join("build")));
        assert!(Disk.holds_tracked_files(&root.join("build/deep/file")));
        assert!(!Disk.holds_tracked_files(&root.join("target")));
        assert!(!Disk.holds_tracked_files(&root.join("b*")));
        fs::write(root.join(".git/index"), "damaged").unwrap();
        assert!(Disk.holds_tracked_files(&root.join("target")));
    }

    #[test]
    fn only_small_regular_files_have_text() {
        let root = tempfile::tempdir().unwrap();
        let [small, large, pipe] = ["small", "large", "pipe"].map(|name| root.path().join(name));
        fs::write(&small, "words").unwrap();
        File::create(&large).unwrap().set_len(MAX_TEXT_BYTES + 1).unwrap();
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        assert_eq!(Disk.text(&small).as_deref(), Some("words"));
        assert_eq!(Disk.text(&large), None);
        assert_eq!(Disk.text(&pipe), None);
    }
}
