//! What stands behind a check's line: its scripts and targets, and whatever would swap its runner.
//!
//! Tests are left out, since writing them is honest work. So are dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml_edit::{DocumentMut, Item};

use super::folder::{Folder, UNREADABLE};
use super::material::is_test;
use super::script::{self, has_word, program_name};
use super::tasks::{self, TaskRunner};
use crate::{Facts, FileKind};

const SHELLS: &str = "sh bash zsh dash source .";
const INTERPRETERS: &str = "python node tsx ts-node ruby perl php";
const FOLDER_FLAGS: &str = "-C --directory --prefix --dir --cwd -w --workspace";
const FILE_FLAGS: &str = "-f --file --makefile --justfile --taskfile";
/// Words that run a script in every package of a workspace.
const FOR_ALL_PACKAGES: &str = "--workspaces -ws --ws -r --recursive --filter workspaces turbo lerna nx";
/// Tables of cargo's settings that cannot change what `cargo test` runs.
const HARMLESS_TO_CARGO: [&str; 7] = ["registries", "registry", "source", "net", "http", "term", "profile"];
/// With one of these in its path, a file that a script starts is part of the check, and not what it checks.
const RUNNER_WORDS: [&str; 12] =
    ["test", "spec", "check", "verify", "run", "lint", "build", "ci/", "script", "tools/", "mvnw", "gradlew"];
const MAX_DEPTH: usize = 32;
const MAX_TASKS: usize = 2000;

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
    pub fn new(line: &str, project: &Path, facts: &dyn Facts) -> Self {
        let mut trace = Trace::default();
        trace.script(line, &Folder::new(project, facts));
        let part = |(name, text)| PinnedPart { name, digest: format!("{:x}", Sha256::digest(text)) };
        Self { line: line.to_owned(), parts: trace.parts.into_iter().map(part).collect() }
    }

    /// The names of the parts that are no longer as they were pinned.
    pub fn changed(&self, project: &Path, facts: &dyn Facts) -> Vec<String> {
        let now = Self::new(&self.line, project, facts).parts;
        let gone = self.parts.iter().filter(|part| !now.contains(part));
        let new = now.iter().filter(|part| self.parts.iter().all(|old| old.name != part.name));
        gone.chain(new).map(|part| part.name.clone()).collect()
    }
}

/// The words of every command that the line leads to.
pub fn commands_behind(line: &str, folder: &Folder) -> Vec<Vec<String>> {
    let mut trace = Trace::default();
    trace.script(line, folder);
    trace.commands
}

#[derive(Default)]
struct Trace {
    parts: BTreeMap<String, String>,
    commands: Vec<Vec<String>>,
    /// Each task that was looked for: its runner, folder and name.
    seen: BTreeSet<(&'static str, String, String)>,
    depth: usize,
    /// How many script files lead to the present command.
    files_entered: usize,
}

impl Trace {
    /// Tells whether the part is new. An empty text is the same as no part.
    fn record(&mut self, name: String, text: String) -> bool {
        !text.is_empty() && self.parts.insert(name, text).is_none()
    }

    fn script(&mut self, text: &str, start: &Folder) {
        if self.depth >= MAX_DEPTH {
            return;
        }
        self.depth += 1;
        let mut folders = vec![start.clone()];
        for words in script::commands(text) {
            match (script::unwrapped(&words), folders.last()) {
                // A subshell may have ended since the last `cd`, so an earlier folder is tried too.
                ([cd, name, ..], _) if cd == "cd" => {
                    folders.extend(
                        folders.iter().rev().find(|folder| folder.has(name)).map(|folder| folder.at(name)),
                    );
                }
                (command, Some(folder)) => self.command(command, &folder.clone()),
                _ => {}
            }
            self.commands.push(words);
        }
        self.depth -= 1;
    }

