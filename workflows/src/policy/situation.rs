//! Everything but the call itself that a verdict depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::call::Traits;
use crate::classes::Classes;
use crate::definition::Rules;
use crate::settings::Settings;
use crate::verdict::Footprint;

pub struct Situation<'a> {
    /// The phase that the caller is in, or `None` with no run.
    pub phase: Option<Phase<'a>>,
    /// The phases of other runs, each of which judges writes into its own project.
    pub neighbours: Vec<Phase<'a>>,
    pub settings: &'a Settings,
    pub places: &'a Places,
    pub traits: &'a Traits,
}

pub struct Phase<'a> {
    pub name: &'a str,
    pub rules: &'a Rules,
    /// Resolved: the run's project, then any worktrees of it that the conversation has entered.
    pub projects: &'a [PathBuf],
    pub classes: &'a Classes,
    pub hardened: bool,
    /// What the phase passes needs no prompt.
    pub autonomous: bool,
    pub tally: &'a Tally,
    /// What this run has made, and so may delete again.
    pub made: &'a BTreeSet<PathBuf>,
}

/// Places that are the same for every run. All are resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Places {
    pub home: PathBuf,
    /// The temp folders.
    pub scratch: Vec<PathBuf>,
    /// phasewall's own folders and binaries.
    pub own: Vec<PathBuf>,
    /// The hosts' settings and hook files and folders. A relative path is protected below any folder.
    pub host_settings: Vec<PathBuf>,
    pub daemon_pid: u32,
}

/// What has been used in this visit to a phase.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub calls: u64,
    pub result_bytes: u64,
    pub changed: BTreeSet<PathBuf>,
    /// For each file, how often each part of it was read since it last changed.
    pub reads: BTreeMap<PathBuf, BTreeMap<String, u32>>,
}

impl Tally {
    /// Counts a call that was let through.
    pub fn count(&mut self, footprint: &Footprint) {
        self.calls += u64::from(!footprint.free);
        for (path, part) in &footprint.read {
            *self
                .reads
                .entry(path.clone())
                .or_default()
                .entry(part.clone().unwrap_or_default())
                .or_default() += 1;
        }
        for path in &footprint.changed {
            self.reads.remove(path);
            self.changed.insert(path.clone());
        }
    }
}
