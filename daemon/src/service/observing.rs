//! Follows a conversation: briefs the agent, sends it back to work, and frees it after a final state.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use phasewall_protocol::{AgentEvent, Caller, Failure, Guidance, Observe, RunId, RunStatus};
use serde_json::json;

use super::moving::transition_entry;
use super::twins::Report;
use super::{Service, Shared, walking};
use crate::audit::{Entry, Kind};
use crate::run::{Run, digest};
use crate::store::Durability;

/// After this long, a prompt is more likely about something else than about the run.
const DORMANT_AFTER: SignedDuration = SignedDuration::from_hours(2);
/// A conversation that has been quiet for this long may have been closed, so another takes over.
const HANDOVER_AFTER: SignedDuration = SignedDuration::from_mins(15);
const MAX_NUDGES: u32 = 3;

/// The run, its visit and its status, as an agent last heard of them.
pub type Told = (RunId, u64, RunStatus);

pub async fn observe(shared: &Shared, request: Observe) -> Result<Guidance, Failure> {
    let id = shared.borrow_mut().run_holding(&request.caller);
    let changed = match (id, &request.event) {
        (Some(id), AgentEvent::ToolDone { .. } | AgentEvent::Stopping) => {
            walking::changed_files(shared, id, true).await?
        }
        _ => Vec::new(),
    };
    shared.borrow_mut().observe(id, request, &changed)
}

impl Service {
    fn observe(
        &mut self,
        id: Option<RunId>,
        Observe { caller, event, proof }: Observe,
        changed: &[PathBuf],
    ) -> Result<Guidance, Failure> {
        let unconfined = proof.is_some_and(|proof| proof.redeem(&self.folders));
        if matches!(event, AgentEvent::Prompt { .. } | AgentEvent::Stopping) {
            self.errands.forget(&caller);
        }
        let Some(id) = id.filter(|id| self.runs.contains_key(id)) else { return Ok(self.release(&caller)) };
        if self.run_mut(id)?.admit(&caller) {
            self.save(Some(id), &[], Durability::Written)?;
        }
        match event {
            AgentEvent::Started => {
                let mut guidance = self.brief(id, &caller)?;
                let warnings = self.settings(&self.run(id)?.charter.project)?.warnings.clone();
                let notes: Vec<_> = guidance.for_person.into_iter().chain(warnings).collect();
                guidance.for_person = (!notes.is_empty()).then(|| notes.join("\n"));
                Ok(guidance)
            }
            AgentEvent::Prompt { text, automatic } => {
                let may_be_forged = !unconfined && self.run(id)?.holds_by_kernel();
                self.prompt(id, &caller, &text, automatic || may_be_forged)
            }
            AgentEvent::ToolDone { tool, result_bytes, output } => {
                if let Some(report) = Report::of(&caller, &tool) {
                    if self.done.take(&report).is_some() {
                        return Ok(Guidance::default());
                    }
                    self.done.remember(report, ());
                }
                self.record_result(id, &caller, &tool, result_bytes, &output)?;
                self.fire_interrupts(id, &caller, changed)?;
                if self.run(id)?.is_between_legs(&caller) {
                    return Ok(Guidance { end_turn: true, ..Guidance::default() });
                }
                let told = Some(self.run(id)?.told(&caller)?);
                let known = caller
                    .session
                    .clone()
                    .and_then(|session| self.briefed.get(&(session, caller.subagent.clone())));
                if known == told.as_ref() { Ok(Guidance::default()) } else { self.brief(id, &caller) }
            }
            AgentEvent::Stopping => {
                self.fire_interrupts(id, &caller, changed)?;
                // The executor sends its agent back to work by itself, and counts how often.
                if self.run(id)?.is_driving(&caller) {
                    return Ok(Guidance::default());
                }
                self.stopping(id, &caller)
            }
        }
    }

    /// Tells an agent, once, that the run which it was told of is over.
    fn release(&mut self, caller: &Caller) -> Guidance {
        let told = caller
            .session
            .clone()
            .and_then(|session| self.briefed.remove(&(session, caller.subagent.clone())));
        let notice = told.map(|_| "The phasewall run has ended, and its phases no longer apply.".to_owned());
        Guidance { for_agent: notice.into_iter().collect(), ..Guidance::default() }
    }

    fn brief(&mut self, id: RunId, caller: &Caller) -> Result<Guidance, Failure> {
        let run = self.run(id)?;
        let view = run.view(caller)?;
        let dormant = run.state.dormant || run.idle_for() > DORMANT_AFTER;
        let for_person =
            (dormant && caller.subagent.is_none() && view.status != RunStatus::Paused).then(|| {
                let age = Timestamp::now().duration_since(run.charter.started_at).as_hours();
                format!(
                    "phasewall: the run of '{}' that began {age} hours ago still holds this agent to '{}'. \
                 End it with `phasewall stop`.",
                    view.workflow, view.phase
                )
            });
        let (urge, told) = (!dormant && run.urges(caller), run.told(caller)?);
        if let Some(session) = &caller.session {
            self.briefed.insert((session.clone(), caller.subagent.clone()), told);
        }
        Ok(Guidance { run: Some(Box::new(view)), urge, for_person, ..Guidance::default() })
    }

