//! Gives the verdict on a call, logs it, and counts it against the phase.

use phasewall_protocol::{Caller, Failure, Judge, Ruling, RunId, RunStatus};
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::policy::{self, Situation};
use phasewall_workflows::verdict::{Decision, Footprint, Verdict};
use serde_json::json;

use super::Service;
use super::twins::Report;
use crate::audit::{Entry, Kind};
use crate::disk::Disk;
use crate::git;
use crate::run::{Run, Watch, digest};
use crate::store::Durability;

/// Beyond this many, what a run makes is no longer remembered, and deleting it needs a listing.
const MAX_MADE: usize = 10_000;

impl Service {
    pub fn judge(&mut self, request: Judge) -> Result<Ruling, Failure> {
        crate::places::learn(&mut self.places, &request.caller.traits.settings);
        let about = (&request.call.tool, subject(&request.call));
        let Some(report) = Report::of(&request.caller, about).filter(|_| !request.dry_run) else {
            return self.judge_anew(request);
        };
        if let Some(ruling) = self.judged.take(&report) {
            return Ok(ruling);
        }
        self.judge_anew(request).inspect(|ruling| self.judged.remember(report, ruling.clone()))
    }

    fn judge_anew(&mut self, Judge { caller, call, dry_run }: Judge) -> Result<Ruling, Failure> {
        let id = self.run_holding(&caller);
        let mut must_save = false;
        if let Some(id) = id.filter(|_| !dry_run) {
            must_save = self.run_mut(id)?.admit(&caller);
            self.fire_interrupts(id, &caller, false)?;
        }
        let (mut verdict, footprint) = self.weigh(id, &caller, &call)?;
        if dry_run {
            return self.ruling(id, &caller, verdict, None);
        }

        let run = id.and_then(|id| self.runs.get(&id));
        let observed = run.is_some_and(|run| run.charter.observed);
        let grant =
            (verdict.decision != Decision::Pass).then(|| self.denials.take_grant(id, &call)).flatten();
        let first = verdict.findings.first();
        let entry = Entry {
            tool: Some(&call.tool),
            command: subject(&call),
            verdict: Some(if grant.is_some() { Decision::Pass } else { verdict.decision }),
            code: first.map(|finding| finding.code.clone()),
            reason: first.map(|finding| finding.what.clone()),
            ..Entry::new(
                Kind::Call,
                &caller,
                run.and_then(|run| run.place_of(&caller)),
                match grant {
                    Some(denial) => json!({ "approved": denial }),
                    None if observed => json!({ "observed": true }),
                    None => serde_json::Value::Null,
                },
            )
        };
        if observed || grant.is_some() {
            verdict = Verdict { decision: Decision::Pass, ..Verdict::default() };
        }

        let denied = verdict.decision == Decision::Deny;
        if !denied {
            self.errands.expect(&caller, &call);
            if let Some(id) = id {
                must_save |= self.run_mut(id)?.count(&caller, &call, &footprint)?;
            }
        }
        let entry_id = self.save(id.filter(|_| must_save), &[entry], Durability::Written)?;
        if denied {
            self.denials.add(entry_id, id, &caller, &call);
        }
        self.ruling(id, &caller, verdict, denied.then_some(entry_id))
    }

    pub(super) fn weigh(
        &self,
        id: Option<RunId>,
        caller: &Caller,
        call: &Call,
    ) -> Result<(Verdict, Footprint), Failure> {
        let run = id.and_then(|id| self.runs.get(&id));
        let project = run.map_or_else(|| git::project_of(&caller.cwd), |run| run.charter.project.clone());
        let settings = self.settings(&project)?;
        let phase_of = |run| Run::position(run, caller).map(|position| run.phase(&position));
        let situation = Situation {
            phase: run.filter(|run| run.status() != RunStatus::Paused).map(phase_of).transpose()?,
            neighbours: self.neighbours(run).map(phase_of).collect::<Result<_, _>>()?,
            settings: &settings,
            places: &self.places,
            traits: &caller.traits,
        };
        Ok(policy::judge(call, &situation, &Disk))
    }

    fn ruling(
        &self,
        id: Option<RunId>,
        caller: &Caller,
        verdict: Verdict,
        denial_id: Option<i64>,
    ) -> Result<Ruling, Failure> {
        let wrapped = id.and_then(|id| self.runs.get(&id)).is_some_and(|run| run.wraps(caller));
        let id = id.filter(|_| verdict.decision != Decision::Pass);
        let run = id.map(|id| self.run(id)?.view(caller).map(Box::new)).transpose()?;
        Ok(Ruling { verdict, run, denial_id, wrapped })
    }
}

impl Run {
    /// Records a call that may now run. True if a later verdict depends on that being stored.
    fn count(&mut self, caller: &Caller, call: &Call, footprint: &Footprint) -> Result<bool, Failure> {
        let branch = self.position(caller)?.branch;
        let project =
            (!footprint.changed.is_empty() || footprint.opaque).then(|| self.project_for(caller).clone());
        let is_active = self.status() == RunStatus::Active;
        let state = &mut self.state;
        let here = state.progress.position(&self.bundle, branch.as_deref()).map_err(crate::run::refused)?;
        let rules = &here.state.rules;
        let mut must_save = rules.max_iterations.or(rules.max_files_per_state).is_some();

        if let Some(project) = project {
            self.edits += 1;
            if is_active && !here.workflow.interrupts.is_empty() && here.interrupted.is_none() {
                Watch::extend(&mut state.watch, here.workflow, branch, &project, footprint);
                must_save = true;
            }
        }
        if is_active {
            let visit = here.visit;
            state.tallies.entry(visit).or_default().count(footprint);
        }
        for path in footprint.made.iter().take(MAX_MADE.saturating_sub(state.made.len())) {
            if !path.ancestors().any(|folder| state.made.contains(folder)) {
                must_save |= state.made.insert(path.clone());
            }
        }
        if let Action::Schedule { prompt } = &call.action
            && let Some(conversation) = caller.session.as_ref().and_then(|id| state.conversations.get_mut(id))
        {
            must_save |= conversation.scheduled.insert(digest(prompt.trim()));
        }
        state.nudges.worked_since |= !footprint.free;
        self.note_activity(caller);
        Ok(must_save)
    }
}

/// What the log shows of a call. It never holds what an edit tool writes.
pub(super) fn subject(call: &Call) -> Option<String> {
    match &call.action {
        Action::Shell { line, .. } => Some(line.clone()),
        Action::Read { path, .. } | Action::Search { path } | Action::List { path } => {
            Some(path.display().to_string())
        }
        Action::Edit { changes } => {
            Some(changes.iter().map(|change| change.path.to_string_lossy()).collect::<Vec<_>>().join("\n"))
        }
        Action::Mcp { subject, .. } => subject.clone(),
        Action::Schedule { prompt } => Some(prompt.clone()),
        _ => None,
    }
}
