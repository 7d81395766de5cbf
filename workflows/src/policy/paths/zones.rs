//! Which part of the machine a resolved path lies in.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Files;
use crate::policy::situation::Situation;

/// Devices that keep nothing of what is written to them.
const SINKS: [&str; 7] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/stdout"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Sink,
    Scratch,
    /// A folder that every phase may write, but whose contents are not throwaway.
    Open,
    Project,
    Outside,
}

impl Zone {
    pub fn is_free(self) -> bool {
        matches!(self, Self::Sink | Self::Scratch | Self::Open)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Zones {
    pub home: PathBuf,
    pub projects: Vec<PathBuf>,
    /// The projects of other runs.
    pub others: Vec<PathBuf>,
    pub scratch: Vec<PathBuf>,
    pub open: Vec<PathBuf>,
}

impl Zones {
    pub fn new(projects: Vec<PathBuf>, situation: &Situation, files: &Files) -> Self {
        let (settings, places) = (situation.settings, situation.places);
        let others = situation.neighbours.iter().flat_map(|phase| phase.projects).cloned().collect();
        let in_full = |folder: &String| {
            folder.strip_prefix("~/").map_or(folder.into(), |below| places.home.join(below))
        };
        let open = settings.writable_folders.iter().filter_map(|folder| files.resolve(&in_full(folder)));
        let (home, scratch) = (places.home.clone(), places.scratch.clone());
        Self { home, projects, others, scratch, open: open.collect() }
    }

    /// The zone of the entry itself. A temp folder is not scratch: only what it holds is.
    pub fn of(&self, path: &Path) -> Zone {
        if is_sink(path) {
            Zone::Sink
        } else if self.scratch.iter().any(|folder| folder == path) && self.below(path) != Zone::Project {
            Zone::Outside
        } else {
            self.below(path)
        }
    }

    /// The least free zone of all that a folder holds.
    pub fn below(&self, folder: &Path) -> Zone {
        if root_of(&self.projects, folder).is_some() {
            return Zone::Project;
        }
        let mut precious = self.projects.iter().chain(&self.others);
        if root_of(&self.others, folder).is_some() || precious.any(|project| project.starts_with(folder)) {
            return Zone::Outside;
        }
        // A temp folder inside the home folder is scratch, and a home folder inside a temp folder is not.
        let is_scratch = |root: &Path| {
            root.starts_with(&self.home) || !(folder.starts_with(&self.home) || self.home.starts_with(folder))
        };
        if root_of(&self.scratch, folder).is_some_and(is_scratch) {
            Zone::Scratch
        } else if root_of(&self.open, folder).is_some() {
            Zone::Open
        } else {
            Zone::Outside
        }
    }

    /// The path as a denial names it.
    pub fn show(&self, path: &Path) -> String {
        match (relative(&self.projects, path), path.strip_prefix(&self.home)) {
            (Some(inside), _) if inside.as_os_str().is_empty() => "the project's folder".to_owned(),
            (Some(inside), _) => inside.display().to_string(),
            (None, Ok(inside)) if self.home.parent().is_some() => format!("~/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }
}

pub fn is_sink(path: &Path) -> bool {
    SINKS.iter().any(|sink| path.as_os_str() == *sink)
}

/// The innermost of `roots` that is or holds the path.
pub fn root_of<'a>(roots: &'a [PathBuf], path: &Path) -> Option<&'a Path> {
    let holding = roots.iter().filter(|root| path.starts_with(root));
    holding.max_by_key(|root| root.as_os_str().len()).map(PathBuf::as_path)
}

pub fn relative<'a>(roots: &[PathBuf], path: &'a Path) -> Option<&'a Path> {
    path.strip_prefix(root_of(roots, path)?).ok()
}
