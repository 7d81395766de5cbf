//! The names of files that have several.
//!
//! A write shows under every name of a file, and the kernel cannot list them. So such a file can be
//! changed only if the broker saw each name made.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::resolve::{FileId, Inode};

#[derive(Default)]
pub struct HardLinks(HashMap<FileId, HashSet<PathBuf>>);

impl HardLinks {
    pub fn record(&mut self, source: &Inode, new_name: PathBuf) {
        self.0.entry(source.id()).or_default().extend([source.path.clone(), new_name]);
    }

    pub fn moved(&mut self, file: FileId, new_name: PathBuf) {
        if let Some(names) = self.0.get_mut(&file) {
            names.insert(new_name);
        }
    }

    /// Whether each of a file's other names is known, and passes the test.
    pub fn all_names(&self, inode: &Inode, test: impl Fn(&Path) -> bool) -> bool {
        if inode.kind() == FileType::Directory || (inode.stat.st_nlink == 1 && !inode.lost_its_name()) {
            return true;
        }
        // A name that now leads through a symlink would count one entry twice.
        let is_real = |name: &Path| {
            name.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
        };
        let names = self.0.get(&inode.id()).into_iter().flatten();
        let passing = names.filter(|name| id_at(name) == Some(inode.id()) && is_real(name) && test(name));
        inode.stat.st_nlink.try_into() == Ok(passing.count())
    }
}

fn id_at(path: &Path) -> Option<FileId> {
    rustix::fs::lstat(path).ok().as_ref().map(FileId::of)
}
