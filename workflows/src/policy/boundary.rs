//! What a phase may write, path by path. Verdicts and the kernel's rules both come from here.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Files;
use super::globs::Globs;
use super::protected::Protected;
use super::situation::{Phase, Places};
use super::tools::{self, Capability};
use super::zones::{self, Zone, Zones};
use crate::Facts;
use crate::definition::Rules;
use crate::settings::Settings;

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Every phase may write it.
    Scratch,
    Writable,
    /// In the project, but not for this phase.
    NotWritable,
    Outside,
    Protected,
}

/// One phase's rights over resolved paths. It answers without I/O, in any process.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Boundary {
    zones: Zones,
    protected: Protected,
    protected_in_scratch: Protected,
    writable: Writable,
}

impl Boundary {
    pub fn new(phase: &Phase, settings: &Settings, places: &Places, facts: &dyn Facts) -> Self {
        let files = Files::new(facts);
        let zones = Zones::new(phase.projects.to_vec(), settings, places, &files);
        let protected = Protected::all(places, &zones, &files);
        Self {
            zones,
            protected,
            protected_in_scratch: Protected::fixed(places),
            writable: Writable::of(phase.rules),
        }
    }

    /// For writing, making or removing one file.
    pub fn file(&self, path: &Path) -> Access {
        self.access(path, Extent::File)
    }

    /// For making or removing an empty folder.
    pub fn folder(&self, path: &Path) -> Access {
        self.access(path, Extent::Folder)
    }

    /// For moving a folder with all that it holds, from here or to here.
    pub fn tree(&self, path: &Path) -> Access {
        if self.holds_protected(path) { Access::Protected } else { self.access(path, Extent::Tree) }
    }

    /// Whether a protected path lies or would lie below this one, so that it must keep its name.
    pub fn holds_protected(&self, path: &Path) -> bool {
        self.protected_around(path).held_by(path).next().is_some()
    }

    /// Those known by their place. [`Self::file`] also knows protected names in any folder.
    pub fn protected_paths(&self) -> &[PathBuf] {
        &self.protected.paths
    }

    /// The temp folders and the settings' `writable_folders`. A project may lie inside one.
    pub fn scratch_folders(&self) -> impl Iterator<Item = &Path> {
        self.zones.scratch.iter().chain(&self.zones.open).map(PathBuf::as_path)
    }

    pub fn projects(&self) -> &[PathBuf] {
        &self.zones.projects
    }

    pub fn writable(&self) -> &Writable {
        &self.writable
    }

    fn protected_around(&self, path: &Path) -> &Protected {
        if self.zones.of(path) == Zone::Scratch { &self.protected_in_scratch } else { &self.protected }
    }

    fn access(&self, path: &Path, extent: Extent) -> Access {
        match zones::relative(&self.zones.projects, path) {
            _ if self.protected_around(path).covers(path) => Access::Protected,
            Some(inside) if self.writable.permits(inside, extent) => Access::Writable,
            Some(_) => Access::NotWritable,
            None if self.zones.of(path).is_free() => Access::Scratch,
            None => Access::Outside,
        }
    }
}
