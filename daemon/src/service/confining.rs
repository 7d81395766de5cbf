//! Tells brokers what their commands may do, and tells them at once when that changes.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use phasewall_parsers::EffectKind;
use phasewall_protocol::{
    Admission, Admit, Caller, Confine, Failure, Folders, Grant, IssueTicket, Judge, Purpose, ReportRefusals,
    RunId, RunStatus, RunView, Ticket, proof,
};
use phasewall_workflows::call::{Action, Call, Traits};
use phasewall_workflows::classes::Classes;
use phasewall_workflows::definition::Rules;
use phasewall_workflows::policy::{Boundary, Phase, Situation};
use phasewall_workflows::verdict::Decision;
use rustix::net::{Shutdown, shutdown};
use serde_json::json;

use super::weighing::weigh;
use super::{Service, Shared};
use crate::audit::{Entry, Kind};
use crate::disk::Disk;
use crate::git;
use crate::run::Run;
use crate::store::Durability;

/// More than this in one report are not logged.
const MAX_REFUSALS: usize = 100;

/// The connections of the brokers that wait for a change.
#[derive(Default)]
pub struct Brokers(Vec<Weak<OwnedFd>>);

/// Whether a line passes only as confined, and whether it is let change git's state.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    unproven: bool,
    git: bool,
}

/// `connection` is shut down at the next change to any run, if it is still held by then.
pub async fn confine(shared: &Shared, request: Confine, connection: &Rc<OwnedFd>) -> Result<Grant, Failure> {
    let (id, needs) = match &request.purpose {
        Purpose::Line(call) => needs(shared, &request.caller, call).await?,
        _ => (shared.borrow_mut().run_holding(&request.caller), Needs::default()),
    };
    let mut service = shared.borrow_mut();
    if let Some(id) = id.filter(|_| matches!(request.purpose, Purpose::Lasting))
        && !service.run(id)?.holds_by_kernel()
    {
        service.run_mut(id)?.state.confined_agent = true;
        service.save(Some(id), &[], Durability::Written)?;
    }
    let grant = service.grant(id, &request, needs)?;
    service.brokers.0.retain(|broker| broker.strong_count() > 0);
    service.brokers.0.push(Rc::downgrade(connection));
    Ok(grant)
}

pub async fn admit(
    shared: &Shared,
    Admit { caller, call }: Admit,
    connection: &Rc<OwnedFd>,
) -> Result<Admission, Failure> {
    let ruling =
        super::judge(shared, Judge { caller: caller.clone(), call: call.clone(), dry_run: false }).await?;
    if ruling.verdict.decision != Decision::Pass || !ruling.wrapped {
        return Ok(Admission { ruling, grant: None });
    }
    let grant = confine(shared, Confine { caller, purpose: Purpose::Line(call) }, connection).await?;
    Ok(Admission { ruling, grant: Some(grant) })
}

pub async fn issue_ticket(
    shared: &Shared,
    IssueTicket { caller, call, by_line }: IssueTicket,
) -> Result<Option<PathBuf>, Failure> {
    let (id, needs) = needs(shared, &caller, &call).await?;
    let service = shared.borrow();
    let id = id.filter(|id| service.runs.get(id).is_some_and(|run| run.wraps(&caller)));
    let (Some(id), Action::Shell { line, .. }) = (id, &call.action) else { return Ok(None) };
    let session = caller.session.as_ref().filter(|_| by_line);
    let name = session.map(|session| Ticket::name(session, line, needs.unproven));
    service.write_ticket(id, name, line.clone(), caller, Purpose::Line(call), needs).map(Some)
}

/// The caller's run, and what the line needs in the phase that the run is in when this returns.
async fn needs(shared: &Shared, caller: &Caller, call: &Call) -> Result<(Option<RunId>, Needs), Failure> {
    let traits = Traits { confinable: true, can_ask: true, ..caller.traits.clone() };
    let caller = Caller { traits, ..caller.clone() };
    let uses_git = matches!(&call.action, Action::Shell { analysis, .. }
        if analysis.effects().any(|effect| matches!(effect.kind, EffectKind::GitState(_))));
    loop {
        let standing = shared.borrow_mut().standing(&caller)?;
        let verdict = weigh(shared, standing.run, &caller, call).await?.verdict;
        if shared.borrow_mut().still_stands(&standing, &caller)? {
            let git = uses_git && !verdict.confine && verdict.decision != Decision::Deny;
            return Ok((standing.run, Needs { unproven: verdict.confine, git }));
        }
    }
}

impl Service {
    pub fn held_by(&mut self, caller: &Caller) -> Result<Option<RunView>, Failure> {
        self.run_holding(caller).map(|id| self.run(id)?.view(caller)).transpose()
    }

    /// With no `name` it gets a random one.
    pub(super) fn write_ticket(
        &self,
        id: RunId,
        name: Option<PathBuf>,
        line: String,
        caller: Caller,
        purpose: Purpose,
        needs: Needs,
    ) -> Result<PathBuf, Failure> {
        let request = Confine { caller: Caller { run: Some(id), ..caller }, purpose };
        let ticket = Ticket { line, grant: self.grant(Some(id), &request, needs)?, request };
        let folder = self.tickets(id);
        let write = || -> io::Result<PathBuf> {
            let path = folder.join(name.map_or_else(|| proof::nonce().map(PathBuf::from), Ok)?);
            Folders::make_private(path.parent().unwrap_or(&folder))?;
            // A wrapper inside a host's sandbox cannot make this for itself.
            File::options().append(true).create(true).open(self.folders.roster())?;
            // Writing the same ticket again would look like a recall to whoever holds it.
            if !path.exists() {
                fs::write(&path, serde_json::to_vec(&ticket)?)?;
            }
            Ok(path)
        };
        write().map_err(|error| Failure::Broken(format!("cannot write in {}: {error}", folder.display())))
    }

