//! One workflow in progress.

mod environment;
mod inline;
mod keeping;
mod view;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use phasewall_protocol::{Binding, Caller, Failure, Leg, Moved, RunId, RunStatus, Source, Usage};
use phasewall_workflows::classes::{Classes, Pin};
use phasewall_workflows::definition::{self, Context, Rules};
use phasewall_workflows::machine::{Bundle, Ending, Position, Progress, Refusal};
use phasewall_workflows::policy::{self, Phase, Tally};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use environment::without_secrets;
pub use keeping::{KEPT_TESTS, Kept, Record, keeps_tests, record};
pub use watch::{Listing, Watch};

use crate::audit::Place;

static READ_ONLY: LazyLock<Rules> = LazyLock::new(policy::read_only_rules);
static UNUSED: LazyLock<Tally> = LazyLock::new(Tally::default);

/// What is settled when a run starts. Stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Charter {
    pub project: PathBuf,
    /// The checkout that `project` is the executor's worktree of.
    pub checkout: Option<PathBuf>,
    pub binding: Binding,
    pub hardened: bool,
    pub observed: bool,
    pub sources: Vec<Source>,
    pub classes: Classes,
    /// By the `run` text of each guard.
    pub pins: BTreeMap<String, Pin>,
    /// The starter's environment, less its secrets.
    pub environment: BTreeMap<String, String>,
    pub started_at: jiff::Timestamp,
    /// The commit that was checked out.
    pub base: Option<String>,
}

/// What changes as a run goes on. Stored as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunState {
    pub progress: Progress,
    pub revision: u64,
    /// How the last gate was answered.
    pub answer: Option<String>,
    pub stopped: bool,
    pub pause: Option<Pause>,
    /// The id of the log entry that opened the waiting gate.
    pub gate_id: i64,
    pub failed_check: Option<FailedCheck>,
    /// Guards that a person has waived, each with the visit that the waiver is good for.
    pub waived: BTreeSet<(u64, String)>,
    /// By visit, for the phases that are open.
    pub tallies: BTreeMap<u64, Tally>,
    pub made: BTreeSet<PathBuf>,
    #[serde(default)]
    pub moved: BTreeSet<PathBuf>,
    pub watch: Option<Watch>,
    /// The inline tests as they were when a phase that keeps them began.
    pub kept: Option<Kept>,
    /// The project, then each of its worktrees that a conversation has entered.
    pub projects: Vec<PathBuf>,
    pub conversations: BTreeMap<String, Conversation>,
    /// The one conversation that is urged on.
    pub driver: Option<String>,
    /// Some agent's host sandboxes its shell, so checks are confined.
    pub sandboxed: bool,
    /// An agent's own process has been confined, so checks are too, even in a plain run.
    #[serde(default)]
    pub confined_agent: bool,
    /// Seconds since the Unix epoch.
    pub last_active: i64,
    /// It sat idle for hours, so nobody is urged on until it moves again.
    pub dormant: bool,
    pub nudges: Nudges,
    /// The last transition's nonce and answer, for a client that asks again after a crash.
    pub last_move: Option<(String, String, phasewall_protocol::Outcome)>,
    pub changed_tests: Vec<PathBuf>,
    /// The executor's latest launch of the host, and what it needs to resume the run.
    pub leg: Option<Leg>,
    pub job: serde_json::Value,
    pub usage: Vec<Usage>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pause {
    pub until: Option<jiff::Timestamp>,
}

/// An event that a `run` guard or [`KEPT_TESTS`] refused, which a person may waive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FailedCheck {
    pub id: i64,
    pub guard: String,
    pub visit: u64,
    pub event: String,
    pub data: Context,
    pub branch: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Conversation {
    /// The branch that each subagent has taken. The main agent's id is empty.
    pub branches: BTreeMap<String, String>,
    /// Hashes of the prompts that the agent has scheduled for itself.
    pub scheduled: BTreeSet<String>,
}

/// How often the agent was sent back to work since the last transition.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Nudges {
    pub count: u32,
    pub worked_since: bool,
}

#[derive(Clone)]
pub struct Run {
    pub id: RunId,
    pub charter: Charter,
    pub state: RunState,
    pub bundle: Arc<Bundle>,
    /// The starter's whole environment, which is lost when the daemon restarts.
    pub environment: Option<BTreeMap<String, String>>,
    /// Counts the calls that may have changed the project, so that a check's result can go stale.
    pub edits: u64,
    /// `state` has changed in ways that are not worth a write of their own.
    pub unsaved: bool,
    /// The visit and event of the last transition, for requests that joined its check.
    pub left_by: Option<(u64, String)>,
    pub just_found: Found,
    hashes: BTreeMap<String, String>,
}

/// Spares a step from looking through the project while other requests wait.
#[derive(Clone, Default)]
pub struct Found {
    pub changed_tests: Option<Vec<PathBuf>>,
    pub inline: Option<Record>,
}

