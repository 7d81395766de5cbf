//! The few shapes that all hosts' tools come in, and the action that each stands for.

use std::path::{Component, Path, PathBuf};

use phasewall_parsers::{
    Analysis, Command, Effect, EffectKind, Span, Target, analyze, analyze_with_leftovers,
};
use phasewall_workflows::call::{Action, Change};

use crate::environment;
use crate::payload::{Fields, PayloadError};
use crate::surroundings::Machine;

/// The name under which `phasewall mcp` is registered.
pub const MCP_SERVER: &str = "phasewall";

pub(crate) type Read = Result<Action, PayloadError>;

/// One use of a tool, in the host's own terms.
pub struct ToolUse<'a> {
    pub name: &'a str,
    pub input: &'a Fields<'a>,
    pub cwd: &'a Path,
}

impl ToolUse<'_> {
    pub(crate) fn absolute(&self, path: &str) -> Result<PathBuf, PayloadError> {
        // Some hosts open a `file:` address, or drop a zero byte, where we would see a file's name.
        if path.starts_with("file://") || path.contains('\0') {
            return Err(PayloadError::vague_path(path));
        }
        Ok(match (Path::new(path).strip_prefix("~"), environment::home()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.cwd.join(path),
        })
    }

    /// The file that an argument names. Some hosts drop blanks round it, and others keep them.
    pub(crate) fn file(&self, key: &'static str) -> Result<PathBuf, PayloadError> {
        let path: String = self.input.require(key)?;
        let is_blank = |character: char| character.is_whitespace() || character == '\u{feff}';
        if path.trim_matches(is_blank) == path {
            self.absolute(&path)
        } else {
            Err(PayloadError::vague_path(&path))
        }
    }

    /// The folder that an optional argument names.
    pub(crate) fn folder(&self, key: &str) -> Result<PathBuf, PayloadError> {
        self.input.text(key).map_or_else(|| Ok(self.cwd.to_owned()), |path| self.absolute(&path))
    }

    pub(crate) fn shell(&self, command: &'static str) -> Read {
        Ok(shell_line(self.input.require(command)?, self.cwd))
    }

    /// A shell tool with an argument for the folder to run in.
    pub(crate) fn shell_in(&self, command: &'static str, folder: &str) -> Read {
        Ok(shell_line(self.input.require(command)?, &without_parents(&self.folder(folder)?)))
    }

    /// For a shell whose variables and functions reach the next call.
    pub(crate) fn lasting_shell_in(&self, command: &'static str, folder: &str) -> Read {
        let line: String = self.input.require(command)?;
        let machine = Machine::at(without_parents(&self.folder(folder)?));
        Ok(Action::Shell { analysis: analyze_with_leftovers(&line, &machine), line })
    }

    /// Shows every file that matches one of the patterns, as `cat` would.
    pub(crate) fn read_all(&self, patterns: &[String]) -> Read {
        let line = patterns.join(" ");
        let mut commands = Vec::new();
        for pattern in patterns {
            let path = self.absolute(pattern)?.to_string_lossy().into_owned();
            commands.push(with_effect(&line, self.name, EffectKind::Read(Target::Glob(path))));
        }
        Ok(Action::Shell { line, analysis: Analysis { commands } })
    }

    /// `part` names the arguments that choose a part of the file.
    pub(crate) fn read(&self, path: &'static str, part: &[&str]) -> Read {
        let chosen: Vec<_> =
            part.iter().filter_map(|key| Some(format!("{key}={}", self.input.raw(key)?))).collect();
        Ok(Action::Read { path: self.file(path)?, part: (!chosen.is_empty()).then(|| chosen.join(" ")) })
    }

    pub(crate) fn search(&self, path: &str, filter: &str) -> Read {
        let names = picked_names(&self.input.text(filter).unwrap_or_default());
        Ok(Action::Search { path: self.folder(path)?, names })
    }

    pub(crate) fn list(&self, path: &str) -> Read {
        Ok(Action::List { path: self.folder(path)? })
    }

    pub(crate) fn edit(&self, path: &'static str, lines: usize) -> Read {
        Ok(edit([Change { path: self.file(path)?, lines, removes: false }]))
    }

    /// Several replacements in one file, listed under `edits`.
    pub(crate) fn edits(&self, path: &'static str, old: &str, new: &str) -> Read {
        let edits: Vec<Fields> = self.input.require("edits")?;
        self.edit(path, edits.iter().map(|edit| replaced(edit, old, new)).sum())
    }

    /// An MCP tool that is named `mcp__SERVER__TOOL`, or else an unknown tool.
    pub(crate) fn mcp_or_unknown(&self) -> Read {
        match self.name.strip_prefix("mcp__").and_then(|name| name.split_once("__")) {
            Some((server, name)) => self.mcp(server, name),
            None => self.unknown(),
        }
    }

    pub(crate) fn mcp(&self, server: &str, name: &str) -> Read {
        let subject = ["event", "branch", "name", "state"].into_iter().find_map(|key| self.input.text(key));
        Ok(Action::Mcp {
            server: server.into(),
            name: name.into(),
            subject: subject.filter(|_| server == MCP_SERVER),
        })
    }

    /// A tool that takes a command may run it, in a language that we cannot be sure of.
    pub(crate) fn unknown(&self) -> Read {
        Ok(match ["command", "cmd", "script"].into_iter().find_map(|key| self.input.text(key)) {
            Some(line) => {
                unproven(line, self.name, "runs a command in a language that phasewall cannot read")
            }
            None => Action::Other,
        })
    }
}

