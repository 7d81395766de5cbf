//! Everything but the call itself that a verdict depends on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::call::Traits;
use crate::classes::Classes;
use crate::definition::Rules;
use crate::settings::Settings;
use crate::verdict::{Footprint, Reading};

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
    /// Where this run has moved folders of work, which are no more throwaway for it.
    pub moved: &'a BTreeSet<PathBuf>,
}

impl<'a> Phase<'a> {
    /// A phase of a plain run in which nothing has happened yet.
    pub fn fresh(name: &'a str, rules: &'a Rules, projects: &'a [PathBuf], classes: &'a Classes) -> Self {
        static NONE: BTreeSet<PathBuf> = BTreeSet::new();
        static UNUSED: Tally =
            Tally { calls: 0, result_bytes: 0, changed: BTreeSet::new(), reads: Vec::new() };
        Self {
            name,
            rules,
            projects,
            classes,
            hardened: false,
            autonomous: false,
            tally: &UNUSED,
            made: &NONE,
            moved: &NONE,
        }
    }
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
    /// How often each of the latest reads was made, the most recent last.
    pub reads: Vec<(Reading, u32)>,
}

/// Reads further back than this are forgotten, as they may well be by the agent.
const REMEMBERED_READS: usize = 24;

impl Tally {
    /// Counts a call that was let through.
    pub fn count(&mut self, footprint: &Footprint) {
        self.calls += u64::from(!footprint.free);
        for reading in &footprint.read {
            let times = self.times_read(reading) + 1;
            self.reads.retain(|(earlier, _)| earlier != reading);
            self.reads.push((reading.clone(), times));
        }
        self.reads.drain(..self.reads.len().saturating_sub(REMEMBERED_READS));
        self.reads.retain(|(reading, _)| !footprint.changed.contains(&reading.path));
        self.changed.extend(footprint.changed.iter().cloned());
    }

    pub(super) fn times_read(&self, reading: &Reading) -> u32 {
        self.reads.iter().find(|(earlier, _)| earlier == reading).map_or(0, |(_, times)| *times)
    }
}
