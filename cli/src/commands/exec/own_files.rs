//! The files that a confined agent keeps for itself: its history, logs and caches.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, ensure};
use phasewall_protocol::Folders;

/// Each agent's names on a command line, and its paths. A path begins with a variable, or lies in the project.
const AGENTS: [(&[&str], &[&str]); 4] = [
    (&["mini", "mini-swe-agent", "minisweagent", "mini-extra"], &["XDG_CONFIG_HOME/mini-swe-agent"]),
    (
        &["aider", "aider-chat"],
        &["HOME/.aider", ".aider.chat.history.md", ".aider.input.history", ".aider.tags.cache.v4"],
    ),
    (&["goose"], &["XDG_DATA_HOME/goose", "XDG_STATE_HOME/goose"]),
    (&["openhands"], &["HOME/.openhands"]),
];
/// Where each variable points, below the home, if it is not set.
const DEFAULTS: [(&str, &str); 4] = [
    ("HOME", ""),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];
/// The agent may be named after a launcher: `uvx mini-swe-agent`, `python -m aider`.
const NAMING_WORDS: usize = 3;

/// Those of the agent that `words` start, and the `kept` ones that the person named, all resolved.
pub fn of(
    words: &[OsString],
    kept: &[PathBuf],
    folders: &Folders,
    project: &Path,
) -> anyhow::Result<Vec<PathBuf>> {
    let is_named = |name: &&str| words.iter().take(NAMING_WORDS).any(|word| Path::new(word).ends_with(name));
    let known = AGENTS.iter().filter(|(names, _)| names.iter().any(is_named)).flat_map(|(_, paths)| *paths);
    let mut own = Vec::new();
    for path in known.map(|path| place(path, &folders.home, project)) {
        // The agent may write the path itself, but not make the folders above it.
        let parent = path.parent().unwrap_or(project);
        fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
        // A link in the project may have been left by an agent, and must not open what it leads to.
        own.push(if parent == project { path } else { resolved(&path)? });
    }
    for path in kept {
        let path = resolved(path)?;
        ensure!(!project.starts_with(&path), "--keep {} would open the whole project", path.display());
        own.push(path);
    }
    Ok(own)
}

fn place(path: &str, home: &Path, project: &Path) -> PathBuf {
    let based = DEFAULTS.iter().find_map(|(variable, default)| {
        let rest = path.strip_prefix(variable)?.strip_prefix('/')?;
        let set = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
        Some(set.unwrap_or_else(|| home.join(default)).join(rest))
    });
    based.unwrap_or_else(|| project.join(path))
}

/// The path need not exist yet, but its folder must.
fn resolved(path: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize()
        .ok()
        .or_else(in_folder)
        .with_context(|| format!("the folder of {} does not exist", path.display()))
}
