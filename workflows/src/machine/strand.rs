//! One line of work through a workflow. A fork or an `invoke` nests further strands inside it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Bundle, Move, Position, Refusal, merged};
use crate::definition::{Context, Destination, Join, RETURN, Workflow};

pub const MAX_DEPTH: usize = 16;

/// A final state with one of these words in its name is a failure.
const FAILURE_WORDS: [&str; 14] = [
    "abandoned",
    "abort",
    "aborted",
    "blocked",
    "canceled",
    "cancelled",
    "error",
    "errored",
    "escalated",
    "fail",
    "failed",
    "failure",
    "rejected",
    "triage",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Completed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Strand {
    workflow: String,
    state: String,
    pub context: Context,
    visit: u64,
    interrupted: Option<String>,
    /// For a branch, the one state in which it counts as done.
    terminal: Option<String>,
    ending: Option<Ending>,
    waits: Option<Wait>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Wait {
    on: Children,
    on_complete: String,
    on_fail: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Children {
    Fork { branches: BTreeMap<String, Strand>, join: Join },
    Invoke(Box<Strand>),
}

/// A change to the strand that an event is for, given its depth and the count of visits.
pub type Act<'a> = dyn FnMut(&mut Strand, usize, &mut u64) -> Result<Move, Refusal> + 'a;

pub fn is_failure(workflow: &Workflow, state: &str) -> bool {
    let mut words = state.split(|c: char| !c.is_alphanumeric());
    workflow.meta.failure_states.iter().any(|name| name == state)
        || words.any(|word| FAILURE_WORDS.iter().any(|failure| word.eq_ignore_ascii_case(failure)))
}

impl Strand {
    pub fn begin(
        bundle: &Bundle,
        workflow: &str,
        state: &str,
        context: Context,
        visits: &mut u64,
    ) -> Result<Self, Refusal> {
        let mut strand = Self::unstarted(workflow, context, None);
        strand.enter(bundle, state, visits)?;
        Ok(strand)
    }

    fn unstarted(workflow: &str, context: Context, terminal: Option<String>) -> Self {
        let workflow = workflow.to_owned();
        Self {
            workflow,
            state: String::new(),
            context,
            visit: 0,
            interrupted: None,
            terminal,
            ending: None,
            waits: None,
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    pub fn collect_positions<'a>(
        &'a self,
        bundle: &'a Bundle,
        branch: Option<&str>,
        parents: &[&'a str],
        found: &mut Vec<Position<'a>>,
    ) -> Result<(), Refusal> {
        let workflow = bundle.workflow(&self.workflow)?;
        match self.waits.as_ref().map(|wait| &wait.on) {
            Some(Children::Invoke(child)) => {
                child.collect_positions(
                    bundle,
                    branch,
                    &[parents, &[workflow.id.as_str()]].concat(),
                    found,
                )?;
            }
            Some(Children::Fork { branches, .. }) => {
                for (name, strand) in branches.iter().filter(|(_, strand)| strand.ending.is_none()) {
                    let name = branch.map_or_else(|| name.clone(), |outer| format!("{outer}/{name}"));
                    strand.collect_positions(bundle, Some(&name), parents, found)?;
                }
            }
            None => found.push(Position {
                source: &self.workflow,
                workflow,
                name: &self.state,
                state: bundle.state(&self.workflow, &self.state)?,
                context: &self.context,
                visit: self.visit,
                interrupted: self.interrupted.as_deref(),
                branch: branch.map(str::to_owned),
                parents: parents.to_vec(),
            }),
        }
        Ok(())
    }

    pub fn enter(&mut self, bundle: &Bundle, target: &str, visits: &mut u64) -> Result<(), Refusal> {
        let target = if target == RETURN {
            self.interrupted.clone().ok_or(Refusal::NothingToReturnTo)?
        } else {
            target.to_owned()
        };
        let is_final = bundle.state(&self.workflow, &target)?.is_final;
        self.ending = match &self.terminal {
            Some(terminal) if *terminal == target => Some(Ending::Completed),
            _ if !is_final => None,
            None if !is_failure(bundle.workflow(&self.workflow)?, &target) => Some(Ending::Completed),
            _ => Some(Ending::Failed),
        };
        self.interrupted.take_if(|left| is_final || *left == target);
        *visits += 1;
        (self.state, self.visit, self.waits) = (target, *visits, None);
        Ok(())
    }

    pub fn interrupt(&mut self, bundle: &Bundle, target: &str, visits: &mut u64) -> Result<(), Refusal> {
        self.interrupted = Some(self.state.clone());
        self.enter(bundle, target, visits)
    }

    pub fn follow(
        &mut self,
        bundle: &Bundle,
        to: &Destination,
        depth: usize,
        visits: &mut u64,
    ) -> Result<Move, Refusal> {
        let (on, on_complete, on_fail, taken) = match to {
            Destination::State(target) => return self.enter(bundle, target, visits).map(|()| Move::Entered),
            _ if depth >= MAX_DEPTH => return Err(Refusal::TooDeep),
            Destination::Fork { branches: plans, join, on_complete, on_fail } => {
                let mut branches = BTreeMap::new();
                for (name, plan) in plans {
                    let mut strand =
                        Self::unstarted(&self.workflow, Context::new(), Some(plan.terminal.clone()));
                    strand.enter(bundle, &plan.initial, visits)?;
                    branches.insert(name.clone(), strand);
                }
                (Children::Fork { branches, join: *join }, on_complete, on_fail, Move::Forked)
            }
            Destination::Invoke { workflow: name, input, on_complete, on_fail } => {
                let workflow = bundle.workflow(name)?;
                let child =
                    Self::begin(bundle, name, &workflow.initial, merged(&workflow.context, input), visits)?;
                (Children::Invoke(Box::new(child)), on_complete, on_fail, Move::Invoked)
            }
        };
        self.waits = Some(Wait { on, on_complete: on_complete.clone(), on_fail: on_fail.clone() });
        Ok(self.go_on_if_ready(bundle, visits)?.unwrap_or(taken))
    }

    /// Applies `act` to the open strand with this visit, then lets each strand that waited for it go on.
    pub fn act_on(
        &mut self,
        bundle: &Bundle,
        visit: u64,
        depth: usize,
        visits: &mut u64,
        act: &mut Act,
    ) -> Result<Option<Move>, Refusal> {
        let mut taken = None;
        match self.waits.as_mut().map(|wait| &mut wait.on) {
            None => return (self.visit == visit).then(|| act(self, depth, visits)).transpose(),
            Some(Children::Invoke(child)) => taken = child.act_on(bundle, visit, depth + 1, visits, act)?,
            Some(Children::Fork { branches, .. }) => {
                for (name, branch) in branches {
                    if let Some(step) = branch.act_on(bundle, visit, depth + 1, visits, act)? {
                        taken = Some(if branch.ending.is_some() {
                            Move::BranchFinished(name.clone())
                        } else {
                            step
                        });
                        break;
                    }
                }
            }
        }
        Ok(self.go_on_if_ready(bundle, visits)?.or(taken))
    }

    pub fn force(
        &mut self,
        bundle: &Bundle,
        phase: &str,
        data: &Context,
        visits: &mut u64,
    ) -> Result<Move, Refusal> {
        if let Some(Wait { on: Children::Invoke(child), .. }) = &mut self.waits
            && child.force(bundle, phase, data, visits).is_ok()
        {
            return Ok(self.go_on_if_ready(bundle, visits)?.unwrap_or(Move::Entered));
        }
        bundle.state(&self.workflow, phase)?;
        (self.context, self.interrupted) = (merged(&self.context, data), None);
        self.enter(bundle, phase, visits).map(|()| Move::Entered)
    }

    fn go_on_if_ready(&mut self, bundle: &Bundle, visits: &mut u64) -> Result<Option<Move>, Refusal> {
        let Some(ending) = self.waits.as_ref().and_then(|wait| wait.on.ending()) else { return Ok(None) };
        let Some(Wait { on, on_complete, on_fail }) = self.waits.take() else { return Ok(None) };
        let taken = match on {
            Children::Fork { .. } => Move::Joined,
            Children::Invoke(child) => {
                self.context.extend(child.context);
                Move::Returned
            }
        };
        match (ending, on_fail) {
            (Ending::Completed, _) => self.enter(bundle, &on_complete, visits)?,
            (Ending::Failed, Some(on_fail)) => self.enter(bundle, &on_fail, visits)?,
            (Ending::Failed, None) => self.ending = Some(Ending::Failed),
        }
        Ok(Some(taken))
    }
}

impl Children {
    fn ending(&self) -> Option<Ending> {
        let (branches, decisive, otherwise) = match self {
            Self::Invoke(child) => return child.ending,
            Self::Fork { branches, join: Join::All } => (branches, Ending::Failed, Ending::Completed),
            Self::Fork { branches, join: Join::Any } => (branches, Ending::Completed, Ending::Failed),
        };
        if branches.values().any(|branch| branch.ending == Some(decisive)) {
            Some(decisive)
        } else {
            branches.values().all(|branch| branch.ending.is_some()).then_some(otherwise)
        }
    }
}
