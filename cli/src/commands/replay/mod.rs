//! `phasewall replay`

mod bench;
mod past;
mod tally;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use phasewall_daemon::disk::Disk;
use phasewall_daemon::library::Asker;
use phasewall_daemon::{git, load_bundle, places, settings};
use phasewall_protocol::{Folders, RunId};
use phasewall_workflows::classes::Classes;

use crate::here;
use crate::history::History;
use crate::terminal::{say, say_json};
use bench::{Bench, Setting};
use past::Past;

#[derive(clap::Args)]
pub struct Replay {
    /// A run's id, or a Claude Code or Codex transcript [default: this project's last run]
    #[arg(value_name = "RUN|TRANSCRIPT")]
    source: Option<PathBuf>,
    /// The run's id
    #[arg(long, value_name = "ID", conflicts_with = "source")]
    run: Option<RunId>,
    /// Judge by this workflow [default: the run's own, or none for a transcript]
    #[arg(long, value_name = "NAME|FILE")]
    workflow: Option<String>,
    /// Judge every call in this one phase
    #[arg(long)]
    phase: Option<String>,
    /// Use this file in place of your own config.yaml
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Judge as in a hardened run
    #[arg(long)]
    hardened: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Replay {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (folders, history) = (Folders::from_env()?, History::open()?);
        let named_run = self.source.as_deref().filter(|path| !path.exists()).and_then(Path::to_str);
        let id = self.run.or_else(|| named_run?.parse().ok());
        let past = match self.source.as_deref().filter(|_| id.is_none()) {
            Some(path) => Past::Transcript(path.to_owned()),
            None => Past::Run(Box::new(history.run(id)?)),
        };
        let run = past.run();
        let projects = run.map_or_else(
            || past.origin().map(|cwd| vec![git::project_of(&cwd)]),
            |run| Ok(run.projects.clone()),
        )?;
        let project = projects.first().context("the run has no project")?;

        let settings = match &self.settings {
            Some(file) => settings::load_instead(file, &folders, project)?.into(),
            None => settings::load(&folders, Some(project))?,
        };
        let bundle = match &self.workflow {
            Some(name) => Some(load_bundle(&here::sources(name, Asker::Reader)?)?),
            None => run.map(|run| run.bundle.clone()),
        };
        let workflow = bundle.as_ref().and_then(|bundle| bundle.workflows.get(&bundle.root));
        if let Some(phase) =
            self.phase.as_ref().filter(|phase| !workflow.is_some_and(|w| w.states.contains_key(*phase)))
        {
            bail!("there is no phase '{phase}'; name a workflow that has it with --workflow");
        }
        let detected = || Classes::detect(project, &settings.commands, &Disk);
        let classes =
            run.filter(|_| self.settings.is_none()).map_or_else(detected, |run| run.classes.clone());
        let setting = Setting {
            bundle: bundle.as_ref(),
            projects: &projects,
            classes: &classes,
            settings: &settings,
            places: &places::find(&folders, phasewall_hosts::protected_paths(&folders.home), 0),
            hardened: self.hardened || run.is_some_and(|run| run.view.hardened),
        };
        let (mut bench, mut tally) = (Bench::new(setting, self.phase.as_deref()), tally::Tally::default());
        past.each(&history, |call| match call {
            Some(call) => tally.add(&call, bench.judge(&call)),
            None => tally.unreadable += 1,
        })?;

        let workflow = workflow.map(|workflow| workflow.id.as_str());
        if self.json {
            say_json(&tally.to_json(workflow))?;
        } else {
            say(tally.to_text(workflow, run.is_some()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
