//! Serves the executor: holds the agent between two legs, and keeps the count of tokens.

use phasewall_protocol::{Caller, Drive, Failure, Job, RunId, RunView, Spend};
use serde_json::{Value, json};

use super::{Service, no_run};
use crate::audit::{Entry, Kind, Place};
use crate::run::Run;
use crate::store::Durability;

/// A finished run that only its executor followed has no person's prompt to end it.
const KEEP_FINISHED_SECONDS: i64 = 3600;

impl Service {
    pub fn drive(&mut self, Drive { caller, proof, leg, job }: Drive) -> Result<(), Failure> {
        self.require_unconfined(&proof)?;
        let id = caller.run.ok_or_else(no_run)?;
        let run = self.run_mut(id)?;
        (run.state.leg, run.state.job, run.state.dormant) = (Some(leg), job, false);
        run.state.last_active = jiff::Timestamp::now().as_second();
        self.save(Some(id), &[], Durability::Written).map(drop)
    }

    pub fn job(&mut self, Job { caller }: Job) -> Result<(RunView, Value), Failure> {
        let id = caller.run.or_else(|| self.innermost(&caller.cwd, |run| run.state.leg.is_some()));
        let run = id.map(|id| self.run(id)).transpose()?.filter(|run| run.state.leg.is_some());
        let run =
            run.ok_or_else(|| Failure::Refused("There is no run of `phasewall run` to resume here.".into()))?;
        Ok((run.view(&caller)?, run.state.job.clone()))
    }

    pub fn spend(&mut self, Spend { caller, proof, usage }: Spend) -> Result<bool, Failure> {
        self.require_unconfined(&proof)?;
        let id = caller.run.ok_or_else(no_run)?;
        let mut detail = json!(usage.tokens);
        if let Some(detail) = detail.as_object_mut() {
            detail.insert("model".into(), json!(usage.model));
        }
        // A run that a person has just stopped has still spent these.
        let stopped = if self.runs.contains_key(&id) { None } else { Some(self.stored_run(id)?) };
        let run = stopped.as_ref().map_or_else(|| self.run(id), Ok)?;
        let hooked =
            caller.session.as_ref().is_some_and(|session| run.state.conversations.contains_key(session));
        let place = run.place_of(&caller).map(|place| Place { phase: usage.phase.clone(), ..place });
        if let Some(run) = self.runs.get_mut(&id) {
            usage.add_to(&mut run.state.usage);
        }
        self.save(Some(id), &[Entry::new(Kind::Usage, &caller, place, detail)], Durability::Written)?;
        Ok(hooked)
    }

    pub(super) fn stop_finished_jobs(&mut self) {
        let long_ago = jiff::Timestamp::now().as_second() - KEEP_FINISHED_SECONDS;
        let is_over = |run: &&Run| {
            run.state.leg.is_some()
                && run.state.progress.ending().is_some()
                && run.state.last_active < long_ago
        };
        for id in self.runs.values().filter(is_over).map(|run| run.id).collect::<Vec<RunId>>() {
            if let Err(failure) = self.stop(id, &Caller::default(), "finished an hour ago") {
                tracing::warn!(run = id, %failure, "cannot stop a finished run");
            }
        }
    }
}

impl Run {
    /// Whether this caller is the executor's agent. A person who opens the same conversation later is not.
    pub(super) fn is_driving(&self, caller: &Caller) -> bool {
        self.state.leg.is_some() && caller.run == Some(self.id)
    }

    /// Whether the executor's agent must wait to be launched again.
    pub(super) fn is_between_legs(&self, caller: &Caller) -> bool {
        let leg = self.state.leg.as_ref().filter(|_| self.is_driving(caller));
        leg.is_some_and(|leg| self.view(&Caller::default()).is_ok_and(|view| leg.is_over(&view)))
    }
}