pub fn digest(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

pub fn load_bundle(sources: &[Source]) -> Result<Bundle, Failure> {
    let root = sources.first().ok_or_else(|| Failure::Broken("no workflow was given".into()))?.name.clone();
    let load = |source: &Source| match definition::load(&source.name, &source.text) {
        Ok(workflow) => Ok((source.name.clone(), workflow)),
        Err(error) => Err(Failure::Broken(error.to_string())),
    };
    Ok(Bundle { root, workflows: sources.iter().map(load).collect::<Result<_, _>>()? })
}

pub fn refused(refusal: Refusal) -> Failure {
    Failure::Refused(refusal.to_string())
}

impl RunState {
    pub fn new(progress: Progress, charter: &Charter) -> Self {
        Self {
            progress,
            revision: 0,
            answer: None,
            stopped: false,
            pause: None,
            gate_id: 0,
            failed_check: None,
            waived: BTreeSet::new(),
            tallies: BTreeMap::new(),
            made: BTreeSet::new(),
            moved: BTreeSet::new(),
            watch: None,
            kept: None,
            projects: vec![charter.project.clone()],
            conversations: BTreeMap::new(),
            driver: None,
            sandboxed: false,
            confined_agent: false,
            last_active: charter.started_at.as_second(),
            dormant: false,
            nudges: Nudges::default(),
            last_move: None,
            changed_tests: Vec::new(),
            leg: None,
            job: serde_json::Value::Null,
            usage: Vec::new(),
        }
    }
}

impl Run {
    pub fn new(id: RunId, charter: Charter, state: RunState, bundle: Bundle) -> Self {
        let hashes =
            charter.sources.iter().map(|source| (source.name.clone(), digest(&source.text))).collect();
        Self {
            id,
            charter,
            state,
            bundle: Arc::new(bundle),
            environment: None,
            edits: 0,
            unsaved: false,
            left_by: None,
            just_found: Found::default(),
            hashes,
        }
    }

    pub fn status(&self) -> RunStatus {
        let state = &self.state;
        match state.progress.ending() {
            _ if state.stopped => RunStatus::Stopped,
            _ if state.pause.is_some() => RunStatus::Paused,
            Some(Ending::Completed) => RunStatus::Completed,
            Some(Ending::Failed) => RunStatus::Failed,
            None if state.progress.gate().is_some() => RunStatus::Waiting,
            None => RunStatus::Active,
        }
    }

    /// The branch that this agent has taken, which may have finished since.
    pub fn branch_of(&self, caller: &Caller) -> Option<&str> {
        let conversation = self.state.conversations.get(caller.session.as_ref()?)?;
        conversation.branches.get(caller.subagent.as_deref().unwrap_or_default()).map(String::as_str)
    }

    /// The phase that holds this caller: its own branch's while that is open, else the first open one.
    pub fn position(&self, caller: &Caller) -> Result<Position<'_>, Failure> {
        let progress = &self.state.progress;
        let own = progress.position(&self.bundle, self.branch_of(caller));
        own.or_else(|_| progress.position(&self.bundle, None)).map_err(refused)
    }

    pub fn phase<'a>(&'a self, position: &Position<'a>) -> Phase<'a> {
        let frozen = self.state.progress.ending().is_some() || self.state.progress.gate().is_some();
        Phase {
            name: position.name,
            rules: if frozen { &READ_ONLY } else { &position.state.rules },
            projects: &self.state.projects,
            classes: &self.charter.classes,
            hardened: self.charter.hardened,
            autonomous: position.workflow.meta.autonomous && !frozen && !self.charter.observed,
            tally: self.state.tallies.get(&position.visit).unwrap_or(&UNUSED),
            made: &self.state.made,
            moved: &self.state.moved,
        }
    }

    /// The worktree that this caller works in.
    pub fn project_for(&self, caller: &Caller) -> &PathBuf {
        let cwd = crate::git::resolved(&caller.cwd);
        let around = self.state.projects.iter().filter(|project| cwd.starts_with(project));
        around.max_by_key(|project| project.as_os_str().len()).unwrap_or(&self.charter.project)
    }

    pub fn place(&self, position: &Position) -> Place {
        Place {
            run: self.id,
            workflow: position.workflow.id.clone(),
            workflow_hash: self.hashes.get(position.source).cloned().unwrap_or_default(),
            phase: position.name.to_owned(),
        }
    }

    pub fn place_of(&self, caller: &Caller) -> Option<Place> {
        self.position(caller).ok().map(|position| self.place(&position))
    }

    /// Drops what belonged to the phases that a step has left.
    pub fn tidy_after_move(&mut self) {
        let positions = self.state.progress.positions(&self.bundle).unwrap_or_default();
        let open: BTreeSet<u64> = positions.iter().map(|position| position.visit).collect();
        let forked = positions.iter().any(|position| position.branch.is_some());
        let state = &mut self.state;
        state.answer = None;
        state.tallies.retain(|visit, _| open.contains(visit));
        state.waived.retain(|(visit, _)| open.contains(visit));
        state.failed_check.take_if(|check| !open.contains(&check.visit));
        if !forked {
            state.conversations.values_mut().for_each(|conversation| conversation.branches.clear());
        }
        (state.nudges, state.dormant) = (Nudges::default(), false);
        state.last_active = jiff::Timestamp::now().as_second();
        self.state.changed_tests = match state.progress.ending() {
            Some(_) => self.just_found.changed_tests.take().unwrap_or_else(|| self.changed_tests()),
            None => Vec::new(),
        };
        self.keep_tests();
    }

    pub fn changed_tests(&self) -> Vec<PathBuf> {
        self.state.projects.iter().flat_map(|project| watch::changed_tests(project, &self.charter)).collect()
    }

    pub fn moved(
        &self,
        caller: &Caller,
        from: String,
        outcome: phasewall_protocol::Outcome,
    ) -> Result<Moved, Failure> {
        Ok(Moved { from, outcome, run: self.view(caller)? })
    }
}
