//! What the agent reads: denials, and the briefing on its phase.

use phasewall_parsers::quote;
use phasewall_protocol::{Exit, Guidance, Ruling, RunStatus, RunView};
use phasewall_workflows::call::Traits;
use phasewall_workflows::verdict::{Decision, Finding};

/// A denial names this many objections, so that a long script does not flood the agent.
const MAX_FINDINGS: usize = 3;

/// Opens what a stopping agent is told.
pub const SENT_BACK: &str = "The workflow is not finished, so carry on.";

/// How an agent reaches phasewall.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Shell,
    /// For an agent whose shell cannot reach the socket, or that came in over MCP.
    Mcp,
}

impl Way {
    pub fn of(traits: &Traits) -> Self {
        if traits.sandboxed { Self::Mcp } else { Self::Shell }
    }

    fn transition(self, event: &str, branch: Option<&str>) -> String {
        match self {
            Self::Shell => {
                let branch = branch.map(|name| format!(" --branch {}", quote(name))).unwrap_or_default();
                format!("phasewall transition {}{branch}", quote(event))
            }
            Self::Mcp => {
                let branch = branch.map(|name| format!(" and branch {name}")).unwrap_or_default();
                format!("call the phasewall MCP tool `transition` with event {event}{branch}")
            }
        }
    }

    fn take_branch(self) -> &'static str {
        match self {
            Self::Shell => "run `phasewall branch NAME`",
            Self::Mcp => "call the phasewall MCP tool `load_workflow` with `branch`",
        }
    }
}

/// What was stopped, what the phase allows, and the way forward. For an ask, the question.
pub fn denial(ruling: &Ruling, way: Way) -> String {
    let run = ruling.run.as_deref().filter(|run| run.status.is_in_force());
    let lead = match (ruling.verdict.decision, run) {
        (Decision::Ask, Some(run)) => format!("Needs a person's approval in '{}'", run.phase),
        (Decision::Ask, None) => "phasewall needs a person's approval".into(),
        (_, Some(run)) => format!("Blocked in '{}'", run.phase),
        (_, None) => "Blocked by phasewall".into(),
    };
    let findings = distinct(&ruling.verdict.findings);
    let mut objections = findings.iter().map(|finding| &finding.what);
    let mut lines =
        vec![format!("{lead}: {}", objections.next().map_or("the call is not allowed.", |what| what))];
    // A question is read by the person, who has no use for the agent's way on.
    if let Some(run) = run.filter(|_| ruling.verdict.decision != Decision::Ask) {
        lines.push(allowed(run));
        lines.extend(way_on(run, way));
    }
    lines.extend(objections.map(|what| format!("Also: {what}")));
    for instead in findings.iter().filter_map(|finding| finding.instead.as_ref()) {
        if !lines.contains(instead) {
            lines.push(instead.clone());
        }
    }
    let code = findings.first().map(|finding| format!("Code {}.", finding.code));
    let once =
        ruling.denial_id.map(|id| format!("A person can let this call run once: phasewall approve {id}"));
    lines.extend(code.into_iter().chain(once).reduce(|code, once| format!("{code} {once}")));
    lines.join("\n")
}

fn distinct(findings: &[Finding]) -> Vec<&Finding> {
    let mut kept: Vec<&Finding> = Vec::new();
    for finding in findings {
        if kept.len() < MAX_FINDINGS && kept.iter().all(|earlier| earlier.what != finding.what) {
            kept.push(finding);
        }
    }
    kept
}

/// The phase, its instructions and its exits. With `urge`, the order to work on unprompted.
pub fn briefing(run: &RunView, way: Way, urge: bool) -> String {
    let mut lines = vec![format!("phasewall: workflow '{}' is in phase '{}'.", run.workflow, run.phase)];
    if run.status.is_in_force() {
        lines.extend(run.instructions.as_ref().map(|text| format!("Instructions: {}", text.trim_end())));
        lines.push(allowed(run));
    }
    if !run.rules.env_overrides.is_empty() {
        let pairs = run.rules.env_overrides.iter().map(|(name, value)| format!("{name}={}", quote(value)));
        lines.push(format!("Environment for this phase: {}", pairs.collect::<Vec<_>>().join(" ")));
    }
    lines.extend(run.answer.clone());
    if !run.changed_tests.is_empty() {
        let paths: Vec<_> = run.changed_tests.iter().map(|path| path.to_string_lossy()).collect();
        lines.push(format!("Tests and runner settings that this run changed: {}.", paths.join(", ")));
    }
    lines.extend(run.interrupted.as_ref().map(|phase| format!("This phase has interrupted '{phase}'.")));
    lines.extend(way_on(run, way));
    if urge && run.status == RunStatus::Active {
        lines.push(
            "Work on through the phases without waiting to be prompted: take a transition as soon as a \
             phase's work is done, and stop only at a final state or when a person must answer."
                .into(),
        );
    }
    lines.join("\n")
}

/// All that the daemon wants the agent to be told, if anything.
pub fn guidance(guidance: &Guidance, way: Way) -> Option<String> {
    let briefed = guidance.run.as_deref().map(|run| briefing(run, way, guidance.urge));
    let parts: Vec<_> = guidance.for_agent.iter().cloned().chain(briefed).collect();
    (!parts.is_empty()).then(|| parts.join("\n"))
}

