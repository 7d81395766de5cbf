//! Asks the policy about a call: in turn if that is quick, and otherwise aside, on a copy of the runs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use phasewall_protocol::{Caller, Failure, RunId, RunStatus};
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::policy::{self, Places, Situation};
use phasewall_workflows::settings::Settings;
use phasewall_workflows::verdict::{Footprint, Verdict};
use phasewall_workflows::{Facts, FileKind};

use super::judging::subject;
use super::observing::Told;
use super::{Service, Shared};
use crate::aside::aside;
use crate::disk::Disk;
use crate::run::Run;
use crate::{audit, git};

/// What one verdict may take while others wait.
const QUICK_BYTES: usize = 16 << 10;
const QUICK_PARTS: usize = 256;
const QUICK_LOOKS: usize = 512;

pub struct Weighed {
    pub verdict: Verdict,
    pub footprint: Footprint,
    /// For the log.
    pub command: Option<String>,
    pub reason: Option<String>,
}

/// What a verdict rests on that may change while it is given aside.
pub struct Standing {
    pub run: Option<RunId>,
    newest_run: Option<RunId>,
    /// The run's phase and status, and the calls and files that count against a limit.
    place: Option<(Told, u64, usize)>,
}

impl Service {
    pub(super) fn standing(&mut self, caller: &Caller) -> Result<Standing, Failure> {
        let run = self.run_holding(caller);
        self.standing_in(run, caller)
    }

    pub(super) fn still_stands(&mut self, before: &Standing, caller: &Caller) -> Result<bool, Failure> {
        let now = self.standing_in(before.run, caller)?;
        Ok(now.place == before.place
            && (now.newest_run == before.newest_run || self.run_holding(caller) == before.run))
    }

    fn standing_in(&self, id: Option<RunId>, caller: &Caller) -> Result<Standing, Failure> {
        let place = |run: &Run| {
            let phase = run.phase(&run.position(caller)?);
            let calls = phase.rules.max_iterations.map_or(0, |_| phase.tally.calls);
            let files = phase.rules.max_files_per_state.map_or(0, |_| phase.tally.changed.len());
            Ok((run.told(caller)?, calls, files))
        };
        let place = id.and_then(|id| self.runs.get(&id)).map(place).transpose()?;
        Ok(Standing { run: id, newest_run: self.runs.keys().next_back().copied(), place })
    }
}

struct Case<'a> {
    run: Option<&'a Run>,
    neighbours: Vec<&'a Run>,
    settings: &'a Settings,
    places: &'a Places,
    caller: &'a Caller,
    call: &'a Call,
}

pub async fn weigh(
    shared: &Shared,
    id: Option<RunId>,
    caller: &Caller,
    call: &Call,
) -> Result<Weighed, Failure> {
    let (run, neighbours, settings, places, caller, call) = {
        let service = shared.borrow();
        let run = id.and_then(|id| service.runs.get(&id));
        let project = run.map_or_else(|| git::project_of(&caller.cwd), |run| run.charter.project.clone());
        let settings = service.settings(&project)?;
        let neighbours = service.neighbours(run).collect();
        let case = Case { run, neighbours, settings: &settings, places: &service.places, caller, call };
        if is_small(call) {
            let facts = Hurried { looks_left: Cell::new(Some(QUICK_LOOKS)), no_links: RefCell::default() };
            let weighed = case.weigh(&facts);
            if facts.looks_left.get().is_some() {
                return weighed;
            }
        }
        let neighbours: Vec<Run> = case.neighbours.into_iter().cloned().collect();
        (run.cloned(), neighbours, settings, service.places.clone(), caller.clone(), call.clone())
    };
    aside(move || {
        let (run, neighbours) = (run.as_ref(), neighbours.iter().collect());
        let case =
            Case { run, neighbours, settings: &settings, places: &places, caller: &caller, call: &call };
        let weighed = case.weigh(&Disk)?;
        // Redacting a long line is slow too.
        let [command, reason] = audit::redacted([weighed.command, weighed.reason]);
        Ok(Weighed { command, reason, ..weighed })
    })
    .await?
}

impl Case<'_> {
    fn weigh(&self, facts: &dyn Facts) -> Result<Weighed, Failure> {
        let phase_of = |run| Run::position(run, self.caller).map(|position| run.phase(&position));
        let situation = Situation {
            phase: self.run.filter(|run| run.status() != RunStatus::Paused).map(phase_of).transpose()?,
            neighbours: self.neighbours.iter().copied().map(phase_of).collect::<Result<_, _>>()?,
            settings: self.settings,
            places: self.places,
            traits: &self.caller.traits,
        };
        let (verdict, footprint) = policy::judge(self.call, &situation, facts);
        let reason = verdict.findings.first().map(|finding| finding.what.clone());
        Ok(Weighed { verdict, footprint, command: subject(self.call), reason })
    }
}

fn is_small(call: &Call) -> bool {
    let parts = match &call.action {
        Action::Shell { analysis, .. } => {
            analysis.commands.iter().map(|command| 1 + command.words.len() + command.effects.len()).sum()
        }
        Action::Edit { changes } => changes.len(),
        _ => 0,
    };
    parts <= QUICK_PARTS && subject(call).is_none_or(|subject| subject.len() <= QUICK_BYTES)
}

/// The disk, until it has been asked too much. Its answers after that are void, and so is the verdict.
struct Hurried {
    looks_left: Cell<Option<usize>>,
    /// Most paths of a call pass through the same folders.
    no_links: RefCell<BTreeSet<OsString>>,
}

impl Hurried {
    fn affords(&self, looks: usize) -> bool {
        self.looks_left.set(self.looks_left.get().and_then(|left| left.checked_sub(looks)));
        self.looks_left.get().is_some()
    }
}

impl Facts for Hurried {
    fn kind(&self, path: &Path) -> Option<FileKind> {
        self.affords(1).then(|| Disk.kind(path))?
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let mut no_links = self.no_links.borrow_mut();
        if !self.affords(1) || no_links.contains(path.as_os_str()) {
            return None;
        }
        let target = Disk.link_target(path);
        no_links.extend(target.is_none().then(|| path.into()));
        target
    }

    fn entries(&self, folder: &Path) -> Option<Vec<String>> {
        let left = self.looks_left.get()?;
        let size = fs::read_dir(folder).map_or(0, |entries| entries.take(left).count());
        self.affords(1 + size).then(|| Disk.entries(folder))?
    }

    fn text(&self, path: &Path) -> Option<String> {
        self.affords(QUICK_LOOKS / 16).then(|| Disk.text(path))?
    }

    fn holds_tracked_files(&self, _: &Path) -> bool {
        self.looks_left.set(None);
        true
    }

    fn has_other_names(&self, path: &Path) -> bool {
        self.affords(1) && Disk.has_other_names(path)
    }

    fn version(&self, path: &Path) -> Option<u64> {
        self.affords(1).then(|| Disk.version(path))?
    }
}
