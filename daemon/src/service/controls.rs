//! A person's controls.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

use phasewall_protocol::{Caller, Control, Controlled, Failure, Order, RunId};
use phasewall_workflows::call::Call;
use phasewall_workflows::definition::Context;
use serde_json::json;

use super::errands::Verb;
use super::judging::subject;
use super::moving::{Attempt, transition_entry};
use super::{Service, Shared, no_run, walking};
use crate::audit::{Entry, Kind};
use crate::git;
use crate::run::{Found, KEPT_TESTS, Pause, digest, refused};
use crate::store::Durability;

const REMEMBERED_DENIALS: usize = 256;
const SUMMARY_CHARACTERS: usize = 200;

/// Recent denials, newest first, each of which a person may let through once.
#[derive(Default)]
pub struct Denials(VecDeque<Denial>);

struct Denial {
    id: i64,
    run: Option<RunId>,
    cwd: PathBuf,
    fingerprint: String,
    summary: String,
    granted: bool,
}

impl Denials {
    pub fn add(&mut self, id: i64, run: Option<RunId>, caller: &Caller, call: &Call) {
        let subject = subject(call).unwrap_or_default();
        let summary =
            call.tool.chars().chain([' ']).chain(subject.chars().take(SUMMARY_CHARACTERS)).collect();
        self.0.truncate(REMEMBERED_DENIALS);
        self.0.push_front(Denial {
            id,
            run,
            cwd: caller.cwd.clone(),
            fingerprint: fingerprint(call),
            summary,
            granted: false,
        });
    }

    /// Uses up a person's leave for this very call, and returns the id of the denial that it answered.
    pub fn take_grant(&mut self, run: Option<RunId>, call: &Call) -> Option<i64> {
        let is_for = |denial: &Denial| denial.run == run && denial.fingerprint == fingerprint(call);
        let granted = self.0.iter().find(|denial| denial.granted && is_for(denial))?.id;
        self.0.retain(|denial| denial.id != granted && (denial.granted || !is_for(denial)));
        Some(granted)
    }
}

fn fingerprint(call: &Call) -> String {
    digest(&json!([call.tool, call.cwd, subject(call)]).to_string())
}

pub async fn control(
    shared: &Shared,
    Control { caller, proof, order }: Control,
) -> Result<Controlled, Failure> {
    let (caller, meant) = {
        let mut service = shared.borrow_mut();
        service.require_unconfined(&proof)?;
        let caller =
            if caller.host.is_some() { service.errands.identify(caller, Verb::Other, "") } else { caller };
        let meant = service.run_meant_by(&caller);
        (caller, meant)
    };
    let tests = match meant.filter(|_| matches!(order, Order::Approve(_) | Order::Force { .. })) {
        Some(id) => walking::tests(shared, id, None).await?,
        None => Found::default(),
    };
    shared.borrow_mut().knowing_tests(meant, tests, |service| service.control(meant, caller, order))
}

impl Service {
    fn control(&mut self, meant: Option<RunId>, caller: Caller, order: Order) -> Result<Controlled, Failure> {
        let (id, summary) = match order {
            Order::Approve(what) => self.answer(meant, &caller, what, true)?,
            Order::Reject(what) => self.answer(meant, &caller, what, false)?,
            Order::Stop => (meant, self.stop(meant.ok_or_else(no_run)?, &caller, "stop")?),
            Order::Pause(span) => (meant, self.pause(meant.ok_or_else(no_run)?, &caller, span)?),
            Order::Resume => (meant, self.resume(meant.ok_or_else(no_run)?, &caller)?),
            Order::Force { phase, context } => {
                (meant, self.force(meant.ok_or_else(no_run)?, &caller, &phase, &context)?)
            }
        };
        let run = id.and_then(|id| self.runs.get(&id)).map(|run| run.view(&caller)).transpose()?;
        Ok(Controlled { summary, run })
    }

