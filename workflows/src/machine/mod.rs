//! The state machine: where a run stands, and what an event does to it.

mod guards;
mod shortcuts;
mod strand;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use guards::describe_guard;
pub use shortcuts::{is_plain, skips_a_gate};
pub use strand::Ending;
use strand::Strand;

use crate::definition::{Choice, Context, Destination, Guard, State, Workflow};

/// Statewright keeps its own bookkeeping under these keys, so its agents may not set them either.
const RESERVED_KEYS: [&str; 2] = ["_fork", "_interrupt_return"];

/// A run's workflow and those that it invokes, by the names that they were found under.
#[derive(Debug, Clone)]
pub struct Bundle {
    pub root: String,
    pub workflows: BTreeMap<String, Workflow>,
}

impl Bundle {
    fn workflow(&self, name: &str) -> Result<&Workflow, Refusal> {
        self.workflows.get(name).ok_or_else(|| Refusal::NoSuchWorkflow(name.to_owned()))
    }

    fn state(&self, workflow: &str, name: &str) -> Result<&State, Refusal> {
        let states = &self.workflow(workflow)?.states;
        states.get(name).ok_or_else(|| Refusal::NoSuchPhase {
            phase: name.to_owned(),
            known: states.keys().cloned().collect(),
        })
    }
}

/// Everything about a run's place that changes. A refused event leaves it as it was.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    root: Strand,
    gate: Option<Gate>,
    /// How many times any state has been entered.
    visits: u64,
    transitions: u64,
}

/// A transition whose guards held, and which waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub event: String,
    pub target: String,
    pub message: Option<String>,
    pub branch: Option<String>,
    choice: usize,
    context: Context,
}

/// The phase that an agent is in. During a fork there is one for each open branch.
#[derive(Debug, Clone)]
pub struct Position<'a> {
    /// The workflow's name in the [`Bundle`].
    pub source: &'a str,
    pub workflow: &'a Workflow,
    pub name: &'a str,
    pub state: &'a State,
    pub context: &'a Context,
    /// Tells this stay in the state from every other. Counters belong to it.
    pub visit: u64,
    pub interrupted: Option<&'a str>,
    /// Branches of nested forks are joined with `/`.
    pub branch: Option<String>,
    /// The ids of the workflows that wait for this one, outermost first.
    pub parents: Vec<&'a str>,
}

/// What kind of step a run took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Move {
    Entered,
    Interrupted,
    Forked,
    /// Holds the branch's name. Other branches are still open.
    BranchFinished(String),
    Joined,
    Invoked,
    /// An invoked workflow ended, and its parent went on.
    Returned,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Moved(Move),
    Gated,
    /// Nothing changed: this `run` guard must be checked, and the event sent again.
    NeedsCheck(String),
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("'{phase}' has no event {event}. Its events are: {}.", or_none(known))]
    NoSuchEvent { phase: String, event: String, known: Vec<String> },
    /// `guards` names the first guard that failed in each choice.
    #[error("{event} needs {}.", needs.join(", or "))]
    GuardFailed { event: String, guards: Vec<String>, needs: Vec<String> },
    #[error("{0} waits for a person's approval, and nothing moves until it is answered.")]
    Waiting(String),
    #[error("The run has ended in '{0}'.")]
    Ended(String),
    #[error("{event} would reach '{target}' without passing the gate or guard before it.")]
    SkipsGate { event: String, target: String },
    #[error(
        "There is no open branch '{branch}'. A branch finishes by itself when it reaches its terminal state. Open branches: {}.",
        or_none(open)
    )]
    NoSuchBranch { branch: String, open: Vec<String> },
    #[error("Branch '{branch}' is in '{phase}'. It finishes by itself when it reaches its terminal state.")]
    BranchUnfinished { branch: String, phase: String },
    #[error("There is no interrupt '{0}' that can fire here. Interrupts do not nest.")]
    NoSuchInterrupt(String),
    #[error("$return leads nowhere, because no interrupt is being handled.")]
    NothingToReturnTo,
    #[error("There is no phase '{phase}'. The phases are: {}.", or_none(known))]
    NoSuchPhase { phase: String, known: Vec<String> },
    #[error("The workflow '{0}' was not found when this run started.")]
    NoSuchWorkflow(String),
    #[error("Forks and invoked workflows nest deeper than the limit of {}.", strand::MAX_DEPTH)]
    TooDeep,
    #[error("Nothing waits for approval.")]
    NoGate,
}

