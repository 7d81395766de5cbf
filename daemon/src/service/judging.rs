//! Gives the verdict on a call, logs it, and counts it against the phase.

use std::time::Duration;

use phasewall_parsers::Target;
use phasewall_protocol::{Caller, Failure, Judge, JudgeProxied, Ruling, RunId, RunStatus};
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::verdict::{Decision, Footprint, Verdict};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::errands::Verb;
use super::twins::Report;
use super::weighing::{Weighed, weigh};
use super::{Service, Shared, walking};
use crate::audit::{Entry, Kind};
use crate::run::{Listing, Run, Watch, digest};
use crate::store::Durability;

/// Beyond this many, what a run makes is no longer remembered, and deleting it needs a listing.
const MAX_MADE: usize = 10_000;
const UPKEEP_PATIENCE: Duration = Duration::from_millis(50);

/// A verdict that was given aside counts only if the run is still where it was.
pub async fn judge(shared: &Shared, request: Judge) -> Result<Ruling, Failure> {
    let Judge { caller, call, dry_run } = &request;
    crate::places::learn(&mut shared.borrow_mut().places, &caller.traits.settings);
    let mut must_save = false;
    loop {
        let standing = shared.borrow_mut().standing(caller)?;
        let id = standing.run;
        if let Some(id) = id.filter(|_| !dry_run) {
            must_save |= shared.borrow_mut().run_mut(id)?.admit(caller);
            let changed = walking::changed_files(shared, id, false).await?;
            shared.borrow_mut().fire_interrupts(id, caller, &changed)?;
        }
        let weighed = weigh(shared, id, caller, call).await?;
        let may_run = |id: &RunId| {
            weighed.verdict.decision != Decision::Deny
                || shared.borrow().run(*id).is_ok_and(|run| run.charter.observed)
        };
        let listing = match id.filter(may_run).filter(|_| !dry_run) {
            Some(id) => walking::listing(shared, id, caller, &weighed.footprint).await?,
            None => None,
        };
        let mut service = shared.borrow_mut();
        if service.still_stands(&standing, caller)? {
            tokio::task::spawn_local(settle(shared.clone()));
            return service.conclude(request, Heard { id, weighed, listing, must_save });
        }
    }
}

/// Has its turn once the verdict is sent, and lets a short round of upkeep finish first.
async fn settle(shared: Shared) {
    // The client may have been woken on this very processor.
    std::thread::yield_now();
    let patience = Instant::now() + UPKEEP_PATIENCE;
    while shared.borrow().store.is_busy() && Instant::now() < patience {
        sleep(Duration::from_millis(1)).await;
    }
    if let Err(error) = shared.borrow_mut().store.settle() {
        tracing::warn!(%error, "cannot file the newest entries");
    }
}

pub async fn judge_proxied(
    shared: &Shared,
    JudgeProxied { caller, call }: JudgeProxied,
) -> Result<Option<Ruling>, Failure> {
    if let Action::Mcp { name, .. } = &call.action
        && shared.borrow_mut().errands.identify(caller.clone(), Verb::Proxied, name) != caller
    {
        return Ok(None);
    }
    judge(shared, Judge { caller, call, dry_run: false }).await.map(Some)
}

struct Heard {
    id: Option<RunId>,
    weighed: Weighed,
    listing: Option<Listing>,
    must_save: bool,
}

impl Service {
    fn conclude(&mut self, request: Judge, heard: Heard) -> Result<Ruling, Failure> {
        let about = (&request.call.tool, subject(&request.call));
        let Some(report) = Report::of(&request.caller, about).filter(|_| !request.dry_run) else {
            return self.record(request, heard);
        };
        if let Some(ruling) = self.judged.take(&report) {
            return Ok(ruling);
        }
        self.record(request, heard).inspect(|ruling| self.judged.remember(report, ruling.clone()))
    }

