//! Programs that run named tasks from a file in the project. Each has one module.

mod just;
mod make;
mod mise;
pub mod npm;
mod taskfile;

use super::folder::Folder;

pub struct TaskRunner {
    pub tool: &'static str,
    pub programs: &'static str,
    /// Looks a task up by its name. The empty name is the one that runs by default.
    pub find: fn(&Folder, &str) -> Option<Task>,
    /// What changes how every task runs, by the name that a person would give it.
    pub settings: fn(&Folder) -> Vec<(String, String)>,
}

#[derive(Default)]
pub struct Task {
    /// As a person would name it: "scripts.test in package.json".
    pub name: String,
    /// All that decides what it does, without comments or layout.
    pub definition: String,
    pub scripts: Vec<String>,
    /// Other tasks that run with it.
    pub needs: Vec<String>,
}

impl Task {
    /// What `npm init` leaves in place of a test command.
    pub fn is_stub(&self) -> bool {
        self.definition.contains("no test specified")
    }
}

pub const JUST: TaskRunner =
    TaskRunner { tool: "just", programs: "just", find: just::find, settings: just::settings };
pub const MAKE: TaskRunner =
    TaskRunner { tool: "make", programs: "make gmake", find: make::find, settings: make::settings };
pub const MISE: TaskRunner =
    TaskRunner { tool: "mise", programs: "mise", find: mise::find, settings: mise::settings };
pub const TASK: TaskRunner =
    TaskRunner { tool: "task", programs: "task go-task", find: taskfile::find, settings: taskfile::settings };
pub const NPM: TaskRunner = TaskRunner {
    tool: "npm",
    programs: "npm pnpm yarn bun npm-run-all run-s run-p concurrently turbo lerna nx",
    find: npm::find,
    settings: npm::settings,
};

pub const ALL: [&TaskRunner; 5] = [&JUST, &MAKE, &MISE, &NPM, &TASK];

/// The words in a text that could be a variable's name.
fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').filter(|word| !word.is_empty())
}

/// A file's lines, then those of the files that it includes, however deeply.
fn with_includes(folder: &Folder, text: String, included: fn(&str) -> Vec<&str>) -> String {
    let mut seen = std::collections::BTreeSet::new();
    let (mut whole, mut pending) = (String::new(), vec![text]);
    while let Some(text) = pending.pop() {
        let names =
            text.lines().flat_map(included).filter(|name| seen.len() < 64 && seen.insert((*name).to_owned()));
        pending.extend(names.filter_map(|name| folder.text(name)).collect::<Vec<_>>());
        whole.push_str(&text);
        whole.push('\n');
    }
    whole
}