fn or_none(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

impl Progress {
    pub fn start(bundle: &Bundle) -> Result<Self, Refusal> {
        let workflow = bundle.workflow(&bundle.root)?;
        let mut visits = 0;
        let root =
            Strand::begin(bundle, &bundle.root, &workflow.initial, workflow.context.clone(), &mut visits)?;
        Ok(Self { root, gate: None, visits, transitions: 0 })
    }

    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_ref()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.root.ending()
    }

    pub fn transitions(&self) -> u64 {
        self.transitions
    }

    /// Every open phase, with branches in name order.
    pub fn positions<'a>(&'a self, bundle: &'a Bundle) -> Result<Vec<Position<'a>>, Refusal> {
        let mut found = Vec::new();
        self.root.collect_positions(bundle, None, &[], &mut found)?;
        Ok(found)
    }

    /// The phase of `branch`, or with `None` of the first branch that is still open.
    pub fn position<'a>(&'a self, bundle: &'a Bundle, branch: Option<&str>) -> Result<Position<'a>, Refusal> {
        let positions = self.positions(bundle)?;
        let on_branch = |position: &&Position| {
            branch.is_none_or(|wanted| {
                position.branch.as_ref().is_some_and(|name| Path::new(name).starts_with(wanted))
            })
        };
        positions.iter().find(on_branch).cloned().ok_or_else(|| Refusal::NoSuchBranch {
            branch: branch.unwrap_or_default().to_owned(),
            open: positions.iter().filter_map(|position| position.branch.clone()).collect(),
        })
    }

    /// Applies an agent's event. `checked` gives the result of a `run` guard, if the daemon has one.
    pub fn fire(
        &mut self,
        bundle: &Bundle,
        branch: Option<&str>,
        event: &str,
        data: &Context,
        checked: &dyn Fn(&str) -> Option<bool>,
    ) -> Result<Step, Refusal> {
        self.ensure_open(bundle)?;
        let here = self.position(bundle, branch)?;
        let (visit, context) = (here.visit, merged(here.context, data));
        let Some((_, choices)) = here.state.on.iter().find(|(name, _)| name == event) else {
            let (target, kind) = self.unlisted_event(bundle, &here, event)?;
            return self.jump(bundle, visit, target, context, kind).map(Step::Moved);
        };

        let mut failed = Vec::new();
        for (index, choice) in choices.iter().enumerate() {
            match guards::weigh(here.workflow, choice, &context, checked) {
                guards::Weighed::Fails(guard) => failed.push(guard),
                guards::Weighed::NeedsCheck(guard) => return Ok(Step::NeedsCheck(guard.to_owned())),
                guards::Weighed::Holds => {
                    let Some(approval) = &choice.approval else {
                        let destination = choice.destination.clone();
                        return self.follow(bundle, visit, &destination, context).map(Step::Moved);
                    };
                    self.gate = Some(Gate {
                        event: event.to_owned(),
                        target: describe_destination(choice, &here),
                        message: approval.message.clone(),
                        branch: here.branch.clone(),
                        choice: index,
                        context,
                    });
                    return Ok(Step::Gated);
                }
            }
        }
        Err(Refusal::GuardFailed {
            event: event.to_owned(),
            needs: failed
                .iter()
                .map(|name| guards::describe_failure(here.workflow, name, &context))
                .collect(),
            guards: failed.into_iter().map(str::to_owned).collect(),
        })
    }

    /// Takes the transition that waits at the gate.
    pub fn approve(&mut self, bundle: &Bundle) -> Result<Move, Refusal> {
        let gate = self.gate.clone().ok_or(Refusal::NoGate)?;
        let here = self.position(bundle, gate.branch.as_deref())?;
        let choices = here.state.on.iter().find(|(event, _)| *event == gate.event);
        let choice = choices.and_then(|(_, choices)| choices.get(gate.choice)).ok_or(Refusal::NoGate)?;
        let (visit, destination) = (here.visit, choice.destination.clone());
        self.follow(bundle, visit, &destination, gate.context)
    }

    pub fn reject(&mut self) -> Result<Gate, Refusal> {
        self.gate.take().ok_or(Refusal::NoGate)
    }

    /// Fires the first interrupt, by name, that one of these project-relative paths matches.
    pub fn interrupt(&mut self, bundle: &Bundle, branch: Option<&str>, changed: &[&Path]) -> Option<String> {
        self.ensure_open(bundle).ok()?;
        let here = self.position(bundle, branch).ok().filter(|here| here.interrupted.is_none())?;
        let (name, interrupt) = here.workflow.interrupts.iter().find(|(_, interrupt)| {
            interrupt.target != here.name && changed.iter().copied().any(interrupt.matcher())
        })?;
        let (name, target, context) = (name.clone(), interrupt.target.clone(), here.context.clone());
        self.jump(bundle, here.visit, target, context, Move::Interrupted).ok().map(|_| name)
    }

    /// A person's move to any phase of the innermost workflow that has one by that name.
    pub fn force(&mut self, bundle: &Bundle, phase: &str, data: &Context) -> Result<(), Refusal> {
        self.commit(|root, visits| root.force(bundle, phase, data, visits)).map(drop)
    }

    fn ensure_open(&self, bundle: &Bundle) -> Result<(), Refusal> {
        match (&self.gate, self.ending()) {
            (Some(gate), _) => Err(Refusal::Waiting(gate.event.clone())),
            (None, Some(_)) => Err(Refusal::Ended(self.position(bundle, None)?.name.to_owned())),
            (None, None) => Ok(()),
        }
    }

    /// Where an event leads that the state does not list: to an interrupt, to `safe_next`, or nowhere.
    fn unlisted_event(
        &self,
        bundle: &Bundle,
        here: &Position,
        event: &str,
    ) -> Result<(String, Move), Refusal> {
        if let Some(branch) = event.strip_prefix("BRANCH_DONE:") {
            let phase = self.position(bundle, Some(branch))?.name.to_owned();
            return Err(Refusal::BranchUnfinished { branch: branch.to_owned(), phase });
        }
        let (target, kind) = if let Some(name) = event.strip_prefix("INTERRUPT:") {
            let interrupt = here.workflow.interrupts.get(name).filter(|_| here.interrupted.is_none());
            (&interrupt.ok_or_else(|| Refusal::NoSuchInterrupt(name.to_owned()))?.target, Move::Interrupted)
        } else {
            let target = here.state.safe_next.as_ref().ok_or_else(|| Refusal::NoSuchEvent {
                phase: here.name.to_owned(),
                event: event.to_owned(),
                known: here.state.on.iter().map(|(event, _)| event.clone()).collect(),
            })?;
            (target, Move::Entered)
        };
        if skips_a_gate(here.workflow, here.name, target) {
            return Err(Refusal::SkipsGate { event: event.to_owned(), target: target.clone() });
        }
        Ok((target.clone(), kind))
    }

    fn jump(
        &mut self,
        bundle: &Bundle,
        visit: u64,
        target: String,
        context: Context,
        kind: Move,
    ) -> Result<Move, Refusal> {
        self.change(bundle, visit, &mut |strand, _, visits| {
            strand.context = context.clone();
            if kind == Move::Interrupted {
                strand.interrupt(bundle, &target, visits)?;
            } else {
                strand.enter(bundle, &target, visits)?;
            }
            Ok(kind.clone())
        })
    }

    fn follow(
        &mut self,
        bundle: &Bundle,
        visit: u64,
        to: &Destination,
        context: Context,
    ) -> Result<Move, Refusal> {
        self.change(bundle, visit, &mut |strand, depth, visits| {
            strand.context = context.clone();
            strand.follow(bundle, to, depth, visits)
        })
    }

    fn change(&mut self, bundle: &Bundle, visit: u64, act: &mut strand::Act) -> Result<Move, Refusal> {
        self.commit(|root, visits| Ok(root.act_on(bundle, visit, 0, visits, act)?.unwrap_or(Move::Entered)))
    }

    /// Works on a copy, so that a step which fails half-way stores nothing.
    fn commit(
        &mut self,
        step: impl FnOnce(&mut Strand, &mut u64) -> Result<Move, Refusal>,
    ) -> Result<Move, Refusal> {
        let (mut root, mut visits) = (self.root.clone(), self.visits);
        let taken = step(&mut root, &mut visits)?;
        *self = Self { root, gate: None, visits, transitions: self.transitions + 1 };
        Ok(taken)
    }
}

impl Position<'_> {
    pub fn guard(&self, name: &str) -> Option<&Guard> {
        self.workflow.guards.get(name)
    }
}

/// Where a choice leads, in a few words.
pub fn describe_destination(choice: &Choice, here: &Position) -> String {
    match &choice.destination {
        Destination::State(name) if name == crate::definition::RETURN => {
            here.interrupted.unwrap_or(name).to_owned()
        }
        Destination::State(name) => name.clone(),
        Destination::Fork { branches, .. } => {
            format!("the branches {}", branches.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
        }
        Destination::Invoke { workflow, .. } => format!("the workflow {workflow}"),
    }
}

fn merged(context: &Context, data: &Context) -> Context {
    let given = data.iter().filter(|(key, _)| !RESERVED_KEYS.contains(&key.as_str()));
    context.iter().chain(given).map(|(key, value)| (key.clone(), value.clone())).collect()
}