    fn record(&mut self, Judge { caller, call, dry_run }: Judge, heard: Heard) -> Result<Ruling, Failure> {
        let Heard { id, weighed, listing, mut must_save } = heard;
        let Weighed { mut verdict, footprint, command, mut reason } = weighed;
        if dry_run {
            return self.ruling(id, &caller, verdict, None);
        }

        let run = id.and_then(|id| self.runs.get(&id));
        let observed = run.is_some_and(|run| run.charter.observed);
        let between_legs = run.is_some_and(|run| run.is_between_legs(&caller));
        if between_legs {
            verdict = phasewall_workflows::policy::between_legs();
            reason = verdict.findings.first().map(|finding| finding.what.clone());
        }
        // Nobody is there to answer the host's prompts.
        let unattended = run.is_some_and(|run| run.is_driving(&caller));
        let grant =
            (verdict.decision != Decision::Pass).then(|| self.denials.take_grant(id, &call)).flatten();
        let first = verdict.findings.first();
        let mut detail = for_replay(&caller, &call);
        detail.extend(grant.map(|denial| ("approved".to_owned(), denial.into())));
        detail.extend(observed.then(|| ("observed".to_owned(), true.into())));
        let detail = if detail.is_empty() { Value::Null } else { detail.into() };
        let entry = Entry {
            tool: Some(&call.tool),
            command,
            verdict: Some(if grant.is_some() { Decision::Pass } else { verdict.decision }),
            code: first.map(|finding| finding.code.clone()),
            reason,
            ..Entry::new(Kind::Call, &caller, run.and_then(|run| run.place_of(&caller)), detail)
        };
        if observed || grant.is_some() {
            verdict = Verdict { decision: Decision::Pass, ..Verdict::default() };
        }

        verdict.preapproved |= unattended && verdict.decision == Decision::Pass;

        let denied = verdict.decision == Decision::Deny;
        if !denied {
            self.errands.expect(&caller, &call);
            if let Some(id) = id {
                must_save |= self.run_mut(id)?.count(&caller, &call, &footprint, listing)?;
            }
        }
        let entry_id = match id.filter(|_| must_save) {
            Some(id) => self.save(Some(id), &[entry], Durability::Written)?,
            None => self.store.log_soon(&entry).map_err(|error| error.explained(&self.folders))?,
        };
        let approvable = denied && !between_legs;
        if approvable {
            self.denials.add(entry_id, id, &caller, &call);
        }
        self.ruling(id, &caller, verdict, approvable.then_some(entry_id))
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
    fn count(
        &mut self,
        caller: &Caller,
        call: &Call,
        footprint: &Footprint,
        listing: Option<Listing>,
    ) -> Result<bool, Failure> {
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
                Watch::extend(&mut state.watch, here.workflow, branch, &project, footprint, listing);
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
        for path in footprint.moved.iter().take(MAX_MADE.saturating_sub(state.moved.len())) {
            must_save |= state.moved.insert(path.clone());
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

/// What it takes, beside the line, to judge a call again.
fn for_replay(caller: &Caller, call: &Call) -> Map<String, Value> {
    let shape = match &call.action {
        Action::Shell { analysis, .. } => {
            match analysis.commands.first().map(|first| first.folders.as_slice()) {
                Some([Target::Path(folder)]) if call.cwd != *folder => Some(("folder", json!(folder))),
                _ => None,
            }
        }
        action => serde_json::to_value(action).ok().map(|action| ("action", action)),
    };
    let shell_only = caller.traits.shell_only.then_some(("shell_only", true.into()));
    shape.into_iter().chain(shell_only).map(|(name, value)| (name.to_owned(), value)).collect()
}

/// What the log shows of a call. It never holds what an edit tool writes.
pub(super) fn subject(call: &Call) -> Option<String> {
    match &call.action {
        Action::Shell { line, .. } => Some(line.clone()),
        Action::Read { path, .. } | Action::Search { path, .. } | Action::List { path } => {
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
