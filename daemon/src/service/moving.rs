//! Takes transitions, running their checks on the way.

use std::process::Stdio;

use phasewall_protocol::{
    Caller, Failure, Moved, Outcome, RunId, RunStatus, RunView, TakeBranch, Transition,
};
use phasewall_workflows::definition::Context;
use phasewall_workflows::machine::{Refusal, Step};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::errands::Verb;
use super::{Service, Shared, no_run, walking};
use crate::audit::{Entry, Kind, Place};
use crate::check::Finished;
use crate::run::{FailedCheck, KEPT_TESTS, Run, refused};
use crate::store::Durability;

pub(super) enum Attempt {
    Done(Box<Moved>),
    NeedsCheck { visit: u64, guard: String },
}

/// Waits for checks without holding the service, so that other calls go on meanwhile.
pub async fn transition(shared: &Shared, request: Transition) -> Result<Moved, Failure> {
    let Transition { caller, event, data, branch, patience, nonce } = request;
    let deadline = Instant::now().checked_add(patience);
    let (caller, id, branch, from) = {
        let mut service = shared.borrow_mut();
        let caller = service.errands.identify(caller, Verb::Transition, &event);
        let id = service.run_meant_by(&caller).ok_or_else(no_run)?;
        let run = service.run(id)?;
        if let Some((_, from, outcome)) = run.state.last_move.clone().filter(|(last, ..)| *last == nonce) {
            return run.moved(&caller, from, outcome);
        }
        let branch =
            branch.or_else(|| caller.subagent.as_ref().and(run.branch_of(&caller)).map(str::to_owned));
        let here = match &branch {
            Some(branch) => run.state.progress.position(&run.bundle, Some(branch)).map_err(refused)?,
            None => run.position(&caller)?,
        };
        (caller, id, here.branch.clone(), (here.name.to_owned(), here.visit))
    };

    let mut waited = false;
    loop {
        let tests = walking::tests(shared, id, Some(&event)).await?;
        let changed = walking::changed_files(shared, id, false).await?;
        let (line, mut result) = {
            let mut service = shared.borrow_mut();
            // Of several requests that waited together, the first moves the run and the rest report that.
            let run = service.run(id)?;
            if let Some((_, left, outcome)) =
                run.state.last_move.clone().filter(|_| run.left_by == Some((from.1, event.clone())) && waited)
            {
                return run.moved(&caller, left, outcome);
            }
            service.fire_interrupts(id, &caller, &changed)?;
            service.ensure_still_in(id, branch.as_deref(), &from)?;
            let attempt = |service: &mut Service| {
                service.attempt(id, &caller, branch.as_deref(), &event, &data, &nonce)
            };
            match service.knowing_tests(Some(id), tests, attempt)? {
                Attempt::Done(moved) => return Ok(*moved),
                Attempt::NeedsCheck { visit, guard } => {
                    service.join_check(shared, id, &caller, branch.as_deref(), visit, &guard)?
                }
            }
        };
        // An error means that the check went stale, and the next attempt starts it again.
        let finished = async { drop(result.wait_for(Option::is_some).await) };
        match deadline {
            None => finished.await,
            Some(deadline) if tokio::time::timeout_at(deadline, finished).await.is_err() => {
                return shared.borrow().run(id)?.moved(&caller, from.0, Outcome::Checking(line));
            }
            Some(_) => {}
        }
        waited = true;
    }
}

impl Service {
    pub fn take_branch(&mut self, TakeBranch { caller, branch }: TakeBranch) -> Result<RunView, Failure> {
        let caller = self.errands.identify(caller, Verb::Load, &branch);
        let id = self.run_meant_by(&caller).ok_or_else(no_run)?;
        let run = self.run_mut(id)?;
        run.state.progress.position(&run.bundle, Some(&branch)).map_err(refused)?;
        let session = caller.session.clone().ok_or_else(|| {
            Failure::Refused(format!(
                "This host does not tell its agents apart, so branches go in turn. \
                 `phasewall transition EVENT --branch {branch}` still reaches this one."
            ))
        })?;
        let conversation = run.state.conversations.entry(session).or_default();
        conversation.branches.insert(caller.subagent.clone().unwrap_or_default(), branch);
        self.save(Some(id), &[], Durability::Written)?;
        self.run(id)?.view(&caller)
    }