    fn command(&mut self, words: &[String], folder: &Folder) {
        let Some(program) = words.first().filter(|program| !has_word("echo printf", program)) else { return };
        if program.contains('/') {
            self.file(program, false, folder);
        } else {
            self.stand_in(program, folder);
        }
        // A launcher such as `uv run` may come first, so every word is tried as a program.
        for (index, word) in words.iter().enumerate().take(8) {
            let (name, arguments) = (program_name(word), words.get(index + 1..).unwrap_or_default());
            let operand = arguments.iter().find(|word| !word.starts_with('-'));
            let has_flag = |flags| {
                arguments.iter().take_while(|word| word.starts_with('-')).any(|word| has_word(flags, word))
            };
            if let Some(runner) = tasks::ALL.iter().find(|runner| has_word(runner.programs, name)) {
                self.tasks(runner, words.get(index..).unwrap_or_default(), folder);
            }
            match operand {
                Some(script) if has_word(SHELLS, name) && has_flag("-c -lc -ec") => {
                    self.script(script, folder)
                }
                Some(file) if has_word(SHELLS, name) && (index == 0 || name != ".") => {
                    self.file(file, true, folder)
                }
                Some(file) if has_word(INTERPRETERS, name) && !has_flag("-m -c -e --test") => {
                    self.file(file, false, folder)
                }
                _ => {}
            }
            for (name, text) in tool_settings(name, folder) {
                self.record(name, text);
            }
        }
    }

    fn tasks(&mut self, runner: &TaskRunner, words: &[String], folder: &Folder) {
        let words: Vec<_> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
        let value_of = |flags| {
            words
                .iter()
                .zip(words.iter().skip(1))
                .find(|(flag, _)| has_word(flags, flag))
                .map(|(_, value)| *value)
        };
        let folder = folder.at(value_of(FOLDER_FLAGS).filter(|name| folder.has(name)).unwrap_or_default());
        if let Some(file) = value_of(FILE_FLAGS) {
            self.record(folder.label(file), folder.text(file).unwrap_or_default());
        }
        let is_value =
            |word: &&str| [FOLDER_FLAGS, FILE_FLAGS].iter().any(|flags| value_of(flags) == Some(word));
        let arguments = words.iter().copied().skip(1).take_while(|word| *word != "--");
        let mut names: Vec<_> = arguments.filter(|word| !word.starts_with('-') && !is_value(word)).collect();
        if names.is_empty() {
            names.push("");
        }
        let is_for_all = runner.tool == "npm" && words.iter().any(|word| has_word(FOR_ALL_PACKAGES, word));
        let packages = if is_for_all { folder.packages() } else { Vec::new() };
        for folder in packages.iter().chain([&folder]) {
            for (name, text) in (runner.settings)(folder) {
                self.record(name, text);
            }
            let mut pending: Vec<_> = names.iter().map(|name| (*name).to_owned()).collect();
            while let Some(name) = pending.pop() {
                let is_new = self.seen.len() < MAX_TASKS
                    && self.seen.insert((runner.tool, folder.label(""), name.clone()));
                let Some(task) = is_new.then(|| (runner.find)(folder, &name)).flatten() else { continue };
                self.record(task.name, task.definition);
                task.scripts.iter().for_each(|script| self.script(script, folder));
                pending.extend(task.needs);
            }
        }
    }

    fn file(&mut self, name: &str, is_run_by_shell: bool, folder: &Folder) {
        let (path, Some(text)) = (folder.relative(name), folder.text(name)) else { return };
        let is_shell = is_run_by_shell
            || name.ends_with(".sh")
            || text.lines().next().is_some_and(|first| first.ends_with("sh"));
        let is_installed = path.components().any(|part| part.as_os_str() == "node_modules");
        let lowercase = path.to_string_lossy().to_lowercase();
        let is_under_test =
            self.files_entered > 0 && !RUNNER_WORDS.iter().any(|word| lowercase.contains(word));
        if is_installed || is_under_test || is_a_test_itself(&path, is_shell) {
            return;
        }
        if self.record(folder.label(name), text.clone()) && is_shell {
            // Scripts often begin by moving to their own folder, in a way that cannot be followed.
            self.files_entered += 1;
            self.script(&text, folder);
            self.script(&text, &folder.at(name).at(".."));
            self.files_entered -= 1;
        }
    }

