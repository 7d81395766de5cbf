//! Starts a run.

use std::collections::BTreeMap;
use std::path::Path;

use phasewall_protocol::{Binding, Caller, Failure, RunId, RunView, Start, StartOptions};
use phasewall_workflows::classes::{Classes, Pin};
use phasewall_workflows::definition::Guard;
use phasewall_workflows::machine::{Bundle, Progress};
use serde_json::json;

use super::errands::Verb;
use super::{Service, Shared};
use crate::aside::aside;
use crate::audit::{Entry, Kind};
use crate::disk::Disk;
use crate::git;
use crate::run::{self, Charter, Kept, Record, Run, RunState};
use crate::store::Durability;

/// What is worked out aside, before a run starts.
struct Groundwork {
    bundle: Bundle,
    progress: Progress,
    base: Option<String>,
    inline: Option<Record>,
}

pub async fn start(shared: &Shared, request: Start) -> Result<RunView, Failure> {
    shared.borrow().require_unconfined(&request.proof)?;
    let read = move || {
        let bundle = run::load_bundle(&request.sources)?;
        let progress = Progress::start(&bundle).map_err(run::refused)?;
        let keeps_tests = progress.position(&bundle, None).is_ok_and(|here| here.state.keeps_tests);
        let inline = keeps_tests.then(|| run::record(&[git::project_of(&request.caller.cwd)]));
        Ok((Groundwork { bundle, progress, base: git::head(&request.caller.cwd), inline }, request))
    };
    let (groundwork, request) = aside(read).await??;
    shared.borrow_mut().start(request, groundwork)
}

impl Service {
    fn start(
        &mut self,
        Start { caller, sources, options, environment, .. }: Start,
        Groundwork { bundle, progress, base, inline }: Groundwork,
    ) -> Result<RunView, Failure> {
        let caller = self.errands.identify(caller, Verb::Load, &bundle.root);
        let project = git::project_of(&caller.cwd);
        let binding = match options.binding {
            Binding::Conversation if caller.session.is_none() => Binding::Project,
            binding => binding,
        };
        let replaced = self.run_to_replace(&caller, &project, &options)?;
        refuse_unmet_needs(&bundle, &options)?;

        let settings = self.settings(options.checkout.as_ref().unwrap_or(&project))?;
        let mut chosen = settings.commands.clone();
        chosen.extend(options.test.map(|line| ("test".to_owned(), line)));
        let classes = Classes::detect(&project, &chosen, &Disk);
        let charter = Charter {
            checkout: options.checkout,
            binding,
            hardened: options.hardened,
            observed: options.observed,
            pins: pin_checks(&bundle, &classes, &project)?,
            environment: run::without_secrets(&environment),
            started_at: jiff::Timestamp::now(),
            base,
            sources,
            classes,
            project,
        };
        let kept = inline.map(|record| Kept { revision: 0, record });
        let state = RunState { kept, ..RunState::new(progress, &charter) };
        let mut run = Run::new(0, charter, state, bundle);
        run.environment = Some(environment);
        run.admit(&caller);
        run.state.driver.clone_from(&caller.session);
        // The conversations of a replaced run are not set free, wherever they have gone.
        if let Some(old) = replaced.and_then(|id| self.runs.get(&id)).filter(|_| binding == Binding::Project)
        {
            run.state
                .conversations
                .extend(old.state.conversations.keys().map(|id| (id.clone(), Default::default())));
        }

        let stored = self.store.write(Durability::Synced, |batch| {
            run.id = batch.add_run(None, &run.charter)?;
            batch.save_run(&run)?;
            let Charter { project, hardened, observed, .. } = &run.charter;
            let checks: Vec<_> = run.charter.pins.values().map(|pin| &pin.line).collect();
            let detail =
                json!({ "project": project, "hardened": hardened, "observed": observed, "checks": checks });
            batch.log(&Entry::new(Kind::Start, &caller, run.place_of(&caller), detail))
        });
        stored.map_err(|error| error.explained(&self.folders))?;
        let view = run.view(&caller)?;
        self.runs.insert(run.id, run);
        self.recall_grants(view.id);
        if let Some(id) = replaced {
            self.stop(id, &caller, &format!("replaced by run {}", view.id))?;
        }
        Ok(view)
    }

    /// The run that the new one takes the place of. A run around the project, or beside a pinned one, stays.
    fn run_to_replace(
        &mut self,
        caller: &Caller,
        project: &Path,
        options: &StartOptions,
    ) -> Result<Option<RunId>, Failure> {
        let Some(id) = self.run_holding(caller) else { return Ok(None) };
        let run = self.run(id)?;
        if !options.replace {
            return Err(Failure::Refused(format!(
                "A run of '{}' is in progress here, and only a person may replace it, with `phasewall start` in a terminal.",
                run.view(caller)?.workflow
            )));
        }
        let displaces = run.charter.project == project || caller.session.is_some();
        Ok((displaces && options.binding != Binding::Pinned).then_some(id))
    }
}

fn refuse_unmet_needs(bundle: &Bundle, options: &StartOptions) -> Result<(), Failure> {
    if options.hardened {
        phasewall_sandbox::probe()
            .map_err(|error| Failure::Refused(format!("No run was started: {error}.")))?;
    }
    for (name, workflow) in &bundle.workflows {
        let meta = &workflow.meta;
        let needs_a_worktree = meta.workspace.as_ref().is_some_and(|workspace| workspace.required)
            || meta.preview.as_ref().is_some_and(|preview| preview.required)
            || meta.promotion.as_ref().is_some_and(|promotion| promotion.required);
        if needs_a_worktree && options.checkout.is_none() {
            return Err(Failure::Refused(format!(
                "'{name}' requires a worktree of its own. Run it with `phasewall run --worktree`."
            )));
        }
    }
    Ok(())
}

fn pin_checks(bundle: &Bundle, classes: &Classes, project: &Path) -> Result<BTreeMap<String, Pin>, Failure> {
    let mut pins = BTreeMap::new();
    for (name, guard) in bundle.workflows.values().flat_map(|workflow| &workflow.guards) {
        let Guard::Run { run, .. } = guard else { continue };
        let line = match run.strip_prefix('@') {
            None => run.as_str(),
            Some(class) => classes.line(class).ok_or_else(|| {
                let flag = if class == "test" { "Pass `--test CMD`, or set" } else { "Set" };
                Failure::Refused(format!(
                    "The guard '{name}' runs {run}, and no {class} command was found in {}. \
                     {flag} `commands.{class}` in .phasewall/config.yaml.",
                    project.display()
                ))
            })?,
        };
        pins.insert(run.clone(), Pin::new(line, project, &Disk));
    }
    Ok(pins)
}