    /// An event is meant for the phase that it was sent in, not for one that the run has entered since.
    fn ensure_still_in(
        &self,
        id: RunId,
        branch: Option<&str>,
        (name, visit): &(String, u64),
    ) -> Result<(), Failure> {
        let run = self.run(id)?;
        let here = run.state.progress.position(&run.bundle, branch).map_err(refused)?;
        if here.visit == *visit {
            return Ok(());
        }
        Err(Failure::Refused(format!(
            "The run has moved from '{name}' to '{}'. See `phasewall status`.",
            here.name
        )))
    }

    /// Fires an event with the results of checks that are at hand.
    pub(super) fn attempt(
        &mut self,
        id: RunId,
        caller: &Caller,
        branch: Option<&str>,
        event: &str,
        data: &Context,
        nonce: &str,
    ) -> Result<Attempt, Failure> {
        self.checks.drop_stale(self.runs.get(&id));
        let run = self.run(id)?;
        if run.status() == RunStatus::Paused {
            return Err(Failure::Refused(
                "The run is paused. A person resumes it with `phasewall resume`.".into(),
            ));
        }
        let here = run.state.progress.position(&run.bundle, branch).map_err(refused)?;
        let (visit, from) = (here.visit, run.place(&here));
        let checked = |guard: &str| match run.state.waived.contains(&(visit, guard.to_owned())) {
            true => Some(true),
            false => self.checks.result(id, visit, guard).map(|(_, finished)| finished.holds),
        };
        let mut progress = run.state.progress.clone();
        let step = progress.fire(&run.bundle, branch, event, data, &checked);
        let attempt = |guard: &str| FailedCheck {
            id: 0,
            guard: guard.to_owned(),
            visit,
            event: event.to_owned(),
            data: data.clone(),
            branch: branch.map(str::to_owned),
        };
        if let Some(why) = step.as_ref().ok().and_then(|_| run.broken_tests(caller, &here, event)) {
            let failed = Some((attempt(KEPT_TESTS), String::new()));
            return Err(self.refuse(id, caller, (from, visit), event, why, failed));
        }
        let outcome = match step {
            Ok(Step::NeedsCheck(guard)) => return Ok(Attempt::NeedsCheck { visit, guard }),
            Ok(Step::Moved(taken)) => Outcome::Changed(taken),
            Ok(Step::Gated) => Outcome::Gated,
            Err(refusal) => {
                let failed =
                    self.failed_check(id, visit, &refusal).map(|(guard, told)| (attempt(guard), told));
                return Err(self.refuse(id, caller, (from, visit), event, refusal.to_string(), failed));
            }
        };

        // The way through an interrupt must not make changed tests the ones to keep.
        let ends_the_record = here.interrupted.is_none() && outcome != Outcome::Gated;
        let left = from.phase.clone();
        self.change(id, |run| {
            run.state.progress = progress;
            run.state.last_move = Some((nonce.to_owned(), left.clone(), outcome.clone()));
            run.state.driver = caller.session.clone().or(run.state.driver.take());
            run.state.kept.take_if(|_| ends_the_record);
            run.tidy_after_move();
            let entry = match run.state.progress.gate() {
                Some(gate) => {
                    let detail =
                        json!({ "event": event, "to": gate.target, "message": gate.message, "data": data });
                    Entry::new(Kind::Gate, caller, Some(from), detail)
                }
                None => transition_entry(run, caller, from, event, branch, json!({ "data": data })),
            };
            Ok(((), vec![entry]))
        })?;
        self.run_mut(id)?.left_by = Some((visit, event.to_owned()));
        self.checks.forget(id, visit);
        let moved = self.run(id)?.moved(caller, left, outcome)?;
        if moved.outcome == Outcome::Gated {
            self.notify(id, &moved.run);
        }
        Ok(Attempt::Done(Box::new(moved)))
    }