    fn prompt(
        &mut self,
        id: RunId,
        caller: &Caller,
        text: &str,
        automatic: bool,
    ) -> Result<Guidance, Failure> {
        let run = self.run_mut(id)?;
        let hash = digest(text.trim());
        let scheduled =
            run.state.conversations.values().any(|conversation| conversation.scheduled.contains(&hash));
        if automatic || scheduled {
            return self.brief(id, caller);
        }
        if run.state.progress.ending().is_some() {
            self.stop(id, caller, "the person's next prompt")?;
            return Ok(self.release(caller));
        }
        if run.idle_for() > HANDOVER_AFTER {
            run.state.driver = None;
        }
        run.state.nudges = Default::default();
        run.note_activity(caller);
        self.brief(id, caller)
    }

    fn record_result(
        &mut self,
        id: RunId,
        caller: &Caller,
        tool: &str,
        bytes: u64,
        output: &str,
    ) -> Result<(), Failure> {
        let run = self.run_mut(id)?;
        let here = run.position(caller)?;
        let budgeted = here.state.rules.context_budget_bytes.is_some();
        let captured = here.workflow.meta.capture_output.then(|| Entry {
            tool: Some(tool),
            ..Entry::new(
                Kind::Output,
                caller,
                Some(run.place(&here)),
                json!({ "bytes": bytes, "output": output }),
            )
        });
        let visit = here.visit;
        if run.status() == RunStatus::Active {
            let tally = run.state.tallies.entry(visit).or_default();
            tally.result_bytes = tally.result_bytes.saturating_add(bytes);
            run.unsaved = true;
        }
        if budgeted || captured.is_some() {
            self.save(Some(id), captured.as_slice(), Durability::Written)?;
        }
        Ok(())
    }

    fn stopping(&mut self, id: RunId, caller: &Caller) -> Result<Guidance, Failure> {
        let run = self.run_mut(id)?;
        let nudges = &run.state.nudges;
        let worth_trying = nudges.count < MAX_NUDGES && (nudges.count == 0 || nudges.worked_since);
        let has_exits = !run.position(caller)?.state.on.is_empty();
        let awake = !run.state.dormant && run.idle_for() <= DORMANT_AFTER;
        if worth_trying && has_exits && awake && !run.charter.observed && run.urges(caller) {
            run.state.nudges.count += 1;
            run.state.nudges.worked_since = false;
            self.save(Some(id), &[], Durability::Written)?;
            return self.brief(id, caller);
        }
        let view = run.view(caller)?;
        let for_person = view.gate.map(|gate| {
            let message = gate.message.map(|message| format!(" {message}")).unwrap_or_default();
            format!(
                "phasewall: moving from '{}' to {} waits for you.{message} See the changes with `phasewall status`, \
                 then run `phasewall approve` or `phasewall reject` in a terminal.",
                view.phase, gate.target
            )
        });
        Ok(Guidance { for_person, ..Guidance::default() })
    }

    /// Moves the run into an interrupt's phase if a watched file has changed.
    pub(super) fn fire_interrupts(
        &mut self,
        id: RunId,
        caller: &Caller,
        changed: &[PathBuf],
    ) -> Result<(), Failure> {
        // With no change the watch stays, because the call may have left something running.
        let Some(run) =
            self.runs.get(&id).filter(|run| !changed.is_empty() && run.status() == RunStatus::Active)
        else {
            return Ok(());
        };
        let Some(branch) = run.state.watch.as_ref().map(|watch| watch.branch.clone()) else { return Ok(()) };
        let Ok(here) = run.state.progress.position(&run.bundle, branch.as_deref()) else { return Ok(()) };
        let from = run.place(&here);
        self.change(id, |run| {
            run.state.watch = None;
            let paths: Vec<_> = changed.iter().map(PathBuf::as_path).collect();
            let Some(name) = run.state.progress.interrupt(&run.bundle, branch.as_deref(), &paths) else {
                return Ok(((), Vec::new()));
            };
            run.tidy_after_move();
            let entry = transition_entry(
                run,
                caller,
                from,
                &format!("INTERRUPT:{name}"),
                branch.as_deref(),
                json!({}),
            );
            Ok(((), vec![entry]))
        })
    }
}

impl Run {
    /// The first conversation to work on a run drives it, until another takes a transition.
    pub(super) fn note_activity(&mut self, caller: &Caller) {
        self.state.dormant |= self.idle_for() > DORMANT_AFTER;
        if self.state.driver.is_none() {
            self.state.driver.clone_from(&caller.session);
        }
        self.state.last_active = Timestamp::now().as_second();
        self.unsaved = true;
    }

    fn idle_for(&self) -> SignedDuration {
        SignedDuration::from_secs(Timestamp::now().as_second() - self.state.last_active)
    }

    /// A subagent is urged on only along a branch that it has taken.
    fn urges(&self, caller: &Caller) -> bool {
        let drives = self.state.driver.is_none() || self.state.driver == caller.session;
        let on_open_branch = |branch| self.state.progress.position(&self.bundle, Some(branch)).is_ok();
        let has_a_part = caller.subagent.is_none() || self.branch_of(caller).is_some_and(on_open_branch);
        self.status() == RunStatus::Active && drives && has_a_part
    }

    pub(super) fn told(&self, caller: &Caller) -> Result<Told, Failure> {
        Ok((self.id, self.position(caller)?.visit, self.status()))
    }
}
