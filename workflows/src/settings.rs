//! The settings in `config.yaml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Commands that the team vouches for as read-only, written like `allowed_commands` entries.
    pub read_only_commands: Vec<String>,
    /// Commands that are denied in every phase, and with no run.
    pub forbidden_commands: Vec<String>,
    /// Gitignore-style globs of further files that hold secrets.
    pub secret_paths: Vec<String>,
    /// Folders outside the project that count as scratch.
    pub writable_folders: Vec<String>,
    /// Unix sockets that a confined command may connect to.
    pub sockets: Vec<String>,
    /// Spares the host's prompt for proven reads inside the project.
    pub auto_approve: bool,
    /// The commands behind `@test`, `@lint` and `@build`, by the class's name without the `@`.
    pub commands: BTreeMap<String, String>,
    /// A shell line that runs when a gate starts to wait for a person.
    pub notify: Option<String>,
}
