//! Starts the checks of `run` guards, and keeps their results until a transition uses them.

use std::collections::BTreeMap;

use phasewall_protocol::{Caller, Failure, Purpose, RunId};
use phasewall_workflows::definition::Guard;
use phasewall_workflows::machine::Position;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::{Service, Shared};
use crate::audit::{Entry, Kind};
use crate::check::{Check, Finished};
use crate::disk::Disk;
use crate::run::{Run, refused};
use crate::store::Durability;

/// The checks that run, or whose results nobody has used yet, by run, visit and guard.
#[derive(Default)]
pub struct Checks(BTreeMap<(RunId, u64, String), Started>);

struct Started {
    line: String,
    /// The run's count of edits when the check began.
    edits: u64,
    result: watch::Receiver<Option<Finished>>,
    task: AbortHandle,
}

impl Drop for Started {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Checks {
    /// Ends the checks of phases that the run has left, and those that an edit has overtaken.
    pub fn drop_stale(&mut self, run: Option<&Run>) {
        let Some(run) = run else { return };
        let open = run.state.progress.positions(&run.bundle).unwrap_or_default();
        self.0.retain(|(id, visit, _), check| {
            let current = check.edits == run.edits && open.iter().any(|position| position.visit == *visit);
            *id != run.id || current && !run.state.stopped
        });
    }

    /// A result serves one answer: whoever asks again wants the check run again.
    pub fn forget(&mut self, run: RunId, visit: u64) {
        self.0.retain(|(of_run, of_visit, _), _| (*of_run, *of_visit) != (run, visit));
    }

    pub fn result(&self, run: RunId, visit: u64, guard: &str) -> Option<(String, Finished)> {
        let check = self.0.get(&(run, visit, guard.to_owned()))?;
        Some((check.line.clone(), check.result.borrow().clone()?))
    }
}

impl Service {
    /// Starts the guard's check, unless it already runs.
    pub(super) fn join_check(
        &mut self,
        shared: &Shared,
        id: RunId,
        caller: &Caller,
        branch: Option<&str>,
        visit: u64,
        guard: &str,
    ) -> Result<(String, watch::Receiver<Option<Finished>>), Failure> {
        let key = (id, visit, guard.to_owned());
        if let Some(check) = self.checks.0.get(&key) {
            return Ok((check.line.clone(), check.result.clone()));
        }
        let run = self.run(id)?;
        let here = run.state.progress.position(&run.bundle, branch).map_err(refused)?;
        let (mut check, unpinned) = prepare(run, &here, caller, guard)?;
        if run.confines_checks() || run.state.sandboxed {
            check.ticket = Some(self.write_ticket(
                id,
                None,
                check.line.clone(),
                caller.clone(),
                Purpose::Check,
                Default::default(),
            )?);
        }
        let (line, place, edits) = (check.line.clone(), run.place(&here), run.edits);
        let (sender, result) = watch::channel(None);
        let (shared, caller, guard, logged_line) =
            (shared.clone(), caller.clone(), guard.to_owned(), line.clone());
        let task = tokio::task::spawn_local(async move {
            let mut finished = match unpinned.as_slice() {
                [] => check.run().await,
                parts => Finished {
                    holds: false,
                    ending: format!(
                        "was not run, because {} changed after the run pinned it; put it back",
                        parts.join(" and ")
                    ),
                    tail: String::new(),
                },
            };
            let entry = Entry {
                command: Some(logged_line),
                reason: Some(finished.ending.clone()),
                ..Entry::new(
                    Kind::Check,
                    &caller,
                    Some(place),
                    json!({ "guard": guard, "holds": finished.holds }),
                )
            };
            if let Err(failure) = shared.borrow_mut().save(None, &[entry], Durability::Written) {
                (finished.holds, finished.ending) = (false, format!("could not be logged: {failure}"));
            }
            sender.send_replace(Some(finished));
        });
        self.checks.0.insert(
            key,
            Started { line: line.clone(), edits, result: result.clone(), task: task.abort_handle() },
        );
        Ok((line, result))
    }
}

/// The check behind a guard, and the names of what has changed since it was pinned.
fn prepare(
    run: &Run,
    here: &Position,
    caller: &Caller,
    guard: &str,
) -> Result<(Check, Vec<String>), Failure> {
    let unknown = || Failure::Broken(format!("the guard '{guard}' has no pinned command"));
    let Some(Guard::Run { run: text, expect_failure, timeout }) = here.guard(guard) else {
        return Err(unknown());
    };
    let pin = run.charter.pins.get(text).ok_or_else(unknown)?;
    let folder = run.project_for(caller).clone();
    let mut environment = run.environment.clone().unwrap_or_else(|| run.charter.environment.clone());
    environment.retain(|name, _| !phasewall_workflows::policy::blocks_variable(&here.state.rules, name));
    environment.extend(here.state.rules.env_overrides.clone());
    let unpinned = pin.changed(&folder, &Disk);
    let check = Check {
        line: pin.line.clone(),
        folder,
        environment,
        expect_failure: *expect_failure,
        timeout: *timeout,
        ticket: None,
    };
    Ok((check, unpinned))
}
