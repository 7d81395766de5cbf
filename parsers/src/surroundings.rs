//! The few facts about the machine that reading a line needs.

/// Implemented by the caller, which keeps this crate pure. Paths are absolute.
pub trait Surroundings {
    /// The folder in which the line starts.
    fn cwd(&self) -> &str;
    /// A variable that the shell is sure to share with the caller, such as `HOME` or `TMPDIR`.
    fn variable(&self, name: &str) -> Option<String>;
    fn exists(&self, path: &str) -> bool;
    fn is_folder(&self, path: &str) -> bool;
    /// Whether a `cd` to this path succeeds.
    fn can_enter(&self, path: &str) -> bool {
        self.is_folder(path)
    }
    /// Whether a `mkdir` within this path succeeds.
    fn can_write_in(&self, path: &str) -> bool {
        self.is_folder(path)
    }
    /// The path with its links followed, as far as it exists.
    fn real_path(&self, path: &str) -> String {
        crate::shell::normalize(path)
    }
    /// The names in a folder, or `None` if it cannot be listed.
    fn entries(&self, folder: &str) -> Option<Vec<String>>;
    /// What git, run in `folder`, expands this alias to.
    fn git_alias(&self, folder: &str, name: &str) -> Option<String>;
    /// The branch that is checked out in `folder`.
    fn git_branch(&self, folder: &str) -> Option<String>;
}
