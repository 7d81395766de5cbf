//! What the policy may ask about the machine.

use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Symlink,
    /// A device, socket or pipe.
    Special,
}

/// Paths are absolute.
pub trait Facts {
    /// What is at `path`, without following a last symlink.
    fn kind(&self, path: &Path) -> Option<FileKind>;
    fn link_target(&self, path: &Path) -> Option<PathBuf>;
    /// The names in a folder, or `None` if it cannot be listed.
    fn entries(&self, folder: &Path) -> Option<Vec<String>>;
    /// The text of a regular file of at most 1 MiB.
    fn text(&self, path: &Path) -> Option<String>;
    /// Whether git tracks anything at or below `path`. True if that cannot be told.
    fn holds_tracked_files(&self, path: &Path) -> bool;
    /// Whether a regular file has hard links, through which a write reaches other places.
    fn has_other_names(&self, _path: &Path) -> bool {
        false
    }
    /// A number that changes whenever the file does.
    fn version(&self, _path: &Path) -> Option<u64> {
        None
    }
}
