//! Looks through a project aside, ahead of the step that needs to know what is there.

use std::path::PathBuf;

use phasewall_protocol::{Caller, Failure, RunId, RunStatus};
use phasewall_workflows::verdict::Footprint;

use super::{Service, Shared};
use crate::aside::aside;
use crate::run::{self, Found, Listing, Watch};

/// The watched files that have changed.
pub async fn changed_files(shared: &Shared, id: RunId, call_is_done: bool) -> Result<Vec<PathBuf>, Failure> {
    let (watch, bundle, source) = {
        let mut service = shared.borrow_mut();
        let run = service.run_mut(id)?;
        let Some(watch) = run.state.watch.as_ref().filter(|_| run.status() == RunStatus::Active) else {
            return Ok(Vec::new());
        };
        let Ok(here) = run.state.progress.position(&run.bundle, watch.branch.as_deref()) else {
            run.state.watch = None;
            return Ok(Vec::new());
        };
        if !watch.is_complete() {
            return Ok(watch.changed(here.workflow, call_is_done));
        }
        (watch.clone(), run.bundle.clone(), here.source.to_owned())
    };
    aside(move || {
        bundle.workflows.get(&source).map(|own| watch.changed(own, call_is_done)).unwrap_or_default()
    })
    .await
}

/// The files that an interrupt matches, if this call is the first that could change any of them.
pub async fn listing(
    shared: &Shared,
    id: RunId,
    caller: &Caller,
    footprint: &Footprint,
) -> Result<Option<Listing>, Failure> {
    let (bundle, source, project) = {
        let service = shared.borrow();
        let Some(run) = service.runs.get(&id) else { return Ok(None) };
        let here = run.position(caller)?;
        let is_watched = !here.workflow.interrupts.is_empty() && here.interrupted.is_none();
        if !is_watched || !Watch::needs_listing(run.state.watch.as_ref(), footprint) {
            return Ok(None);
        }
        (run.bundle.clone(), here.source.to_owned(), run.project_for(caller).clone())
    };
    aside(move || bundle.workflows.get(&source).map(|workflow| Listing::of(workflow, &project))).await
}

/// The tests that the run has changed, if a step could end it, and the inline tests, if a phase keeps them.
pub async fn tests(shared: &Shared, id: RunId, event: Option<&str>) -> Result<Found, Failure> {
    let (run, could_end, keeps_tests) = {
        let service = shared.borrow();
        let run = service.run(id)?;
        let could_end = run.state.progress.positions(&run.bundle).unwrap_or_default().iter().any(|here| {
            let is_final =
                |target: &str| here.workflow.states.get(target).is_some_and(|state| state.is_final);
            let mut choices =
                here.state.choices().filter(|(name, _)| event.is_none_or(|event| event == *name));
            let is_nested = here.branch.is_some() || !here.parents.is_empty();
            is_nested || choices.any(|(_, choice)| choice.destination.targets().into_iter().any(is_final))
        });
        let keeps_tests = run::keeps_tests(&run.bundle);
        if !could_end && !keeps_tests {
            return Ok(Found::default());
        }
        (run.clone(), could_end, keeps_tests)
    };
    aside(move || Found {
        changed_tests: could_end.then(|| run.changed_tests()),
        inline: keeps_tests.then(|| run::record(&run.state.projects)),
    })
    .await
}

impl Service {
    /// Takes a step with what [`tests`] has just found.
    pub(super) fn knowing_tests<T>(
        &mut self,
        id: Option<RunId>,
        tests: Found,
        step: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let know = |service: &mut Self, tests| {
            if let Some(run) = id.and_then(|id| service.runs.get_mut(&id)) {
                run.just_found = tests;
            }
        };
        know(self, tests);
        let result = step(self);
        know(self, Found::default());
        result
    }
}
