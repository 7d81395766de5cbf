//! A run in the fields that Statewright's clients read.

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{ReadLog, RunView};
use phasewall_workflows::definition::Workflow;
use serde_json::{Map, Value, json};

use crate::history::History;

const TOKEN_FIELDS: [&str; 3] = ["input_tokens", "cached_tokens", "output_tokens"];

pub fn briefing(run: &RunView) -> String {
    wording::briefing(run, Way::Mcp, true)
}

/// Adds the fields of `more` that are not null.
pub fn merged(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        base.extend(more.into_iter().filter(|(_, value)| !value.is_null()));
    }
    base
}

pub fn state(run: &RunView, workflow: &Workflow) -> Value {
    let written = |key| workflow.document.get(key).cloned();
    let base = json!({
        "workflow": run.workflow,
        "state": run.phase,
        "status": run.status,
        "is_final": run.status.is_final(),
        "transitions": run.exits,
        "iteration": run.calls,
        "transition_count": run.transitions,
        "context": run.context,
        "guards": written("guards").unwrap_or(json!({})),
        "meta": written("meta").unwrap_or(json!({})),
        "run_id": run.id.to_string(),
        "instructions": run.instructions,
        "allowed": run.allowed,
        "next": wording::way_on(run, Way::Mcp),
    });
    let gate = |gate: &phasewall_protocol::GateView| json!({ "approval_id": gate.id.to_string(), "event": gate.event, "target": gate.target, "message": gate.message });
    let sometimes = json!({
        "model": run.route.model,
        "thinking_level": run.route.thinking_level,
        "model_ladder": (!run.route.ladder.is_empty()).then_some(&run.route.ladder),
        // As the author wrote it, since a class of files stands for dozens of globs.
        "writable": run.rules.writable.as_ref().and(workflow.document.get("states")).and_then(|states| states.get(&run.phase)?.get("writable")),
        "interrupts": written("interrupts"),
        "interrupt_handler": run.interrupted.as_ref().map(|state| json!({ "return_state": state })),
        "pending_approval": run.gate.as_ref().map(gate),
        "fork": run.fork.as_ref().map(|fork| json!({ "branch": fork.branch, "open": Value::from_iter(fork.open.clone()) })),
        "parents": (!run.parents.is_empty()).then_some(&run.parents),
        "changed_tests": (!run.changed_tests.is_empty()).then_some(&run.changed_tests),
    });
    merged(merged(base, json!(run.rules)), sometimes)
}

/// What this visit to the phase has used of its limits.
pub fn budget(run: &RunView) -> Value {
    let used =
        json!({ "transitions": run.transitions, "iteration": run.calls, "result_bytes": run.result_bytes });
    merged(
        used,
        json!({ "max_iterations": run.rules.max_iterations, "context_budget_bytes": run.rules.context_budget_bytes }),
    )
}

/// Each visit to a phase, from the audit log. Tokens appear only where the host has reported them.
pub fn usage(run: &RunView) -> anyhow::Result<Value> {
    let mut visits: Vec<Map<String, Value>> = Vec::new();
    let visit = |state: &str| {
        Map::from_iter([
            ("state".into(), json!(state)),
            ("calls".into(), json!(0)),
            ("precision".into(), json!("unavailable")),
        ])
    };
    let add = |visit: &mut Map<String, Value>, field: &str, amount: u64| {
        let sum = visit.get(field).and_then(Value::as_u64).unwrap_or(0).saturating_add(amount);
        visit.insert(field.to_owned(), json!(sum));
    };
    History::open()?.each(&mut ReadLog { run: Some(run.id), ..ReadLog::default() }, |record| {
        let (detail, phase) = (record.parsed_detail(), record.phase.as_deref().unwrap_or_default());
        if record.kind == "transition" {
            visits.extend(detail.get("to").and_then(Value::as_str).map(visit));
            return Ok(());
        }
        // A host reports a turn's tokens after the transition that ended it.
        let index = visits.iter().rposition(|visit| visit.get("state").is_some_and(|state| state == phase));
        visits.extend(index.is_none().then(|| visit(phase)));
        let index = index.unwrap_or(visits.len() - 1);
        match (record.kind.as_str(), visits.get_mut(index)) {
            ("call", Some(visit)) => add(visit, "calls", 1),
            ("usage", Some(visit)) => {
                TOKEN_FIELDS.iter().for_each(|field| {
                    add(visit, field, detail.get(field).and_then(Value::as_u64).unwrap_or(0))
                });
                visit.insert("precision".into(), json!("exact"));
                visit.extend(detail.get("model").map(|model| ("model".to_owned(), model.clone())));
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(json!({ "run_id": run.id.to_string(), "workflow": run.workflow, "states": visits }))
}
