//! Answers requests. One file here handles each family of them.

mod binding;
mod checking;
mod confining;
mod controls;
mod driving;
mod errands;
mod judging;
mod moving;
mod observing;
mod starting;
mod twins;
mod walking;
mod weighing;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use phasewall_protocol::proof::Proof;
use phasewall_protocol::{Caller, DaemonInfo, Failure, Folders, Ruling, RunId, RunView, Source};
use phasewall_workflows::policy::Places;
use phasewall_workflows::settings::Settings;
use tokio::sync::broadcast;

pub use confining::{admit, confine, issue_ticket};
pub use controls::control;
pub use judging::{judge, judge_proxied};
pub use moving::transition;
pub use observing::observe;
pub use starting::start;

use crate::audit::{Entry, Kind};
use crate::run::Run;
use crate::store::{Durability, Store, StoreError};

/// Requests take turns on one thread, and none holds this across a wait.
pub type Shared = Rc<RefCell<Service>>;

pub struct Service {
    folders: Folders,
    places: Places,
    store: Store,
    /// The runs that have not been stopped.
    runs: BTreeMap<RunId, Run>,
    errands: errands::Errands,
    denials: controls::Denials,
    judged: twins::Twins<Ruling>,
    done: twins::Twins<()>,
    checks: checking::Checks,
    brokers: confining::Brokers,
    /// For each agent, by session and subagent, what it was last told of its run.
    briefed: HashMap<(String, Option<String>), observing::Told>,
    changes: broadcast::Sender<RunView>,
}

impl Service {
    pub fn open(folders: Folders, places: Places) -> Result<Self, Failure> {
        let broken = |error: StoreError| error.explained(&folders);
        let store = Store::open(&folders).map_err(broken)?;
        let runs = store.live_runs().map_err(broken)?.into_iter().map(|run| (run.id, run)).collect();
        Ok(Self {
            folders,
            places,
            store,
            runs,
            errands: errands::Errands::default(),
            denials: controls::Denials::default(),
            judged: twins::Twins::default(),
            done: twins::Twins::default(),
            checks: checking::Checks::default(),
            brokers: confining::Brokers::default(),
            briefed: HashMap::new(),
            changes: broadcast::Sender::new(64),
        })
    }

    pub fn info(&self) -> DaemonInfo {
        DaemonInfo {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            runs: self.runs.len(),
            state: self.folders.state.clone(),
        }
    }

    pub fn status(&mut self, caller: Caller) -> Result<Option<RunView>, Failure> {
        let caller = self.errands.identify(caller, errands::Verb::Other, "");
        self.run_meant_by(&caller).map(|id| self.run(id)?.view(&caller)).transpose()
    }

    pub fn definition(&mut self, caller: Caller) -> Result<Option<Source>, Failure> {
        let caller = self.errands.identify(caller, errands::Verb::Other, "");
        let Some(id) = self.run_meant_by(&caller) else { return Ok(None) };
        let run = self.run(id)?;
        let name = run.position(&caller)?.source;
        Ok(run.charter.sources.iter().find(|source| source.name == name).cloned())
    }

    /// Any run, stopped or not, as it is now, and every later change to any run.
    pub fn subscribe(&self, id: RunId) -> Result<(RunView, broadcast::Receiver<RunView>), Failure> {
        let view = match self.runs.get(&id) {
            Some(run) => run.view(&Caller::default())?,
            None => self.stored_run(id)?.view(&Caller::default())?,
        };
        Ok((view, self.changes.subscribe()))
    }

    pub fn require_unconfined(&self, proof: &Proof) -> Result<(), Failure> {
        if proof.redeem(&self.folders) {
            return Ok(());
        }
        Err(Failure::Refused("This is a person's command, and it came from a confined process.".into()))
    }

    /// Does what no request prompts: ends pauses that have run out, and saves counters.
    pub fn keep_house(&mut self) {
        if let Err(error) = self.store.keep_house(&self.folders) {
            tracing::warn!(%error, "cannot keep the database in order");
        }
        self.end_expired_pauses();
        self.stop_finished_jobs();
        let unsaved: Vec<_> = self.runs.values().filter(|run| run.unsaved).map(|run| run.id).collect();
        for id in unsaved {
            if let Err(failure) = self.save(Some(id), &[], Durability::Written) {
                tracing::warn!(run = id, %failure, "cannot save a run's counters");
            }
        }
    }

