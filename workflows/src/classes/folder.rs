//! One folder of the project, as far as finding its commands needs it.

use std::path::{Component, Path, PathBuf};

use crate::{Facts, FileKind};

/// Folders that hold other people's code, or none.
const FOREIGN: [&str; 8] =
    ["node_modules", "target", "vendor", "third_party", "build", "dist", "venv", "examples"];
pub const UNREADABLE: &str = "(unreadable)";
const MAX_SUBFOLDERS: usize = 40;

#[derive(Clone)]
pub struct Folder<'a> {
    project: &'a Path,
    /// From the top of the project.
    place: PathBuf,
    facts: &'a dyn Facts,
}

impl<'a> Folder<'a> {
    pub fn new(project: &'a Path, facts: &'a dyn Facts) -> Self {
        Self { project, place: PathBuf::new(), facts }
    }

    pub fn at(&self, name: &str) -> Self {
        Self { place: self.relative(name), ..*self }
    }

    /// The path from the top of the project, without `.` and `..`. A path outside it stays absolute.
    pub fn relative(&self, name: &str) -> PathBuf {
        let mut path = PathBuf::new();
        for part in self.project.join(&self.place).join(name).components() {
            if part == Component::ParentDir {
                path.pop();
            } else {
                path.push(part);
            }
        }
        path.strip_prefix(self.project).map_or_else(|_| path.clone(), Path::to_owned)
    }

    /// The same, for a message.
    pub fn label(&self, name: &str) -> String {
        self.relative(name).to_string_lossy().into_owned()
    }

    pub fn kind(&self, name: &str) -> Option<FileKind> {
        self.facts.kind(&self.absolute(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.kind(name).is_some()
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.facts.text(&self.absolute(name)).map(|text| crate::yaml::normalize(&text).into_owned())
    }

    /// The text of a tool's settings. The tool obeys a file that is too large for us, so that is not absent.
    pub fn settings(&self, name: &str) -> Option<String> {
        self.text(name).or_else(|| {
            self.kind(name).filter(|kind| *kind != FileKind::Folder).map(|_| UNREADABLE.to_owned())
        })
    }

    pub fn link_target(&self, name: &str) -> Option<PathBuf> {
        self.facts.link_target(&self.absolute(name))
    }

    /// The first of these files that exists, with its text.
    pub fn first(&self, names: &[&'static str]) -> Option<(&'static str, String)> {
        names.iter().find_map(|name| Some((*name, self.settings(name)?)))
    }

    pub fn mentions(&self, names: &[&str], word: &str) -> bool {
        names.iter().any(|name| self.text(name).is_some_and(|text| text.contains(word)))
    }

    pub fn entries(&self) -> Vec<String> {
        let mut names = self.facts.entries(&self.absolute("")).unwrap_or_default();
        names.sort_unstable();
        names
    }

    pub fn subfolders(&self) -> Vec<Self> {
        let names = self
            .entries()
            .into_iter()
            .filter(|name| !name.contains('.') && !FOREIGN.contains(&name.as_str()));
        let folders = names.filter(|name| self.kind(name) == Some(FileKind::Folder));
        folders.take(MAX_SUBFOLDERS).map(|name| self.at(&name)).collect()
    }

    /// Where the packages of a repository that holds several are found: `api`, `packages/ui`.
    pub fn packages(&self) -> Vec<Self> {
        let groups =
            ["packages", "apps", "services", "libs", "crates"].map(|group| self.at(group).subfolders());
        self.subfolders().into_iter().chain(groups.into_iter().flatten()).collect()
    }

    fn absolute(&self, name: &str) -> PathBuf {
        self.project.join(self.relative(name))
    }
}
