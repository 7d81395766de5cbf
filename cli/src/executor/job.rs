//! Starts a run for the executor, or finds one to resume.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, bail};
use phasewall_daemon::library::Asker;
use phasewall_daemon::settings;
use phasewall_hosts::Host;
use phasewall_hosts::install::on_path;
use phasewall_protocol::{Binding, Caller, Client, RunId, RunView, Start, StartOptions};
use phasewall_workflows::definition::Workflow;
use serde::{Deserialize, Serialize};

use super::delivery::Delivery;
use super::worktree::Worktree;
use crate::exit::Refusal;
use crate::{here, person};

pub struct Task {
    pub host: &'static dyn Host,
    pub workflow: String,
    pub prompt: String,
    pub worktree: bool,
    pub hardened: bool,
    pub test: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

/// What the daemon keeps with the run, so that it can be resumed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub host: String,
    /// Where the agent works.
    pub folder: PathBuf,
    /// The project whose settings apply.
    pub checkout: PathBuf,
    /// What the model has yet to be told. It is kept only until the model has answered.
    pub untold: Option<String>,
    pub session: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub delivery: Option<Delivery>,
}

pub struct Begun {
    pub client: Client,
    pub host: &'static dyn Host,
    pub run: RunView,
    pub job: Job,
    /// Keeps a second executor off this run.
    pub _lock: File,
}

pub fn begin(task: Task) -> anyhow::Result<Begun> {
    let (client, cwd, checkout) = (Client::from_env()?, here::folder()?, here::project()?);
    ensure_installed(task.host)?;
    let sources = here::sources(&task.workflow, Asker::Person)?;
    let (name, Workflow { meta, .. }) = here::root_of(&sources)?;

    let mut delivery = None;
    if task.worktree || meta.workspace.is_some() {
        Delivery::ensure_commands(&meta, &*settings::load(client.folders(), Some(&checkout))?)?;
        let worktree = Worktree::add(client.folders(), &checkout, name)?;
        delivery = Some(Delivery::new(worktree, &meta, &task.prompt));
    }
    let folder = delivery.as_ref().map_or_else(|| cwd.clone(), |delivery| delivery.worktree.place_of(&cwd));
    let options = StartOptions {
        hardened: task.hardened,
        test: task.test,
        binding: Binding::Pinned,
        replace: true,
        checkout: delivery.as_ref().map(|_| checkout.clone()),
        ..StartOptions::default()
    };
    let caller = Caller { cwd: folder.clone(), ..Caller::default() };
    let started = client.proof().and_then(|proof| {
        client.ask(Start { caller, proof, sources, options, environment: here::environment() })
    });
    if let (Err(_), Some(delivery)) = (&started, &delivery) {
        delivery.worktree.remove()?;
    }
    let job = Job {
        host: task.host.name().into(),
        folder,
        checkout,
        untold: Some(task.prompt),
        session: None,
        model: task.model,
        effort: task.effort,
        delivery,
    };
    Begun::lock(client, task.host, started?, job)
}

pub fn resume(run: Option<RunId>, more: &str) -> anyhow::Result<Begun> {
    let client = Client::from_env()?;
    let (run, job) = client.ask(phasewall_protocol::Job { caller: Caller { run, ..person::caller()? } })?;
    let mut job: Job = serde_json::from_value(job).context("the stored job cannot be read")?;
    let host =
        phasewall_hosts::named(&job.host).with_context(|| format!("no host is called {}", job.host))?;
    ensure_installed(host)?;
    if !more.is_empty() {
        job.untold = Some(job.untold.map_or_else(|| more.to_owned(), |untold| format!("{untold}\n\n{more}")));
    }
    Begun::lock(client, host, run, job)
}

impl Begun {
    fn lock(client: Client, host: &'static dyn Host, run: RunView, job: Job) -> anyhow::Result<Self> {
        let folder = client.folders().state.join("jobs");
        std::fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join(format!("{}.lock", run.id)))?;
        if lock.try_lock().is_err() {
            return Err(
                Refusal(format!("Another `phasewall run` is still working on run {}.", run.id)).into()
            );
        }
        Ok(Self { client, host, run, job, _lock: lock })
    }
}

fn ensure_installed(host: &dyn Host) -> anyhow::Result<()> {
    let program = host.program();
    if on_path(program).is_none() {
        bail!("the host's client, `{program}`, was not found on PATH: install it, or choose another --host");
    }
    Ok(())
}
