//! `@test`, `@lint` and `@build`: the project's usual commands.

mod material;

pub use material::{PATH_CLASSES, expand_glob, is_test_material};

use std::collections::BTreeMap;
use std::path::Path;

use phasewall_parsers::Command;
use serde::{Deserialize, Serialize};

use crate::Facts;

pub const CLASSES: [&str; 3] = ["@test", "@lint", "@build"];

/// What each class stands for in one project. A run stores this when it starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classes {
    /// Shell lines by the class's name without the `@`. A `run` guard runs the first.
    lines: BTreeMap<String, Vec<String>>,
}

impl Classes {
    /// Finds the commands from the project's files. `chosen` lines, by class, come first.
    pub fn detect(_project: &Path, chosen: &BTreeMap<String, String>, _facts: &dyn Facts) -> Self {
        Self { lines: chosen.iter().map(|(class, line)| (class.clone(), vec![line.clone()])).collect() }
    }

    /// The line that a `run` guard runs for this class.
    pub fn line(&self, class: &str) -> Option<&str> {
        self.lines.get(class)?.first().map(String::as_str)
    }

    /// Whether `command` is a form of the class, with known flags and paths inside `project`.
    pub fn covers(&self, _class: &str, _command: &Command, _project: &Path, _facts: &dyn Facts) -> bool {
        false
    }
}

/// A check's line, with the scripts and targets behind it as they were when the run started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub line: String,
    pub parts: Vec<PinnedPart>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PinnedPart {
    /// As a person would name it: "scripts.test in package.json".
    pub name: String,
    pub digest: String,
}

impl Pin {
    pub fn new(line: &str, _project: &Path, _facts: &dyn Facts) -> Self {
        Self { line: line.to_owned(), parts: Vec::new() }
    }

    /// The names of the parts that are no longer as they were pinned.
    pub fn changed(&self, project: &Path, facts: &dyn Facts) -> Vec<String> {
        let now = Self::new(&self.line, project, facts).parts;
        let gone = self.parts.iter().filter(|part| !now.contains(part));
        let new = now.iter().filter(|part| self.parts.iter().all(|old| old.name != part.name));
        gone.chain(new).map(|part| part.name.clone()).collect()
    }
}
