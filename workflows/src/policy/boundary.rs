//! What a phase may write, path by path. Verdicts and the kernel's rules both come from here.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::paths::files::Files;
use super::paths::globs::Globs;
use super::paths::protected::Protected;
use super::paths::zones::{self, Zone, Zones};
use super::situation::Situation;
use super::tools::{self, Capability};
use crate::Facts;
use crate::definition::Rules;

/// The files of the project that a phase may change: the columns of the policy's table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Writable {
    Nothing,
    Globs(Vec<String>),
    Everything,
}

/// How much of a path an act touches.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Extent {
    File,
    /// An empty folder, which is of use wherever a writable file could lie in it.
    Folder,
    /// All that a folder holds or will hold.
    Tree,
}

impl Writable {
    pub fn of(rules: &Rules) -> Self {
        if tools::grants(rules, Capability::Edit) { Self::given_leave(rules) } else { Self::Nothing }
    }

    /// For a tool or a command that the phase names, which needs no other leave to write.
    pub(super) fn given_leave(rules: &Rules) -> Self {
        rules.writable.clone().map_or(Self::Everything, Self::Globs)
    }

    /// `path` is relative to the project.
    pub(super) fn permits(&self, path: &Path, extent: Extent) -> bool {
        match (self, extent) {
            (Self::Nothing, _) => false,
            (Self::Everything, _) => true,
            (Self::Globs(globs), Extent::File) => Globs::of(globs).matches(path),
            (Self::Globs(globs), Extent::Folder) => Globs::of(globs).may_match_below(path),
            (Self::Globs(globs), Extent::Tree) => Globs::of(globs).matches_all_below(path),
        }
    }
}

/// What a process is about to do to one resolved path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Makes a file, writes it, or changes its mode, owner or times.
    Write,
    MakeFolder,
    /// Removes a file, or renames it away.
    Remove,
    /// Removes an empty folder, or renames one away whose entries are judged apart.
    RemoveFolder,
    /// Puts a link there, or renames a file onto it.
    Link,
    /// Renames a folder onto it, whose entries are judged apart.
    LinkFolder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Protected,
    Outside,
    /// It lies in the project, but this phase may not write it.
    Phase,
}

/// One phase's rights over resolved paths. It answers without I/O, in any process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    zones: Zones,
    protected: Protected,
    protected_in_scratch: Protected,
    writable: Writable,
    /// The projects of other runs, each with what its phase may write.
    neighbours: Vec<(PathBuf, Writable)>,
}

impl Boundary {
    /// `None` with no run.
    pub fn new(situation: &Situation, facts: &dyn Facts) -> Option<Self> {
        let (phase, files) = (situation.phase.as_ref()?, Files::new(facts));
        let zones = Zones::new(phase.projects.to_vec(), situation, &files);
        let neighbours = situation.neighbours.iter().flat_map(|neighbour| {
            neighbour.projects.iter().map(|project| (project.clone(), Writable::of(neighbour.rules)))
        });
        Some(Self {
            protected: Protected::all(situation.places, &zones, &files),
            protected_in_scratch: Protected::fixed(situation.places),
            writable: Writable::of(phase.rules),
            neighbours: neighbours.collect(),
            zones,
        })
    }

    pub fn allows(&self, path: &Path, operation: Operation) -> Result<(), Refusal> {
        use Operation::{LinkFolder, MakeFolder, RemoveFolder, Write};
        let zone = self.zones.of(path);
        let protected = if zone == Zone::Scratch { &self.protected_in_scratch } else { &self.protected };
        let renames = !matches!(operation, Write | MakeFolder);
        // A file in the place of `.git` would point git to other settings.
        if protected.covers(path) || (operation != MakeFolder && protected.held_by(path).next().is_some()) {
            return Err(Refusal::Protected);
        }
        let Some(project) = zones::root_of(&self.zones.projects, path) else {
            let is_free = zone.is_free() && !(zone == Zone::Sink && renames);
            return if is_free { Ok(()) } else { Err(Refusal::Outside) };
        };
        let is_folder = matches!(operation, MakeFolder | RemoveFolder | LinkFolder);
        let extent = if is_folder { Extent::Folder } else { Extent::File };
        let nested = self.neighbours.iter().filter(|(root, _)| root.starts_with(project));
        let mut judges =
            nested.map(|(root, writable)| (root.as_path(), writable)).chain([(project, &self.writable)]);
        let objects = judges.any(|(root, writable)| {
            path.strip_prefix(root).is_ok_and(|inside| !writable.permits(inside, extent))
        });
        if objects { Err(Refusal::Phase) } else { Ok(()) }
    }

    /// The temp folders and the settings' `writable_folders`. A project may lie inside one.
    pub fn scratch_folders(&self) -> impl Iterator<Item = &Path> {
        self.zones.scratch.iter().chain(&self.zones.open).map(PathBuf::as_path)
    }

    /// Those known by their place. [`Self::allows`] also knows protected names in any folder.
    pub fn protected_paths(&self) -> &[PathBuf] {
        &self.protected.paths
    }

    /// The projects of other runs.
    pub fn neighbours(&self) -> impl Iterator<Item = &Path> {
        self.neighbours.iter().map(|(project, _)| project.as_path())
    }

    pub fn projects(&self) -> &[PathBuf] {
        &self.zones.projects
    }

    pub fn writable(&self) -> &Writable {
        &self.writable
    }
}
