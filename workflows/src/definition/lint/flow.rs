//! Every state should be reachable and have a way to an end, and every exit should be able to matter.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::definition::diagnostic::{Code, Findings, Place};
use crate::definition::{Choice, Destination, Guard, Operator, RETURN, State, Workflow};
use crate::machine::{is_plain, skips_a_gate};

/// Each branch and each `safe_next` costs a search of the whole graph, so only so many are checked.
const MAX_SEARCHES: usize = 100;

type Edges<'a> = HashMap<&'a str, Vec<&'a str>>;

pub fn check(workflow: &Workflow, findings: &mut Findings) {
    paths(workflow, findings);
    safe_next(workflow, findings);
    for (name, state) in &workflow.states {
        exits(name, state, findings);
    }
    for (name, guard) in &workflow.guards {
        if let Guard::Field { op, value, .. } = guard
            && let Some(wanted) = wanted_value(*op, value)
        {
            let (message, help) =
                (format!("the guard `{name}` can never hold"), format!("its `value` must be {wanted}"));
            findings.add(Code::NeverApplies, Place::Key(&["guards", name, "value"]), message, &help);
        }
    }
}

fn paths(workflow: &Workflow, findings: &mut Findings) {
    let (mut forward, mut backward) = (Edges::new(), Edges::new());
    let mut ends = vec![RETURN];
    let mut terminals = Vec::new();
    for (name, state) in &workflow.states {
        if state.is_final {
            ends.push(name);
            continue;
        }
        for (event, choice) in state.choices() {
            if let Destination::Fork { branches, .. } = &choice.destination {
                terminals.extend(branches.values().map(|branch| (name, event, branch)));
            }
        }
        let targets = state.choices().flat_map(|(_, choice)| choice.destination.targets());
        for target in targets.chain(state.safe_next.as_deref()) {
            forward.entry(name).or_default().push(target);
            backward.entry(target).or_default().push(name);
        }
    }
    if !workflow.states.values().any(|state| state.is_final) {
        let message = "the workflow has no final state".to_owned();
        findings.add(Code::NoFinalState, Place::Key(&["states"]), message, "add a state with `type: final`");
        ends.extend(workflow.states.keys().map(String::as_str));
    }
    ends.extend(terminals.iter().map(|(_, _, branch)| branch.terminal.as_str()));
    let starts = workflow.interrupts.values().map(|interrupt| interrupt.target.as_str());
    let reachable = reach(&forward, starts.chain([workflow.initial.as_str()]).collect());
    let can_end = reach(&backward, ends);
    for name in workflow.states.keys() {
        let place = Place::Key(&["states", name]);
        if !reachable.contains(name.as_str()) {
            let message =
                format!("the state `{name}` is unreachable: nothing leads to it from `{}`", workflow.initial);
            findings.add(Code::Unreachable, place, message, "add an exit that leads to it, or remove it");
        } else if !can_end.contains(name.as_str()) {
            let message = format!("the state `{name}` is a dead end: no path leads from it to a final state");
            findings.add(Code::DeadEnd, place, message, "give it an exit under `on`, or `type: final`");
        }
    }
    for (name, event, branch) in terminals.into_iter().take(MAX_SEARCHES) {
        if !reach(&forward, vec![&branch.initial]).contains(branch.terminal.as_str()) {
            let message = format!(
                "this branch is a dead end: no path leads from `{}` to `{}`",
                branch.initial, branch.terminal
            );
            let place = Place::Value(&["states", name, "on", event], &branch.terminal);
            findings.add(Code::DeadEnd, place, message, "a branch is finished only in its terminal state");
        }
    }
}

fn reach<'a>(edges: &Edges<'a>, mut pending: Vec<&'a str>) -> HashSet<&'a str> {
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        if seen.insert(name) {
            pending.extend(edges.get(name).into_iter().flatten());
        }
    }
    seen
}

fn exits(name: &str, state: &State, findings: &mut Findings) {
    if state.is_final && !state.on.is_empty() {
        let message = format!("`{name}` is final, so its exits are never taken");
        findings.add(
            Code::NeverApplies,
            Place::Key(&["states", name, "on"]),
            message,
            "remove them, or `type: final`",
        );
    }
    for (event, choices) in &state.on {
        if choices.iter().rev().skip(1).any(|choice| choice.guards.is_empty()) {
            let message = format!("a choice of `{event}` has no guard, so those after it are never taken");
            findings.add(
                Code::NeverApplies,
                Place::Key(&["states", name, "on", event]),
                message,
                "put it last",
            );
        }
    }
}

fn safe_next(workflow: &Workflow, findings: &mut Findings) {
    let is_plain_exit = |state: &State, next: &str| {
        let leads_there = |choice: &Choice| choice.destination.targets() == [next];
        state.on.iter().any(|(_, choices)| is_plain(choices) && choices.iter().all(leads_there))
    };
    let jumps =
        workflow.states.iter().filter_map(|(name, state)| Some((name, state, state.safe_next.as_deref()?)));
    for (name, _, next) in jumps.filter(|(_, state, next)| !is_plain_exit(state, next)).take(MAX_SEARCHES) {
        if skips_a_gate(workflow, name, next) {
            let message = format!(
                "`safe_next` would get past a guard or gate on the way to `{next}`, so it is never taken"
            );
            let place = Place::Value(&["states", name, "safe_next"], next);
            findings.add(Code::UnsafeNext, place, message, "point it at another state, or remove it");
        }
    }
}

fn wanted_value(op: Operator, value: &Value) -> Option<&'static str> {
    match op {
        Operator::Gt | Operator::Gte | Operator::Lt | Operator::Lte if !value.is_number() => Some("a number"),
        Operator::In if !value.is_array() => Some("a list"),
        Operator::Contains if !value.is_string() => Some("text"),
        _ => None,
    }
}
