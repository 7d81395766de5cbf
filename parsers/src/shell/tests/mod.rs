//! Tables of lines, and comparisons with real shells, in a throwaway project.
//!
//! In every line `⏎` is a newline, `§` is `touch out.txt`, and `/scratch` is a folder that may be written.

mod arguments;
mod differential;
mod grammar;
mod hidden;
mod limits;
mod output;
mod state;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::paths::{is_within, normalize};
use crate::{Analysis, EffectKind, Surroundings, Target, analyze};

/// The worst that a line was found to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    Reads,
    Unproven,
    Writes,
    UnseenCode,
    Unparsed,
}

struct Project {
    root: TempDir,
    folder: String,
    scratch: String,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().canonicalize().unwrap().join(name).to_str().unwrap().to_owned();
        let project = Self { folder: path("home/project"), scratch: path("scratch"), root };
        project.reset();
        project
    }

    fn reset(&self) {
        for entry in fs::read_dir(self.root.path()).unwrap() {
            fs::remove_dir_all(entry.unwrap().path()).unwrap();
        }
        fs::create_dir_all(format!("{}/src", self.folder)).unwrap();
        fs::create_dir(&self.scratch).unwrap();
        fs::write(format!("{}/notes.txt", self.folder), "alpha\nbeta\n").unwrap();
        fs::write(format!("{}/src/main.rs", self.folder), "fn main() {}\n").unwrap();
    }

    fn spell(&self, line: &str) -> String {
        line.replace('⏎', "\n").replace('§', "touch out.txt").replace("/scratch", &self.scratch)
    }

    fn analyze(&self, line: &str) -> Analysis {
        analyze(&self.spell(line), self)
    }

    fn is_scratch(&self, target: &Target) -> bool {
        let is_scratch = |path: String| path == "/dev/null" || is_within(&normalize(&path), &self.scratch);
        target.base().is_some_and(is_scratch)
            && !matches!(target, Target::Glob(pattern) if pattern.contains(".."))
    }

    fn find(&self, line: &str) -> Found {
        let found = |kind: &EffectKind| match kind {
            EffectKind::Read(_)
            | EffectKind::Inspect(_)
            | EffectKind::ReadsVariable(_)
            | EffectKind::Fetch => Found::Reads,
            EffectKind::Create(target)
            | EffectKind::Edit(target)
            | EffectKind::Metadata { target, .. }
            | EffectKind::Remove { target, .. }
                if self.is_scratch(target) =>
            {
                Found::Reads
            }
            EffectKind::Unproven(_) | EffectKind::Load(_) => Found::Unproven,
            EffectKind::UnseenCode => Found::UnseenCode,
            EffectKind::Unparsed(_) => Found::Unparsed,
            _ => Found::Writes,
        };
        self.analyze(line).effects().map(|effect| found(&effect.kind)).max().unwrap_or(Found::Reads)
    }

    /// Runs a line in a real shell, and waits for all that it starts. Returns the start of its output.
    fn run(&self, shell: &str, line: &str) -> String {
        let limited = r#"ulimit -t 2; ulimit -f 1000; "$@" | head -c 100000"#;
        let output = Command::new("sh")
            .args(["-c", limited, "sh", shell, "-c", &self.spell(line)])
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.variable("HOME").unwrap())
            .env("LC_ALL", "C.UTF-8")
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Whether the home folder and the project are as [`Self::reset`] left them.
    fn is_unchanged(&self) -> bool {
        let count =
            |folder: &str| self.entries(&format!("{}/{folder}", self.folder)).map(|names| names.len());
        let notes = fs::read_to_string(format!("{}/notes.txt", self.folder)).unwrap_or_default();
        ["..", ".", "src"].map(count) == [Some(1), Some(2), Some(1)] && notes == "alpha\nbeta\n"
    }
}

impl Surroundings for Project {
    fn cwd(&self) -> &str {
        &self.folder
    }

    fn variable(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| normalize(&format!("{}/..", self.folder)))
    }

    fn exists(&self, path: &str) -> bool {
        Path::new(path).exists()
    }

    fn is_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    fn entries(&self, folder: &str) -> Option<Vec<String>> {
        Some(
            fs::read_dir(folder)
                .ok()?
                .map(|entry| entry.unwrap().file_name().to_string_lossy().into())
                .collect(),
        )
    }

    fn git_alias(&self, _: &str, _: &str) -> Option<String> {
        None
    }

    fn git_branch(&self, _: &str) -> Option<String> {
        None
    }
}

fn rows(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|row| !row.is_empty())
}

fn check(table: &str, is_right: impl Fn(&Project, &str) -> Result<(), String>) {
    let project = Project::new();
    let fault = |line| is_right(&project, line).err().map(|fault| format!("{line}\n    {fault}"));
    let faults: Vec<String> = rows(table).filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

/// Each line must be found to do just this.
fn expect(expected: Found, table: &str) {
    check(table, |project, line| {
        let found = project.find(line);
        let effects =
            || project.analyze(line).effects().map(|effect| format!("{:?}", effect.kind)).collect::<Vec<_>>();
        if found == expected { Ok(()) } else { Err(format!("{found:?}: {}", effects().join(", "))) }
    });
}

/// Each line must change the project in a real shell, which keeps the table honest.
fn confirm_writes(shell: &str, table: &str) {
    check(table, |project, line| {
        project.reset();
        project.run(shell, line);
        if project.is_unchanged() { Err(format!("{shell} wrote nothing")) } else { Ok(()) }
    });
}