    /// The guard whose check failed, if one did, and lines on how it ended.
    fn failed_check<'a>(&self, id: RunId, visit: u64, refusal: &'a Refusal) -> Option<(&'a str, String)> {
        let Refusal::GuardFailed { guards, .. } = refusal else { return None };
        let (guard, (line, Finished { ending, tail, .. })) =
            guards.iter().find_map(|guard| Some((guard, self.checks.result(id, visit, guard)?)))?;
        let output = match tail.trim_end() {
            "" => String::new(),
            tail => format!(" Its output ends:\n{tail}"),
        };
        Some((guard, format!("\n`{line}` {ending}.{output}")))
    }

    /// Logs a refused event. `failed` is the check that a person could waive, and what to tell of it.
    fn refuse(
        &mut self,
        id: RunId,
        caller: &Caller,
        (from, visit): (Place, u64),
        event: &str,
        why: String,
        failed: Option<(FailedCheck, String)>,
    ) -> Failure {
        let entry = Entry {
            reason: Some(why.clone()),
            ..Entry::new(Kind::RefusedTransition, caller, Some(from), json!({ "event": event }))
        };
        self.checks.forget(id, visit);
        let (check, told) = failed.unzip();
        if let Some(run) = self.runs.get_mut(&id).filter(|_| check.is_some()) {
            run.state.failed_check = check;
        }
        match (self.save(Some(id), &[entry], Durability::Written), told) {
            (Err(failure), _) => failure,
            (Ok(_), None) => Failure::Refused(why),
            (Ok(entry), Some(told)) => Failure::Refused(format!(
                "{why}{told}\nA person can waive this check with `phasewall approve {entry}`."
            )),
        }
    }

    /// Runs the user's notification command. The gate's words reach it as variables, never as code.
    fn notify(&self, id: RunId, view: &RunView) {
        let (Some(run), Some(gate)) = (self.runs.get(&id), &view.gate) else { return };
        let settings = self.settings(&view.project);
        let Some(line) = settings.ok().and_then(|settings| settings.notify.clone()) else { return };
        let spawned = tokio::process::Command::new("bash")
            .args(["-c", &line])
            .envs(run.environment.as_ref().unwrap_or(&run.charter.environment))
            .env("PHASEWALL_WORKFLOW", &view.workflow)
            .env("PHASEWALL_PHASE", &view.phase)
            .env("PHASEWALL_GATE", gate.id.to_string())
            .env(
                "PHASEWALL_MESSAGE",
                gate.message.clone().unwrap_or_else(|| format!("{} waits for approval.", gate.event)),
            )
            .current_dir(&view.project)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        if let Err(error) = spawned {
            tracing::warn!(%error, "cannot start the notification command");
        }
    }
}

/// The log entry for a step that the run has just taken. Its phase is the one that was entered.
pub(super) fn transition_entry<'a>(
    run: &Run,
    caller: &'a Caller,
    from: Place,
    event: &str,
    branch: Option<&str>,
    mut detail: Value,
) -> Entry<'a> {
    let progress = &run.state.progress;
    let here = progress.position(&run.bundle, branch).or_else(|_| progress.position(&run.bundle, None));
    let to = here.map_or_else(|_| from.clone(), |here| run.place(&here));
    if let Some(detail) = detail.as_object_mut() {
        detail.extend(
            [("event", event), ("from", &from.phase), ("to", &to.phase)].map(|(k, v)| (k.into(), v.into())),
        );
        detail.extend(branch.map(|branch| ("branch".into(), branch.into())));
        if progress.ending().is_some() {
            detail.insert("status".into(), run.status().as_str().into());
            detail.insert("changed_tests".into(), json!(run.state.changed_tests));
        }
    }
    Entry::new(Kind::Transition, caller, Some(to), detail)
}