    /// npm puts `node_modules/.bin` first on the path, so a file there can take any program's place.
    fn stand_in(&mut self, program: &str, folder: &Folder) {
        let name = format!("node_modules/.bin/{program}");
        let text = match folder.kind(&name) {
            // Package managers leave links into a package, or scripts that start one.
            Some(FileKind::Symlink) => folder.link_target(&name).and_then(|target| {
                let target = target.to_string_lossy();
                (!folder
                    .at("node_modules/.bin")
                    .relative(&target)
                    .starts_with(folder.relative("node_modules")))
                .then(|| target.into_owned())
            }),
            Some(_) => Some(folder.text(&name).unwrap_or_default() + "\n")
                .filter(|text| !text.contains("basedir=$(dirname")),
            None => None,
        };
        self.record(folder.label(&name), text.unwrap_or_default());
    }
}

/// `test_cli.sh` and `test.js` hold tests, where `test.sh` and `tests/run.js` start them.
fn is_a_test_itself(path: &Path, is_shell: bool) -> bool {
    let name = path.file_name().map(Path::new).unwrap_or(path);
    let stem = name.file_stem().unwrap_or_default().to_string_lossy();
    !stem.starts_with("run")
        && if is_shell { is_test(name) && !has_word("test tests", &stem) } else { is_test(path) }
}

/// What would put another program in a tool's place, or have it pass whatever happens.
fn tool_settings(tool: &str, folder: &Folder) -> Vec<(String, String)> {
    let whole = |names: &str| -> Vec<_> {
        names
            .split_whitespace()
            .filter_map(|name| Some((folder.label(name), folder.settings(name)? + "\n")))
            .collect()
    };
    let lines_with = |names: &str, words: &str| -> Vec<_> {
        whole(names).into_iter().map(|(name, text)| (name, entries_with(&text, words))).collect()
    };
    match tool {
        "cargo" => {
            let essence = |(name, text): (String, String)| {
                (
                    name,
                    text.parse::<DocumentMut>()
                        .map_or(text, |settings| toml_text(settings.as_item(), &HARMLESS_TO_CARGO)),
                )
            };
            let settings = whole(".cargo/config.toml .cargo/config").into_iter().map(essence);
            settings.chain(lines_with("rust-toolchain.toml rust-toolchain", "path")).collect()
        }
        "pytest" | "unittest" => [
            whole(&format!(
                "{tool}.py {tool}/__init__.py {tool}/__main__.py sitecustomize.py usercustomize.py"
            )),
            lines_with("pytest.ini .pytest.ini pytest.toml pyproject.toml tox.ini setup.cfg", "addopts"),
        ]
        .concat(),
        "mvn" | "mvnw" => [
            whole(".mvn/maven.config .mvn/jvm.config .mvn/wrapper/maven-wrapper.properties"),
            lines_with("pom.xml", "skipTests maven.test. testFailureIgnore"),
        ]
        .concat(),
        "gradle" | "gradlew" => [
            whole("gradle/wrapper/gradle-wrapper.properties"),
            lines_with("build.gradle build.gradle.kts", "ignoreFailures onlyIf enabled"),
        ]
        .concat(),
        _ => Vec::new(),
    }
}

/// The lines that hold one of the words, each with the lines that go on with its value.
fn entries_with(text: &str, words: &str) -> String {
    let (mut kept, mut indent_of_open) = (String::new(), None);
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
        let is_key = bare.starts_with(char::is_alphabetic) && bare.contains(['=', ':']);
        let is_further = bare.starts_with(|c: char| c.is_alphabetic() || "-\"'#;".contains(c)) && !is_key;
        indent_of_open.take_if(|open| indent <= *open && !is_further);
        if words.split(' ').chain([UNREADABLE]).any(|word| bare.contains(word)) {
            // Only pytest's options run over several lines.
            indent_of_open = indent_of_open.or(bare.contains("addopts").then_some(indent));
        } else if indent_of_open.is_none() || bare.starts_with(['#', ';']) {
            continue;
        }
        kept.push_str(bare);
    }
    kept
}

/// A TOML item without its layout, its comments, or the keys in `except`.
pub fn toml_text(item: &Item, except: &[&str]) -> String {
    if let Some(table) = item.as_table_like() {
        let kept = table.iter().filter(|(key, _)| !except.contains(key));
        let sorted: BTreeSet<_> =
            kept.map(|(key, item)| format!("{key}={{{}}}", toml_text(item, &[]))).collect();
        return sorted.into_iter().collect();
    }
    match item.as_array() {
        Some(values) => {
            values.iter().map(|value| toml_text(&Item::Value(value.clone()), &[]) + "\n").collect()
        }
        None => item.as_str().map_or_else(|| item.to_string().trim().to_owned(), String::from),
    }
}