    fn end_expired_pauses(&mut self) {
        let expired = |run: &&Run| {
            run.state
                .pause
                .as_ref()
                .and_then(|pause| pause.until)
                .is_some_and(|until| until <= jiff::Timestamp::now())
        };
        for id in self.runs.values().filter(expired).map(|run| run.id).collect::<Vec<_>>() {
            let caller = Caller::default();
            let Some(run) = self.runs.get_mut(&id) else { continue };
            (run.state.pause, run.state.revision) = (None, run.state.revision + 1);
            let entry = Entry::new(
                Kind::Resume,
                &caller,
                run.place_of(&caller),
                serde_json::json!({ "expired": true }),
            );
            // The run binds again whether or not this is stored, since the stored pause has run out too.
            if let Err(failure) = self.save(Some(id), &[entry], Durability::Written) {
                tracing::warn!(run = id, %failure, "cannot log the end of a pause");
            }
            self.announce(id);
        }
    }

    fn settings(&self, project: &Path) -> Result<Arc<Settings>, Failure> {
        let of_worktree = self.runs.values().find(|run| run.charter.project == project);
        let checkout = of_worktree.and_then(|run| run.charter.checkout.as_deref());
        crate::settings::load(&self.folders, Some(checkout.unwrap_or(project)))
            .map_err(|error| Failure::Broken(error.to_string()))
    }

    fn run(&self, id: RunId) -> Result<&Run, Failure> {
        self.runs.get(&id).ok_or_else(|| stopped(id))
    }

    fn run_mut(&mut self, id: RunId) -> Result<&mut Run, Failure> {
        self.runs.get_mut(&id).ok_or_else(|| stopped(id))
    }

    fn stored_run(&self, id: RunId) -> Result<Run, Failure> {
        let stored = self.store.run(id).map_err(|error| error.explained(&self.folders))?;
        stored.ok_or_else(|| Failure::Refused(format!("There is no run {id}.")))
    }

    /// Logs the entries and saves the run's state with them. Returns the last entry's id.
    fn save(&mut self, id: Option<RunId>, entries: &[Entry], durability: Durability) -> Result<i64, Failure> {
        let mut run = id.and_then(|id| self.runs.get_mut(&id));
        let saved = self.store.write(durability, |batch| {
            let mut last = 0;
            for entry in entries {
                last = batch.log(entry)?;
                // A gate or a failed check goes by the id of the entry that tells of it.
                match (entry.kind, run.as_mut().map(|run| &mut run.state)) {
                    (Kind::Gate, Some(state)) => state.gate_id = last,
                    (Kind::RefusedTransition, Some(state)) => {
                        state
                            .failed_check
                            .iter_mut()
                            .filter(|check| check.id == 0)
                            .for_each(|check| check.id = last);
                    }
                    _ => {}
                }
            }
            run.as_ref().map_or(Ok(()), |run| batch.save_run(run))?;
            Ok(last)
        });
        if let Some(run) = run {
            run.unsaved = saved.is_err();
        }
        saved.map_err(|error| error.explained(&self.folders))
    }

    /// Changes a run's phase or status. Unless that reaches the disk, the run stays as it was.
    fn change<'a, T>(
        &mut self,
        id: RunId,
        act: impl FnOnce(&mut Run) -> Result<(T, Vec<Entry<'a>>), Failure>,
    ) -> Result<T, Failure> {
        let run = self.run_mut(id)?;
        let before = run.state.clone();
        run.state.revision += 1;
        let result = act(run).and_then(|(value, entries)| {
            self.save(Some(id), &entries, Durability::Synced)?;
            Ok(value)
        });
        if result.is_err() {
            self.run_mut(id)?.state = before;
            return result;
        }
        self.announce(id);
        self.checks.drop_stale(self.runs.get(&id));
        if self.run(id)?.state.stopped {
            self.runs.remove(&id);
        }
        result
    }

    fn announce(&mut self, id: RunId) {
        self.recall_grants(id);
        if self.changes.receiver_count() > 0
            && let Ok(view) = self.run(id).and_then(|run| run.view(&Caller::default()))
        {
            // It fails only if the last subscriber has just left.
            let _ = self.changes.send(view);
        }
    }
}

fn stopped(id: RunId) -> Failure {
    Failure::Refused(format!("Run {id} has been stopped, or never was."))
}

fn no_run() -> Failure {
    Failure::Refused("No run holds this folder. Start one with `phasewall start NAME`.".into())
}
