//! Works out every change before making any.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown, symlink};
use std::path::{Path, PathBuf};

use phasewall_protocol::Folders;

use super::receipt::{Receipt, hash, unwired, wired};
use super::{Content, Site, Wiring};
use crate::Host;

const PRIVATE: u32 = 0o600;
const RECEIPTS: &str = "installed";

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot read {}: {cause}. Nothing was changed", file.display())]
    Unreadable { file: PathBuf, cause: String },
    #[error("cannot write {}: {cause}", file.display())]
    Unwritable { file: PathBuf, cause: io::Error },
}

#[derive(Debug)]
pub struct Change {
    pub file: PathBuf,
    pub before: Option<String>,
    /// `None` removes the file.
    pub after: Option<String>,
    /// For a new file: the user's own settings are private, and a project's are not.
    mode: u32,
    is_link: bool,
    receipt_file: PathBuf,
    receipt: Receipt,
}

#[derive(Debug)]
pub struct Plan {
    changes: Vec<Change>,
    installs: bool,
}

impl Plan {
    pub fn install(host: &dyn Host, site: &Site) -> Result<Self, InstallError> {
        Self::new(host, site, true)
    }

    pub fn uninstall(host: &dyn Host, site: &Site) -> Result<Self, InstallError> {
        Self::new(host, site, false)
    }

    fn new(host: &dyn Host, site: &Site, installs: bool) -> Result<Self, InstallError> {
        let change = |wiring: Wiring| {
            let unreadable = |cause| InstallError::Unreadable { file: wiring.file.clone(), cause };
            let is_link = matches!(wiring.content, Content::Link(_));
            let text = match is_link {
                true => fs::read_link(&wiring.file).map(|target| target.to_string_lossy().into()),
                false => fs::read_to_string(&wiring.file),
            };
            let before = match text {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                read => Some(read.map_err(|error| unreadable(error.to_string()))?),
            };
            let receipt_file = receipt_file(&site.state, site.project.as_deref(), &wiring.file);
            let kept = fs::read(&receipt_file).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let (after, mut receipt) = match installs {
                true => wired(&wiring, before.as_deref(), kept),
                false => unwired(&wiring, before.as_deref(), kept.as_ref())
                    .map(|text| (text, kept.unwrap_or_default())),
            }
            .map_err(unreadable)?;
            let above = [&wiring.file, &receipt_file].into_iter().flat_map(|file| file.ancestors().skip(1));
            receipt.folders_made.extend(above.filter(|folder| !folder.exists()).map(Path::to_owned));
            let shared = site.project.as_ref().is_some_and(|project| wiring.file.starts_with(project));
            let mode = if shared { 0o666 } else { PRIVATE };
            Ok(Change { file: wiring.file.clone(), before, after, mode, is_link, receipt_file, receipt })
        };
        let changes = host.wiring(site).into_iter().map(change).collect::<Result<_, _>>()?;
        Ok(Self { changes, installs })
    }

    /// The files that would differ afterwards.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| change.before != change.after)
    }

    /// Makes all of the changes or, if one fails, none.
    pub fn apply(&self) -> Result<(), InstallError> {
        for (done, change) in self.changes().enumerate() {
            if let Err(cause) = self.make(change) {
                for earlier in self.changes().take(done) {
                    _ = earlier.put(earlier.before.as_deref());
                }
                return Err(InstallError::Unwritable { file: change.file.clone(), cause });
            }
        }
        if !self.installs {
            self.changes.iter().for_each(|change| _ = fs::remove_file(&change.receipt_file));
            let made = self.changes.iter().flat_map(|change| &change.receipt.folders_made);
            let mut folders: Vec<_> = made.collect();
            folders.sort();
            // Only an empty folder can be removed, and the deepest go first.
            folders.iter().rev().for_each(|folder| _ = fs::remove_dir(folder));
        }
        Ok(())
    }

    fn make(&self, change: &Change) -> io::Result<()> {
        if self.installs {
            change.receipt_file.ancestors().nth(2).map_or(Ok(()), Folders::make_private)?;
            replace(&change.receipt_file, Some(&serde_json::to_string(&change.receipt)?), PRIVATE)?;
        }
        change.put(change.after.as_deref())
    }
}

impl Change {
    fn put(&self, text: Option<&str>) -> io::Result<()> {
        match text {
            _ if !self.is_link => replace(&self.file, text, self.mode),
            None => fs::remove_file(&self.file),
            Some(target) => {
                let folder = self.file.parent().unwrap_or(&self.file);
                fs::create_dir_all(folder)?;
                let link = tempfile::Builder::new().make_in(folder, |draft| symlink(target, draft))?;
                Ok(link.persist(&self.file)?)
            }
        }
    }
}

fn receipt_file(state: &Path, project: Option<&Path>, file: &Path) -> PathBuf {
    state.join(RECEIPTS).join(hash(&format!("{:?}", (project, file)))).with_extension("json")
}

/// Whether `install` has wired a file in a host's folder, and `uninstall` has not undone that.
pub(crate) fn has_receipt(state: &Path, file: &Path) -> bool {
    [None, file.ancestors().nth(2)].into_iter().any(|project| receipt_file(state, project, file).exists())
}

impl Site {
    /// Whether any host is wired, for the user or in any project, as the receipts tell.
    pub fn is_in_use(&self) -> bool {
        fs::read_dir(self.state.join(RECEIPTS)).is_ok_and(|mut receipts| receipts.next().is_some())
    }
}

/// Swaps a file's text in one step. A symlink stays one, and the mode and owner are kept.
fn replace(file: &Path, text: Option<&str>, mode_if_new: u32) -> io::Result<()> {
    let target = behind_links(file);
    let Some(text) = text else { return fs::remove_file(target) };
    let folder = target.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut new =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode_if_new)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&target) {
        // Only root may give a file away, and nobody else needs to.
        _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(Permissions::from_mode(old.mode()))?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(target)?;
    Ok(())
}

/// Unlike `canonicalize`, this follows a link whose target does not exist yet.
fn behind_links(file: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(file.to_owned()), follow).take(40).last().unwrap_or_default()
}