    pub(super) fn stop(&mut self, id: RunId, caller: &Caller, why: &str) -> Result<String, Failure> {
        self.change(id, |run| {
            let view = run.view(caller)?;
            run.state.stopped = true;
            let entry = Entry::new(Kind::Stop, caller, run.place_of(caller), json!({ "why": why }));
            Ok((format!("Stopped '{}' in '{}'.", view.workflow, view.phase), vec![entry]))
        })
    }

    fn pause(&mut self, id: RunId, caller: &Caller, span: Option<Duration>) -> Result<String, Failure> {
        let until = span.map(|span| jiff::Timestamp::now().checked_add(span)).transpose();
        let until = until.map_err(|error| Failure::Broken(format!("cannot pause for that long: {error}")))?;
        self.change(id, |run| {
            run.state.pause = Some(Pause { until });
            run.state.watch = None;
            let end = span.and_then(|span| jiff::SignedDuration::try_from(span).ok());
            let end =
                end.map_or_else(|| "until `phasewall resume`".to_owned(), |span| format!("for {span:#}"));
            let entry = Entry::new(Kind::Pause, caller, run.place_of(caller), json!({ "until": until }));
            Ok((format!("Paused {end}. Calls are judged as if there were no run."), vec![entry]))
        })
    }

    fn resume(&mut self, id: RunId, caller: &Caller) -> Result<String, Failure> {
        self.change(id, |run| {
            run.state.pause.take().ok_or_else(|| Failure::Refused("The run is not paused.".into()))?;
            (run.state.dormant, run.state.last_active) = (false, jiff::Timestamp::now().as_second());
            let entry = Entry::new(Kind::Resume, caller, run.place_of(caller), json!({}));
            Ok((format!("Resumed in '{}'.", run.position(caller)?.name), vec![entry]))
        })
    }

    fn force(&mut self, id: RunId, caller: &Caller, phase: &str, data: &Context) -> Result<String, Failure> {
        self.change(id, |run| {
            let from = run.place(&run.position(caller)?);
            run.state.progress.force(&run.bundle, phase, data).map_err(refused)?;
            (run.state.watch, run.state.kept) = (None, None);
            run.tidy_after_move();
            let summary = format!("Forced from '{}' to '{phase}'.", from.phase);
            Ok((
                summary,
                vec![transition_entry(
                    run,
                    caller,
                    from,
                    "FORCE",
                    None,
                    json!({ "forced": true, "data": data }),
                )],
            ))
        })
    }

    /// With no id, a gate is meant if one waits, else a failed check, else the one denied call.
    fn answer(
        &mut self,
        meant: Option<RunId>,
        caller: &Caller,
        what: Option<i64>,
        yes: bool,
    ) -> Result<(Option<RunId>, String), Failure> {
        let is_meant = |run: RunId, id: i64| what.map_or(Some(run) == meant, |what| what == id);
        let gated = self
            .runs
            .values()
            .find(|run| run.state.progress.gate().is_some() && is_meant(run.id, run.state.gate_id));
        if let Some(id) = gated.map(|run| run.id) {
            return Ok((Some(id), self.answer_gate(id, caller, yes)?));
        }
        let failed = self
            .runs
            .values()
            .find(|run| run.state.failed_check.as_ref().is_some_and(|check| is_meant(run.id, check.id)));
        if let Some(id) = failed.map(|run| run.id) {
            return Ok((Some(id), self.answer_check(id, caller, yes)?));
        }
        self.answer_denial(meant, caller, what, yes).map(|summary| (None, summary))
    }

    fn answer_gate(&mut self, id: RunId, caller: &Caller, yes: bool) -> Result<String, Failure> {
        self.change(id, |run| {
            let gate = run.state.progress.gate().cloned().ok_or_else(no_run)?;
            let branch = gate.branch.as_deref();
            let from = run.place(&run.state.progress.position(&run.bundle, branch).map_err(refused)?);
            let detail = json!({ "gate": run.state.gate_id, "event": gate.event });
            run.left_by = None;
            if !yes {
                run.state.progress.reject().map_err(refused)?;
                run.state.answer = Some(format!("A person rejected {}.", gate.event));
                let summary = format!("Rejected {}. The run stays in '{}'.", gate.event, from.phase);
                return Ok((summary, vec![Entry::new(Kind::Rejection, caller, Some(from), detail)]));
            }
            run.state.progress.approve(&run.bundle).map_err(refused)?;
            run.state.kept = None;
            run.tidy_after_move();
            run.state.answer = Some(format!("A person approved {}.", gate.event));
            let summary = format!("Approved {}: '{}' to '{}'.", gate.event, from.phase, gate.target);
            let approval = Entry::new(Kind::Approval, caller, Some(from.clone()), detail);
            Ok((summary, vec![approval, transition_entry(run, caller, from, &gate.event, branch, json!({}))]))
        })
    }

