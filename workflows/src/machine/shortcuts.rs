//! `safe_next` and an interrupt fired by hand carry no guard of their own, so neither may lead round one.

use std::collections::BTreeSet;

use super::strand::is_failure;
use crate::definition::{Choice, Destination, Transition, Workflow};

/// Whether jumping from the state `from` to `target` gets past a gate or a guard.
pub fn skips_a_gate(workflow: &Workflow, from: &str, target: &str) -> bool {
    if target == from || reachable(workflow, [from], false).contains(target) {
        return false;
    }
    let transitions = |state: &str| workflow.states.get(state).into_iter().flat_map(|state| &state.on);
    let guarded: Vec<&Choice> = reachable(workflow, [from], false)
        .into_iter()
        .flat_map(transitions)
        .filter(|(_, choices)| is_protected(choices))
        .flat_map(|(_, choices)| choices)
        .collect();
    if is_failure(workflow, target) {
        return guarded.iter().any(|choice| choice.approval.is_some() && targets(choice).contains(&target));
    }
    // Going back to where the run could have stayed from the start gains nothing.
    let is_a_retreat = reachable(workflow, [workflow.initial.as_str()], false).contains(target)
        && reachable(workflow, [target], true).contains(from)
        && !guarded.iter().any(|choice| is_conditional(choice) && targets(choice).contains(&target));
    !is_a_retreat && reachable(workflow, guarded.into_iter().flat_map(targets), true).contains(target)
}

/// A fallback counts too, since only the guards before it decide whether it is taken.
fn is_protected(transition: &Transition) -> bool {
    transition.iter().any(is_conditional)
}

fn is_conditional(choice: &Choice) -> bool {
    !choice.guards.is_empty()
        || choice.approval.is_some()
        || !matches!(choice.destination, Destination::State(_))
}

fn targets(choice: &Choice) -> Vec<&str> {
    choice.destination.targets()
}

/// The states that listed events lead to from `starts`, which are included.
fn reachable<'a>(
    workflow: &'a Workflow,
    starts: impl IntoIterator<Item = &'a str>,
    through_guards: bool,
) -> BTreeSet<&'a str> {
    let mut seen = BTreeSet::new();
    let mut pending: Vec<&str> = starts.into_iter().collect();
    while let Some(name) = pending.pop() {
        if let Some(state) = workflow.states.get(name).filter(|_| seen.insert(name)) {
            let open = state.on.iter().filter(|(_, choices)| through_guards || !is_protected(choices));
            pending.extend(open.flat_map(|(_, choices)| choices).flat_map(targets));
        }
    }
    seen
}
