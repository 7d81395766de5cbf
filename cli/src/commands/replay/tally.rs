//! Counts a replay's verdicts, and groups its denials by what would lift them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use phasewall_daemon::audit::redacted;
use phasewall_workflows::call::Action;
use phasewall_workflows::verdict::Decision;
use serde::Serialize;
use serde_json::{Value, json};

use super::bench::Outcome;
use super::past::PastCall;
use crate::history::summary::one_line;

const SHOWN_GROUPS: usize = 10;
const SHOWN_CHARACTERS: usize = 200;

#[derive(Default)]
pub struct Tally {
    pub unreadable: u64,
    verdicts: BTreeMap<Decision, u64>,
    newly_stopped: u64,
    newly_passed: u64,
    groups: BTreeMap<(Option<String>, String, String), Group>,
}

/// The first call of its kind stands for the rest.
#[derive(Serialize)]
struct Group {
    count: u64,
    verdict: Decision,
    code: String,
    phase: Option<String>,
    example: String,
    reason: String,
    passes_in: Option<String>,
    remedy: Option<String>,
    /// A line of YAML that allows it.
    setting: Option<String>,
}

impl Tally {
    pub fn add(&mut self, past: &PastCall, Outcome { verdict, phase, passes_in }: Outcome) {
        *self.verdicts.entry(verdict.decision).or_default() += 1;
        let passes = verdict.decision == Decision::Pass;
        if let Some(then) = &past.then {
            self.newly_stopped += u64::from(then.passed && !passes);
            self.newly_passed += u64::from(!then.passed && passes);
        }
        let Some(finding) = verdict.findings.into_iter().next().filter(|_| !passes) else { return };
        let example = match &past.call.action {
            Action::Shell { line, .. } => line,
            _ => &past.call.tool,
        };
        let cure = passes_in.as_ref().or(finding.setting.as_ref()).or(finding.remedy.as_ref());
        let key = (phase.clone(), finding.code.clone(), cure.unwrap_or(&finding.what).clone());
        let group = self.groups.entry(key).or_insert_with(|| {
            let [example, reason, remedy, setting] =
                redacted([Some(example.clone()), Some(finding.what), finding.remedy, finding.setting]);
            let (example, reason) = (example.unwrap_or_default(), reason.unwrap_or_default());
            Group {
                count: 0,
                verdict: verdict.decision,
                code: finding.code,
                phase,
                example,
                reason,
                passes_in,
                remedy,
                setting,
            }
        });
        group.count += 1;
    }

    fn count(&self, decision: Decision) -> u64 {
        self.verdicts.get(&decision).copied().unwrap_or(0)
    }

    fn most_frequent(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.groups.values().collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }

    pub fn to_json(&self, workflow: Option<&str>) -> Value {
        json!({
            "workflow": workflow,
            "calls": self.verdicts.values().sum::<u64>(),
            "pass": self.count(Decision::Pass),
            "ask": self.count(Decision::Ask),
            "deny": self.count(Decision::Deny),
            "unreadable": self.unreadable,
            "newly_stopped": self.newly_stopped,
            "newly_passed": self.newly_passed,
            "denials": self.most_frequent(),
        })
    }

    pub fn to_text(&self, workflow: Option<&str>, was_a_run: bool) -> String {
        let under = workflow.map_or("With no run".to_owned(), |workflow| format!("Under '{workflow}'"));
        let [pass, ask, deny] =
            [Decision::Pass, Decision::Ask, Decision::Deny].map(|verdict| self.count(verdict));
        let mut lines =
            vec![format!("{under}, of {} calls: {pass} pass, {ask} ask, {deny} deny.", pass + ask + deny)];
        if was_a_run {
            lines.push(format!(
                "Against the log: {} newly stopped, {} newly passed.",
                self.newly_stopped, self.newly_passed
            ));
        }
        if self.unreadable > 0 {
            lines.push(format!("{} more could not be made out, and were not judged.", self.unreadable));
        }
        let groups = self.most_frequent();
        lines.extend(groups.iter().take(SHOWN_GROUPS).map(|group| group.to_text()));
        if groups.len() > SHOWN_GROUPS {
            lines.push(format!(
                "\n{} rarer kinds are left out. --json lists them all.",
                groups.len() - SHOWN_GROUPS
            ));
        }
        lines.join("\n")
    }
}

impl Group {
    fn to_text(&self) -> String {
        let place = self.phase.as_ref().map(|phase| format!(" in '{phase}'")).unwrap_or_default();
        let onward =
            self.passes_in.as_ref().map(|phase| format!("It passes once the agent moves on to '{phase}'."));
        let remedy = self
            .remedy
            .clone()
            .unwrap_or_else(|| "No setting allows it. A person can approve it once.".into());
        let details = [self.example.clone(), self.reason.clone(), onward.unwrap_or(remedy)];
        let setting =
            self.setting.iter().filter(|_| self.passes_in.is_none()).map(|line| format!("  {line}"));
        let details = details
            .into_iter()
            .chain(setting)
            .map(|line| format!("\n      {}", one_line(&line, SHOWN_CHARACTERS)));
        format!(
            "\n{:>4}× {}{place} [{}]{}",
            self.count,
            self.verdict.as_str(),
            self.code,
            details.collect::<String>()
        )
    }
}