    fn answer_check(&mut self, id: RunId, caller: &Caller, yes: bool) -> Result<String, Failure> {
        let check = self.change(id, |run| {
            let check = run.state.failed_check.take().ok_or_else(no_run)?;
            if yes && check.guard == KEPT_TESTS {
                // The person accepts the tests as they are now, and no later change.
                run.state.kept = None;
                run.keep_tests();
            } else if yes {
                run.state.waived.insert((check.visit, check.guard.clone()));
            }
            let kind = if yes { Kind::Waiver } else { Kind::Rejection };
            let detail = json!({ "guard": check.guard, "event": check.event, "waived": yes });
            Ok((check, vec![Entry::new(kind, caller, run.place_of(caller), detail)]))
        })?;
        if !yes {
            return Ok(format!("The check '{}' stands.", check.guard));
        }
        let rest = match self.attempt(id, caller, check.branch.as_deref(), &check.event, &check.data, "") {
            Ok(Attempt::Done(moved)) if moved.run.gate.is_some() => "It now waits at its gate.".to_owned(),
            Ok(Attempt::Done(moved)) => format!("The run is now in '{}'.", moved.run.phase),
            Ok(Attempt::NeedsCheck { guard, .. }) => format!("It still needs the check '{guard}'."),
            Err(Failure::Refused(why)) => why,
            Err(failure) => return Err(failure),
        };
        Ok(format!("Waived the check '{}' for {}. {rest}", check.guard, check.event))
    }

    fn answer_denial(
        &mut self,
        meant: Option<RunId>,
        caller: &Caller,
        what: Option<i64>,
        yes: bool,
    ) -> Result<String, Failure> {
        let project = git::project_of(&caller.cwd);
        let is_meant = |denial: &&Denial| match what {
            Some(id) => denial.id == id,
            None => {
                !denial.granted
                    && denial.run == meant
                    && (meant.is_some() || git::project_of(&denial.cwd) == project)
            }
        };
        let found: Vec<_> = self.denials.0.iter().filter(is_meant).collect();
        let denial = match (found.first(), what) {
            (Some(first), _) if found.iter().all(|other| other.fingerprint == first.fingerprint) => *first,
            (None, Some(id)) => {
                return Err(Failure::Refused(format!("Nothing with the id {id} waits for an answer.")));
            }
            (None, None) => return Err(Failure::Refused("Nothing waits for an answer here.".into())),
            (Some(_), _) => {
                let list: Vec<_> = found
                    .iter()
                    .take(10)
                    .map(|d| format!("  {}  {}", d.id, d.summary.escape_debug()))
                    .collect();
                return Err(Failure::Refused(format!(
                    "Several calls were denied. Name one by its id:\n{}",
                    list.join("\n")
                )));
            }
        };
        let (id, summary) = (denial.id, denial.summary.clone());
        let place = denial.run.and_then(|run| self.runs.get(&run)?.place_of(caller));
        let kind = if yes { Kind::Approval } else { Kind::Rejection };
        let entry = Entry {
            command: Some(summary.clone()),
            ..Entry::new(kind, caller, place, json!({ "call": id }))
        };
        self.save(None, &[entry], Durability::Written)?;
        self.denials.0.retain_mut(|denial| {
            denial.granted |= denial.id == id;
            yes || denial.id != id
        });
        Ok(if yes {
            format!("This call may run once, when the agent tries it again: {summary}")
        } else {
            format!("This call stays denied: {summary}")
        })
    }
}
