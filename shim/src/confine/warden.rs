//! Answers the broker from the phase's grant, and collects what it refused.

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::process::ExitStatus;

use phasewall_hosts::wording::Way;
use phasewall_protocol::Grant;
use phasewall_sandbox::{Change, Refusal, Warden};

use super::Job;
use super::explain::{self, Explanation, Weight};
use super::lease::{Lease, Renewal};
use super::rights::Rights;

/// Past this many in one phase, further refusals are neither explained nor logged.
const MAX_LOGGED: usize = 100;

pub struct PhaseWarden {
    lease: Lease,
    rights: Rights,
    /// The line that the command runs, or `None` if it runs many.
    line: Option<String>,
    /// Its first process still runs, so explanations can wait for its end.
    is_collecting: bool,
    /// The distinct refusals of this phase, and those that are still to be told and logged.
    seen: Vec<String>,
    untold: Vec<Explanation>,
}

impl PhaseWarden {
    pub fn new(lease: Lease, grant: Grant, job: Job) -> Self {
        let (line, extra) = match job {
            Job::Line(line) => (Some(line.to_owned()), &[][..]),
            Job::Shell => (None, &[][..]),
            Job::Agent(own) => (None, own),
        };
        let rights = Rights::new(grant, &lease.folders().home, extra);
        Self { lease, rights, is_collecting: line.is_some(), line, seen: Vec::new(), untold: Vec::new() }
    }

    fn log(&self, explanations: &[Explanation]) {
        if !explanations.is_empty() {
            let refusals = explanations.iter().map(|explanation| explanation.refusal.clone()).collect();
            // The refusal holds whether or not it is logged.
            self.lease.report(self.line.clone(), refusals).ok();
        }
    }

    fn words(&self, explanations: &[Explanation]) -> String {
        let way = if self.lease.host_is_sandboxed() { Way::Mcp } else { Way::Shell };
        explain::words(explanations, self.rights.run().filter(|_| !self.lease.is_for_check()), way)
    }
}

impl Warden for PhaseWarden {
    fn permits(&self, path: &Path, change: Change) -> bool {
        self.rights.check(path, change).is_ok()
    }

    fn refused(&mut self, refusal: Refusal) -> Option<String> {
        let explanation = explain::explain(&refusal, &self.rights)?;
        let is_new = self.seen.len() < MAX_LOGGED && !self.seen.contains(&explanation.refusal.what);
        if is_new {
            self.seen.push(explanation.refusal.what.clone());
        }
        if self.is_collecting {
            self.untold.extend(is_new.then_some(explanation));
            return None;
        }
        let is_telling = explanation.weight == Weight::Telling;
        let explanations = [explanation];
        if is_new {
            self.log(&explanations);
        }
        // Each command of a lasting process is a reader of its own, but a background job has none.
        (is_telling && self.line.is_none()).then(|| self.words(&explanations))
    }

    fn closing_words(&mut self, status: ExitStatus) -> String {
        self.is_collecting = false;
        let mut untold = std::mem::take(&mut self.untold);
        self.log(&untold);
        untold.retain(|explanation| explanation.weight == Weight::Telling || !status.success());
        untold.sort_by_key(|explanation| explanation.weight);
        self.words(&untold)
    }

    fn news(&self) -> Option<BorrowedFd<'_>> {
        self.lease.news()
    }

    fn catch_up(&mut self) -> bool {
        match self.lease.renew() {
            Renewal::Unchanged => return false,
            Renewal::Granted(grant) => self.rights.renew(*grant),
            Renewal::Lost => self.rights.suspend(),
        }
        if !self.is_collecting {
            self.seen.clear();
        }
        true
    }
}