fn allowed(run: &RunView) -> String {
    format!("Allowed: {}.", if run.allowed.is_empty() { "nothing".into() } else { run.allowed.join(", ") })
}

/// The lines that say how the run goes on from here.
pub fn way_on(run: &RunView, way: Way) -> Vec<String> {
    let line = match (run.status, &run.gate) {
        (RunStatus::Stopped, _) => "The run has been stopped.".into(),
        (RunStatus::Paused, _) => "The run is paused. A person can go on with: phasewall resume".into(),
        (RunStatus::Completed | RunStatus::Failed, _) => {
            "The run has ended, and is read-only until the person's next prompt or `phasewall stop`. \
             Report the result."
                .into()
        }
        (_, Some(gate)) => {
            let message = gate.message.as_ref().map(|text| format!(" {text}")).unwrap_or_default();
            format!(
                "Waiting for a person to approve {} (to {}).{message}\nEnd your turn and ask them to run: \
                 phasewall approve {id} (or phasewall reject {id})",
                gate.event,
                gate.target,
                id = gate.id
            )
        }
        (_, None) => return exits(run, way),
    };
    vec![line]
}

fn exits(run: &RunView, way: Way) -> Vec<String> {
    let branch = run.fork.as_ref().map(|fork| fork.branch.as_str());
    let describe = |exit: &Exit| {
        let conditions = match exit.conditions.as_slice() {
            [] => String::new(),
            all => format!(", if {}", all.join(" and ")),
        };
        format!("{} (to {}{conditions})", way.transition(&exit.event, branch), exit.target)
    };
    let choices: Vec<_> = run.exits.iter().map(describe).collect();
    let mut lines = vec![if choices.is_empty() {
        "This phase has no exit. A person can move the run with: phasewall force PHASE".into()
    } else {
        format!("To move on: {}.", choices.join(", or "))
    }];
    if let Some(fork) = &run.fork {
        let open: Vec<_> = fork.open.iter().map(|(name, phase)| format!("{name} (in '{phase}')")).collect();
        lines.push(format!(
            "This is branch '{}'. Open branches: {}. Take them in turn, or have a subagent {} first to work \
             on one in parallel.",
            fork.branch,
            open.join(", "),
            way.take_branch()
        ));
    }
    lines
}

#[cfg(test)]
mod tests {
    use phasewall_protocol::{ForkView, GateView};
    use phasewall_workflows::verdict::Verdict;

    use super::*;

    fn planning() -> RunView {
        RunView {
            workflow: "bugfix".into(),
            phase: "planning".into(),
            allowed: ["Read", "Grep", "Glob", "read-only commands"].map(String::from).to_vec(),
            exits: vec![Exit { event: "READY".into(), target: "implementing".into(), conditions: vec![] }],
            ..RunView::default()
        }
    }

    fn denied(run: RunView, way: Way) -> String {
        let finding = Finding {
            code: "X1".into(),
            decision: Decision::Deny,
            what: "`sed -i` edits src/main.rs, and this phase cannot write.".into(),
            instead: None,
            remedy: None,
            setting: None,
            span: None,
        };
        let verdict = Verdict { findings: vec![finding.clone(), finding], ..Verdict::default() };
        denial(&Ruling { verdict, run: Some(Box::new(run)), denial_id: Some(7), wrapped: false }, way)
    }

    #[test]
    fn a_denial_says_what_was_stopped_what_is_allowed_and_the_way_on() {
        assert_eq!(
            denied(planning(), Way::Shell),
            "Blocked in 'planning': `sed -i` edits src/main.rs, and this phase cannot write.\n\
             Allowed: Read, Grep, Glob, read-only commands.\n\
             To move on: phasewall transition READY (to implementing).\n\
             Code X1. A person can let this call run once: phasewall approve 7"
        );
    }

    #[test]
    fn a_sandboxed_agent_is_sent_to_the_mcp_tool() {
        let text = denied(planning(), Way::Mcp);
        assert!(text.contains("MCP tool `transition` with event READY (to implementing)"), "{text}");
        assert!(!text.contains("phasewall transition"), "{text}");
    }

    #[test]
    fn a_gate_or_a_final_state_offers_no_transition_and_urges_nobody() {
        let gate = Some(GateView { id: 3, ..GateView::default() });
        let waiting = briefing(&RunView { status: RunStatus::Waiting, gate, ..planning() }, Way::Shell, true);
        let ended = briefing(&RunView { status: RunStatus::Completed, ..planning() }, Way::Shell, true);
        assert!(waiting.contains("phasewall approve 3") && ended.contains("read-only until"));
        assert!(!waiting.contains("transition") && !ended.contains("transition"));
    }

    #[test]
    fn names_from_the_workflow_stay_single_words_in_a_command() {
        let fork = Some(ForkView { branch: "it's; x".into(), open: vec![] });
        let text = briefing(&RunView { fork, ..planning() }, Way::Shell, false);
        assert!(text.contains(r"phasewall transition READY --branch 'it'\''s; x'"), "{text}");
    }
}
