//! `@test`, `@lint` and `@build`: the project's usual commands.
//!
//! `detect` finds them from the project's files, `runners` lists the forms of each that are understood,
//! `forms` holds a command against those, and `pin` records what stands behind a check.

mod detect;
mod folder;
mod forms;
mod material;
mod pin;
mod runners;
mod script;
mod tasks;
#[cfg(test)]
mod tests;

pub use material::{PATH_CLASSES, excludes_tests, expand_glob, is_test_material};
pub use pin::{Pin, PinnedPart};

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use phasewall_parsers::{Command, Word};
use serde::{Deserialize, Serialize};

use self::folder::Folder;
use self::forms::Setting;
use self::runners::RUNNERS;
use crate::Facts;

pub const CLASSES: [&str; 3] = ["@test", "@lint", "@build"];

/// What each class stands for in one project. A run stores this when it starts.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Classes {
    /// Shell lines by the class's name without the `@`. A `run` guard runs the first.
    lines: BTreeMap<String, Vec<String>>,
    /// The tools whose other forms belong to each class too.
    tools: BTreeMap<String, BTreeSet<String>>,
}

impl Classes {
    /// Finds the commands from the project's files. A `chosen` line takes the place of its class's.
    pub fn detect(project: &Path, chosen: &BTreeMap<String, String>, facts: &dyn Facts) -> Self {
        let top = Folder::new(project, facts);
        let mut classes = detect::classes(&top);
        for (class, line) in chosen {
            classes.lines.insert(class.clone(), vec![line.clone()]);
            classes.tools.remove(class);
        }
        // `make test` that calls pytest makes `pytest -k one` a test command too.
        for (class, lines) in &classes.lines {
            let behind = lines.iter().flat_map(|line| pin::commands_behind(line, &top));
            let tools = behind.flat_map(|words| forms::tools_of(class, &words));
            classes.tools.entry(class.clone()).or_default().extend(tools.map(String::from));
        }
        classes
    }

    /// The line that a `run` guard runs for this class.
    pub fn line(&self, class: &str) -> Option<&str> {
        self.lines.get(class)?.first().map(String::as_str)
    }

    /// Whether `command` is a form of the class, with known flags and paths inside `project`.
    pub fn covers(&self, class: &str, command: &Command, project: &Path, facts: &dyn Facts) -> bool {
        let Some(tools) = self.tools.get(class).filter(|_| !command.words.is_empty()) else { return false };
        let Some(setting) = Setting::new(command, project, tools, facts) else { return false };
        let mut runners =
            RUNNERS.iter().filter(|runner| runner.class == class && tools.contains(runner.tool));
        let mut own = self.lines.get(class).into_iter().flatten().flat_map(|line| script::commands(line));
        runners.any(|runner| setting.is_form_of(runner, &command.words, 0))
            || own.any(|words| extends(class, script::unwrapped(&words), &command.words, &setting))
    }
}

/// Whether `words` are one command of the project's own line, with at most understood arguments added.
fn extends(class: &str, own: &[String], words: &[Word], setting: &Setting) -> bool {
    let is_same =
        |(own, word): (&String, &Word)| matches!(word, Word::Text(text) | Word::Glob(text) if text == own);
    let Some(added) =
        words.get(own.len()..).filter(|_| !own.is_empty() && own.iter().zip(words).all(is_same))
    else {
        return false;
    };
    added.iter().all(|word| setting.is_path_to_tests(word))
        || RUNNERS.iter().any(|runner| runner.class == class && setting.is_form_of(runner, words, own.len()))
}