/// The last names that a filter such as `**/.env*` or `*.{env,yml} *.key` picks files by.
fn picked_names(filter: &str) -> Vec<String> {
    let alternatives = |glob: &str| {
        let group = glob.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
        let (start, (inside, end)) = group.unwrap_or(("", (glob, "")));
        inside.split(',').map(|choice| format!("{start}{choice}{end}")).collect::<Vec<_>>()
    };
    let globs = filter.split_whitespace().flat_map(alternatives).filter(|glob| !glob.starts_with('!'));
    globs.filter_map(|glob| glob.rsplit('/').next().map(String::from)).collect()
}

pub(crate) fn shell_line(line: String, folder: &Path) -> Action {
    Action::Shell { analysis: analyze(&line, &Machine::at(folder)), line }
}

/// `reason` is a clause whose subject is `by`.
pub(crate) fn unproven(line: String, by: &str, reason: &str) -> Action {
    let commands = vec![with_effect(&line, by, EffectKind::Unproven(reason.into()))];
    Action::Shell { line, analysis: Analysis { commands } }
}

/// An effect of the whole line, which no entry of `allowed_commands` can vouch for.
pub(crate) fn with_effect(line: &str, by: &str, kind: EffectKind) -> Command {
    let span = Span { start: 0, end: line.len() };
    let effects = vec![Effect { kind, span, by: by.into(), normal_job: false }];
    Command { span, effects, ..Command::default() }
}

pub(crate) fn replaced(input: &Fields, old: &str, new: &str) -> usize {
    size(input.lines(old), input.lines(new))
}

/// The size of a replacement: the greater of the new text's lines and the change in line count.
pub(crate) fn size(old_lines: usize, new_lines: usize) -> usize {
    new_lines.max(old_lines.abs_diff(new_lines))
}

/// Some hosts drop `x/..` from a path's text and others let the kernel follow `x`, so both count.
pub(crate) fn edit(changes: impl IntoIterator<Item = Change>) -> Action {
    let both = |change: Change| {
        let path = without_parents(&change.path);
        let textual = (path != change.path).then_some(Change { path, lines: 0, ..change });
        [Some(change), textual]
    };
    Action::Edit { changes: changes.into_iter().flat_map(both).flatten().collect() }
}

fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
