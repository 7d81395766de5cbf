//! Describes a run for its clients.

use phasewall_protocol::{Caller, Exit, Failure, ForkView, GateView, RunView};
use phasewall_workflows::definition::{Guard, Transition};
use phasewall_workflows::machine::{Position, describe_destination, describe_guard};
use phasewall_workflows::policy;

use super::{Run, refused};

impl Run {
    pub fn view(&self, caller: &Caller) -> Result<RunView, Failure> {
        let (here, progress) = (self.position(caller)?, &self.state.progress);
        let phase = self.phase(&here);
        let mut route = here.state.route.clone();
        route.model = route.model.or_else(|| here.workflow.meta.default_model.clone());
        let open = progress.positions(&self.bundle).map_err(refused)?;
        let exits = here.state.on.iter().filter(|_| progress.ending().is_none());
        Ok(RunView {
            id: self.id,
            workflow: here.workflow.id.clone(),
            phase: here.name.to_owned(),
            status: self.status(),
            hardened: self.charter.hardened,
            observed: self.charter.observed,
            context: here.context.clone(),
            project: self.charter.project.clone(),
            base: self.charter.base.clone(),
            started_at: self.charter.started_at.as_second(),
            instructions: here.state.instructions.clone(),
            allowed: policy::allowed(&phase),
            exits: exits.map(|(event, choices)| self.exit(&here, event, choices)).collect(),
            rules: phase.rules.clone(),
            route,
            tools: policy::capabilities(phase.rules),
            usage: self.state.usage.clone(),
            calls: phase.tally.calls,
            result_bytes: phase.tally.result_bytes,
            files_changed: phase.tally.changed.len() as u64,
            transitions: progress.transitions(),
            revision: self.state.revision,
            answer: self.state.answer.clone(),
            gate: progress.gate().map(|gate| GateView {
                id: self.state.gate_id,
                event: gate.event.clone(),
                target: gate.target.clone(),
                message: gate.message.clone(),
            }),
            fork: here.branch.clone().map(|branch| ForkView {
                branch,
                open: open
                    .iter()
                    .filter_map(|open| Some((open.branch.clone()?, open.name.to_owned())))
                    .collect(),
            }),
            interrupted: here.interrupted.map(str::to_owned),
            parents: here.parents.iter().map(|&parent| parent.to_owned()).collect(),
            checks: self.charter.pins.values().map(|pin| pin.line.clone()).collect(),
            changed_tests: self.state.changed_tests.clone(),
        })
    }

    fn exit(&self, here: &Position, event: &str, choices: &Transition) -> Exit {
        let mut conditions = Vec::new();
        for choice in choices {
            let guards =
                choice.guards.iter().filter_map(|name| here.guard(name)).map(|guard| self.describe(guard));
            let clauses = guards.chain(choice.approval.as_ref().map(|_| "a person approves".to_owned()));
            conditions.extend(clauses.map(|clause| match choices.len() {
                1 => clause,
                _ => format!("for {}, {clause}", describe_destination(choice, here)),
            }));
        }
        let targets: Vec<_> = choices.iter().map(|choice| describe_destination(choice, here)).collect();
        Exit { event: event.to_owned(), target: targets.join(" or "), conditions }
    }

    /// Names the pinned line rather than its class.
    fn describe(&self, guard: &Guard) -> String {
        let mut guard = guard.clone();
        if let Guard::Run { run, .. } = &mut guard
            && let Some(pin) = self.charter.pins.get(run)
        {
            run.clone_from(&pin.line);
        }
        describe_guard(&guard)
    }
}
