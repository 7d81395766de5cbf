//! The tools that list, show, load and create workflows.

use std::collections::BTreeMap;

use anyhow::Context;
use phasewall_daemon::library::{self, Asker, LibraryError};
use phasewall_daemon::trust;
use phasewall_parsers::quote;
use phasewall_protocol::{self as daemon, Binding, Order, RunStatus, RunView, Source, StartOptions};
use phasewall_workflows::definition::{self, Severity};
use phasewall_workflows::yaml;
use serde_json::{Value, json};

use super::question::{Consent, Outcome};
use super::session::Session;
use super::views;
use crate::here::environment;

impl Session {
    pub fn list(&self) -> anyhow::Result<Value> {
        let listing = self.library().listing();
        let names: Vec<_> = listing.iter().map(|listed| &listed.name).collect();
        let ids = listing.iter().filter_map(|listed| Some((listed.id.as_ref()?, &listed.name)));
        let aliases: BTreeMap<_, _> = ids.filter(|(id, _)| !names.contains(id)).collect();
        let active = self.run()?.map(|run| run.workflow);
        Ok(json!({ "workflows": names, "workflow_aliases": aliases, "active": active, "details": listing }))
    }

    pub fn definition(&self, name: &str) -> anyhow::Result<Value> {
        let library = self.library();
        let (_, workflow) = library.required(name, None)?.load()?;
        Ok(json!({ "name": name, "definition": workflow.document }))
    }

    pub fn take_branch(&self, branch: String) -> anyhow::Result<Value> {
        let run = self.client.ask(daemon::TakeBranch { caller: self.caller.clone(), branch })?;
        self.loaded(&run, false)
    }

    pub fn load(self, name: String, resume: bool, run_id: &Value) -> anyhow::Result<Outcome> {
        let current = self.run()?;
        let meant = run_id
            .as_str()
            .map(String::from)
            .or_else(|| Some(run_id.as_i64()?.to_string()))
            .filter(|_| resume);
        if let Some(id) = meant.filter(|id| current.as_ref().is_none_or(|run| run.id.to_string() != *id)) {
            anyhow::bail!("Run {id} is not the run here, so it cannot be resumed.");
        }
        match current {
            Some(run) if resume && !run.status.is_final() && self.is_run_of(&run, &name) => {
                let resumed = if run.status == RunStatus::Paused {
                    self.control(&run, Order::Resume)?.run
                } else {
                    Some(run)
                };
                Ok(Outcome::Done(self.loaded(&resumed.context("The run has ended.")?, true)?))
            }
            current => self.find_and_start(name, current),
        }
    }

    fn is_run_of(&self, run: &RunView, name: &str) -> bool {
        let root = run.parents.first().unwrap_or(&run.workflow);
        let id = || definition::id_of(&self.library().named(name)?.text().ok()?);
        root == name || id().is_some_and(|id| id == *root)
    }

    fn find_and_start(self, name: String, current: Option<RunView>) -> anyhow::Result<Outcome> {
        let sources = match library::find(self.client.folders(), &self.project, &name, Asker::Agent) {
            Err(LibraryError::Untrusted { path, text, powers }) => {
                let wish = format!(
                    "load '{name}', and {} is not trusted. It:\n  {}",
                    path.display(),
                    powers.join("\n  ")
                );
                return Ok(Outcome::with_consent(&wish, library::trust_command(&path), move || {
                    trust::grant(self.client.folders(), &path, &text)?;
                    self.find_and_start(name, current)
                }));
            }
            found => found?,
        };
        let Some(run) = current else { return self.start(sources, None) };
        let wish = format!(
            "replace the run of '{}', which is in '{}', with one of '{name}'.",
            run.workflow, run.phase
        );
        let command = format!("phasewall start {}", quote(&name));
        Ok(Outcome::with_consent(&wish, command, move || self.start(sources, Some(&run))))
    }

    fn start(&self, sources: Vec<Source>, replaced: Option<&RunView>) -> anyhow::Result<Outcome> {
        let options = StartOptions {
            binding: Binding::Conversation,
            replace: replaced.is_some(),
            hardened: replaced.is_some_and(|run| run.hardened),
            ..StartOptions::default()
        };
        let (caller, proof) = (self.caller.clone(), self.client.proof()?);
        let run =
            self.client.ask(daemon::Start { caller, proof, sources, options, environment: environment() })?;
        Ok(Outcome::Done(self.loaded(&run, false)?))
    }

    fn loaded(&self, run: &RunView, resumed: bool) -> anyhow::Result<Value> {
        let workflow = self.workflow(run)?;
        Ok(json!({
            "loaded": run.workflow,
            "initial_state": run.phase,
            "states": workflow.states.keys().collect::<Vec<_>>(),
            "run_id": run.id.to_string(),
            "resumed": resumed,
            "capture_output": workflow.meta.capture_output,
            "checks": run.checks,
            "state_snapshot": views::state(run, &workflow),
            "briefing": views::briefing(run),
        }))
    }

    pub fn create(self, name: String, definition: &Value, overwrite: bool) -> anyhow::Result<Outcome> {
        let text = definition.as_str().map_or_else(|| format!("{definition:#}\n"), String::from);
        let library = self.library();
        let diagnostics =
            definition::validate(&text, &mut |invoked| invoked == name || library.named(invoked).is_some())
                .diagnostics;
        let shown: String = diagnostics
            .iter()
            .map(|found| format!("\n{}", found.render(&name, &yaml::normalize(&text))))
            .collect();
        anyhow::ensure!(
            diagnostics.iter().all(|found| found.code.severity() == Severity::Warning),
            "The workflow is not valid, and was not stored.{shown}"
        );
        let entry = library.create(&name, &text, overwrite)?;
        let stored = format!("Stored the workflow '{name}' in {}.", entry.label());
        let told = move |how: &str| Ok(Outcome::Done(json!(format!("{stored} {how}{shown}"))));
        let (path, powers) = match library.vet(&entry, &text, &definition::load(&name, &text)?) {
            Err(LibraryError::Untrusted { path, powers, .. }) => (path, powers),
            vetted => {
                return vetted.map_err(Into::into).and_then(|()| told("Start it with `load_workflow`."));
            }
        };
        let command = library::trust_command(&path);
        let message = format!(
            "The agent wrote the workflow '{name}', and asks you to trust it. It:\n  {}",
            powers.join("\n  ")
        );
        Ok(Outcome::ask(&message, &command.clone(), move |consent| {
            if consent != Consent::Given {
                return told(&format!("It cannot be loaded until a person trusts it: {command}"));
            }
            trust::grant(self.client.folders(), &path, &text)?;
            told("The person trusts it. Start it with `load_workflow`.")
        }))
    }
}