    pub fn log_refusals(
        &mut self,
        ReportRefusals { caller, line, refusals }: ReportRefusals,
    ) -> Result<(), Failure> {
        let place = self.run_holding(&caller).and_then(|id| self.runs.get(&id)?.place_of(&caller));
        let entries = refusals.into_iter().take(MAX_REFUSALS).map(|refusal| Entry {
            command: Some(refusal.subject),
            verdict: Some(Decision::Deny),
            code: Some(refusal.code),
            reason: Some(refusal.what),
            ..Entry::new(Kind::Refusal, &caller, place.clone(), json!({ "line": line }))
        });
        self.save(None, &entries.collect::<Vec<_>>(), Durability::Written).map(drop)
    }

    /// Ends every grant that a change to this run may have outdated. Another run's grant names this
    /// one's project, so all brokers ask again.
    pub(super) fn recall_grants(&mut self, id: RunId) {
        for connection in self.brokers.0.drain(..).filter_map(|broker| broker.upgrade()) {
            // The byte tells a recall from the daemon's death. This fails only if the broker has gone.
            let _ =
                rustix::io::write(&*connection, b" ").and_then(|_| shutdown(&*connection, Shutdown::Write));
        }
        // There is no folder unless a ticket was issued.
        let _ = recall_tickets(&self.tickets(id), self.runs.get(&id).is_some_and(Run::confines));
    }

    fn tickets(&self, id: RunId) -> PathBuf {
        self.folders.tickets().join(id.to_string())
    }

    fn grant(
        &self,
        id: Option<RunId>,
        Confine { caller, purpose }: &Confine,
        needs: Needs,
    ) -> Result<Grant, Failure> {
        let run = id.and_then(|id| self.runs.get(&id));
        let project = run.map_or_else(|| git::project_of(&caller.cwd), |run| run.charter.project.clone());
        let settings = self.settings(&project)?;

        // With no phase in force, or for the check of a plain run, the whole project is open.
        let (rules, classes) = (Rules::default(), Classes::default());
        let projects = run.map_or(std::slice::from_ref(&project), |run| &run.state.projects);
        let unbound = Phase { hardened: true, ..Phase::fresh("", &rules, projects, &classes) };
        let binds = |run: &&Run| match purpose {
            Purpose::Check => run.confines_checks(),
            _ => run.binds(),
        };
        let phase =
            run.filter(binds).map(|run| run.position(caller).map(|here| run.phase(&here))).transpose()?;

        let (unproven, git) = match purpose {
            Purpose::Line(_) => (needs.unproven, needs.git),
            Purpose::Lasting => (false, phase.as_ref().is_some_and(|phase| lists_git(phase.rules))),
            Purpose::Check => (false, false),
        };
        let host_forbids_network =
            matches!(purpose, Purpose::Check) && run.is_some_and(|run| run.state.sandboxed);
        let in_full =
            |path: &String| path.strip_prefix("~/").map_or(path.into(), |rest| self.places.home.join(rest));
        let phase_of = |run| Run::position(run, caller).map(|position| run.phase(&position));
        let situation = Situation {
            phase: phase.or(Some(unbound)),
            neighbours: self.neighbours(run).map(phase_of).collect::<Result<_, _>>()?,
            settings: &settings,
            places: &self.places,
            traits: &caller.traits,
        };
        Ok(Grant {
            run: run.map(|run| run.view(caller)).transpose()?,
            boundary: Boundary::new(&situation, &Disk).ok_or_else(super::no_run)?,
            sockets: settings.sockets.iter().map(in_full).collect(),
            unproven,
            network: !unproven && !host_forbids_network,
            git,
        })
    }
}

impl Run {
    pub(super) fn binds(&self) -> bool {
        !self.charter.observed && self.status() != RunStatus::Paused
    }

    pub(super) fn wraps(&self, caller: &Caller) -> bool {
        let sets_environment = self.position(caller).is_ok_and(|here| {
            let rules = self.phase(&here).rules;
            !rules.blocked_env.is_empty() || !rules.env_overrides.is_empty()
        });
        (self.charter.hardened || sets_environment) && self.binds()
    }

    pub(super) fn holds_by_kernel(&self) -> bool {
        self.charter.hardened || self.state.confined_agent
    }

    /// A check runs the agent's code, which must get no more there than it has itself.
    pub(super) fn confines_checks(&self) -> bool {
        self.holds_by_kernel() && self.binds()
    }

    /// Whether the agent's commands must start confined.
    pub(super) fn confines(&self) -> bool {
        self.charter.hardened && self.binds()
    }
}

/// While the run confines, a conversation's folder stays, to show a wrapper that it needs a ticket.
fn recall_tickets(folder: &Path, keep_folders: bool) -> io::Result<()> {
    if !keep_folders {
        return fs::remove_dir_all(folder);
    }
    for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
        if path.is_dir() { recall_tickets(&path, true) } else { fs::remove_file(path) }?;
    }
    Ok(())
}

fn lists_git(rules: &Rules) -> bool {
    let stages = |entry: &String| ["git add", "git commit"].iter().any(|command| entry.starts_with(command));
    rules.allowed_commands.iter().flatten().any(stages)
}
