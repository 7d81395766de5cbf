//! Holds a phase with `!@tests` to the inline tests that it began with.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use phasewall_protocol::Caller;
use phasewall_workflows::machine::{Bundle, Position};
use serde::{Deserialize, Serialize};

use super::Run;
use super::inline::InlineTests;

/// What a refusal and its waiver go by, in place of a guard's name.
pub const KEPT_TESTS: &str = "!@tests";
const LISTED_CHANGES: usize = 10;

/// The inline tests of each worktree of a run.
pub type Record = Arc<BTreeMap<PathBuf, InlineTests>>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    /// The run's revision when the record was made.
    pub revision: u64,
    /// It can be large, so it is stored apart from the state that calls rewrite.
    #[serde(skip)]
    pub record: Record,
}

pub fn record(projects: &[PathBuf]) -> Record {
    let present = projects.iter().filter(|project| project.is_dir());
    Arc::new(present.map(|project| (project.clone(), InlineTests::of(project))).collect())
}

pub fn keeps_tests(bundle: &Bundle) -> bool {
    bundle.workflows.values().flat_map(|workflow| workflow.states.values()).any(|state| state.keeps_tests)
}

impl Run {
    /// Records the inline tests if an open phase keeps them and there is no record yet.
    pub fn keep_tests(&mut self) {
        let keeps = |here: &Position| {
            let left = here.interrupted.and_then(|name| here.workflow.states.get(name));
            here.state.keeps_tests || left.is_some_and(|state| state.keeps_tests)
        };
        if !self.state.progress.positions(&self.bundle).unwrap_or_default().iter().any(keeps) {
            self.state.kept = None;
        } else if self.state.kept.is_none() {
            self.state.kept = Some(Kept { revision: self.state.revision, record: self.inline_tests() });
        }
    }

    /// Why the event may not leave this phase. A gate stays open, since that is how to ask for a change.
    pub fn broken_tests(&self, caller: &Caller, here: &Position, event: &str) -> Option<String> {
        let mut choices = here.state.choices().filter(|(name, _)| *name == event).peekable();
        let is_gate = choices.peek().is_some() && choices.all(|(_, choice)| choice.approval.is_some());
        let binds = here.state.keeps_tests && !is_gate && !self.charter.observed;
        let kept = self.state.kept.as_ref().filter(|_| binds)?;
        let mut changes = Vec::new();
        for (project, now) in self.inline_tests().iter() {
            // A worktree that was entered since must have the project's tests, if the checks are to run in it.
            let stand_in =
                kept.record.get(&self.charter.project).filter(|_| project == self.project_for(caller));
            changes
                .extend(kept.record.get(project).or(stand_in).into_iter().flat_map(|then| then.changes(now)));
        }
        if changes.len() > LISTED_CHANGES {
            let more = changes.split_off(LISTED_CHANGES).len();
            changes.push(format!("and {more} more"));
        }
        (!changes.is_empty()).then(|| {
            format!(
                "{event} needs the tests inside source files to be as they were when '{}' began:\n  {}\n\
                 Put them back, and send {event} again.",
                here.name,
                changes.join("\n  ")
            )
        })
    }

    fn inline_tests(&self) -> Record {
        self.just_found.inline.clone().unwrap_or_else(|| record(&self.state.projects))
    }
}
