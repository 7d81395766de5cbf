//! `safe_next` and an interrupt fired by hand carry no guard of their own, so neither may lead round one.

use std::collections::BTreeSet;

use super::strand::is_failure;
use crate::definition::{Choice, Destination, Transition, Workflow};

/// Whether jumping from the state `from` to `target` gets past a gate or a guard.
pub fn skips_a_gate(workflow: &Workflow, from: &str, target: &str) -> bool {
    let free_from_here = reachable(workflow, [from], |choices, _| is_plain(choices));
    if free_from_here.contains(target) {
        return false;
    }
    // A run that has opened nothing yet is also behind the locks of the ways that it did not take.
    let unlocked = reachable(workflow, [workflow.initial.as_str()], |_, choice| is_unlocked(choice));
    let before_locks = if unlocked.contains(from) { unlocked } else { free_from_here };
    let locked: Vec<&Choice> = before_locks
        .iter()
        .filter_map(|name| workflow.states.get(*name))
        .flat_map(|state| &state.on)
        .filter(|(_, choices)| !is_plain(choices))
        .flat_map(|(_, choices)| choices)
        .collect();
    let leads_there = |choice: &Choice| choice.destination.targets().contains(&target);
    if is_failure(workflow, target) && workflow.states.get(target).is_some_and(|state| state.is_final) {
        return locked.iter().any(|choice| choice.approval.is_some() && leads_there(choice));
    }
    // Going where the run could have gone from the start gains nothing.
    let free_from_start = reachable(workflow, [workflow.initial.as_str()], |choices, _| is_plain(choices));
    let behind_locks = locked.iter().flat_map(|choice| choice.destination.targets());
    !free_from_start.contains(target) && reachable(workflow, behind_locks, |_, _| true).contains(target)
}

fn is_unlocked(choice: &Choice) -> bool {
    choice.guards.is_empty() && choice.approval.is_none()
}

/// A fallback is not plain, since guards decide whether it is taken. Nor is what waits for other work.
pub fn is_plain(choices: &Transition) -> bool {
    choices.iter().all(|choice| is_unlocked(choice) && matches!(choice.destination, Destination::State(_)))
}

/// The states that listed events lead to from `starts`, which are included.
fn reachable<'a>(
    workflow: &'a Workflow,
    starts: impl IntoIterator<Item = &'a str>,
    passable: fn(&Transition, &Choice) -> bool,
) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::new();
    let mut pending: Vec<&str> = starts.into_iter().collect();
    while let Some(name) = pending.pop() {
        for (_, choices) in
            workflow.states.get(name).filter(|_| seen.insert(name)).into_iter().flat_map(|state| &state.on)
        {
            let open = choices.iter().filter(|choice| passable(choices, choice));
            pending.extend(open.flat_map(|choice| choice.destination.targets()));
        }
    }
    seen
}
