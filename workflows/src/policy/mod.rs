//! The policy: a call and a phase in, a verdict out.
//!
//! A [`survey`] resolves the call's paths and finds its deeds, and the [`table`] says what the phase
//! makes of each. Tools, forbidden commands and limits are checked beside it. The strictest answer wins.

mod boundary;
mod code;
mod deed;
mod entry;
mod limits;
mod lists;
pub(crate) mod paths;
mod situation;
mod survey;
mod table;
mod tools;

pub use boundary::{Boundary, Operation, Refusal, Writable};
pub use code::Code;
pub use situation::{Phase, Places, Situation, Tally};
pub use tools::{Capability, OWN_MCP_TOOLS, capabilities, tool_names};

use std::cmp::Reverse;

use phasewall_parsers::Command;

use crate::Facts;
use crate::call::{Action, Call};
use crate::definition::{Rules, Unproven};
use crate::verdict::{Decision, Finding, Footprint, Verdict};
use code::Objection;
use deed::{Row, quoted};
use limits::Limits;
use lists::Lists;
use paths::globs;
use survey::Survey;
use table::{Cell, Column};

const MAX_FINDINGS: usize = 12;

pub fn judge(call: &Call, situation: &Situation, facts: &dyn Facts) -> (Verdict, Footprint) {
    let mut survey = Survey::of(call, situation, facts);
    if tools::is_free(call) {
        survey.footprint = Footprint { free: true, ..Footprint::default() };
    }
    let commands = match &call.action {
        Action::Shell { analysis, .. } => analysis.commands.as_slice(),
        _ => &[],
    };
    let objections = lists::forbidden(commands, &survey);
    let mut hearing = Hearing { call, commands, survey: &survey, objections, verdict: Verdict::default() };
    match &situation.phase {
        Some(phase) => hearing.in_phase(phase),
        None => hearing.with_no_run(),
    }
    for neighbour in &situation.neighbours {
        hearing.as_guest_of(neighbour);
    }
    let verdict = hearing.conclude(situation);
    (verdict, survey.footprint)
}

struct Hearing<'a> {
    call: &'a Call,
    commands: &'a [Command],
    survey: &'a Survey<'a>,
    objections: Vec<Objection>,
    verdict: Verdict,
}

impl<'a> Hearing<'a> {
    fn with_no_run(&mut self) {
        let objections = self
            .survey
            .deeds
            .iter()
            .filter_map(|deed| Some(table::in_any_phase(deed, false)?.at(deed.cause.span)));
        self.objections.extend(objections);
    }

    fn in_phase(&mut self, phase: &'a Phase<'a>) {
        let has_tool = tools::permits(phase.rules, self.call);
        let column = self.column(phase, has_tool);
        if !has_tool && !self.survey.footprint.free {
            self.objections.extend(self.missing_tool(phase, &column.lists));
        }
        for deed in &self.survey.deeds {
            match column.cell(deed) {
                Cell::Pass => {}
                Cell::Confine => self.verdict.confine = true,
                Cell::Object(objection) => self.objections.push(objection.at(deed.cause.span)),
            }
        }
        let (objections, notices) = (&mut self.objections, &mut self.verdict.notices);
        Limits { phase, survey: self.survey, objections, notices }.check(self.call, self.commands);
    }

    /// Another run judges what lands in its project. Its kernel rules do not hold this caller.
    fn as_guest_of(&mut self, phase: &'a Phase<'a>) {
        if self.survey.only_reads() {
            return;
        }
        let column = self.column(phase, tools::permits(phase.rules, self.call));
        let Some(project) = phase.projects.first().map(|project| self.survey.zones.show(project)) else {
            return;
        };
        for deed in self.survey.deeds.iter().filter(|deed| column.is_reached_by(deed)) {
            let mut objection = match (column.cell(deed), &deed.row) {
                (Cell::Object(objection), _) if objection.code != Code::Outside => objection,
                (Cell::Object(_), _) => Code::Outside
                    .deny(format!("{}.", deed.cause.does("changes a folder that holds a project"))),
                (Cell::Confine, Row::Unproven(clause)) => {
                    Code::Unconfined.deny(format!("{}.", deed.cause.does(clause)))
                }
                _ => continue,
            };
            objection.finding.what +=
                &format!(" The run in {project} is in '{}', and judges writes there.", phase.name);
            self.objections.push(objection.at(deed.cause.span));
        }
    }

    fn column(&self, phase: &'a Phase<'a>, has_tool: bool) -> Column<'a> {
        let is_edit_tool = matches!(self.call.action, Action::Edit { .. });
        let writable = if is_edit_tool && has_tool {
            Writable::given_leave(phase.rules)
        } else {
            Writable::of(phase.rules)
        };
        let lists = Lists::new(phase, &self.call.tool, has_tool, self.commands, self.survey.files.facts);
        Column { phase, writable, lists, commands: self.commands, survey: self.survey }
    }

    fn missing_tool(&self, phase: &Phase, lists: &Lists) -> Option<Objection> {
        let tool = quoted(&self.call.tool);
        if !matches!(self.call.action, Action::Shell { .. }) {
            let what = match self
                .survey
                .deeds
                .iter()
                .find_map(|deed| if let Row::Writes(write) = &deed.row { Some(write) } else { None })
            {
                Some(write) if Writable::of(phase.rules) == Writable::Nothing => {
                    format!(
                        "{tool} {} {}, and this phase cannot write.",
                        write.act.verb(),
                        self.survey.show(&write.reach)
                    )
                }
                _ => format!("{tool} is not among this phase's tools."),
            };
            return Some(
                Code::ToolNotAllowed
                    .deny(what)
                    .remedy(format!("Add {tool} to the phase's `allowed_tools`."))
                    .phase_rule("allowed_tools", [self.call.tool.as_str()]),
            );
        }
        let objection = match self.survey.deeds.iter().find(|deed| !deed.row.only_reads()) {
            None if tools::grants(phase.rules, Capability::Read) => return None,
            None => Code::NoShell.deny("This phase allows neither the shell nor reading.".to_owned()),
            Some(_) if !lists.is_empty() => return None,
            Some(deed) => {
                let what = format!(
                    "{}, and this phase allows only read-only commands.",
                    deed.cause.does("does more than read")
                );
                Code::NoShell.deny(what).at(deed.cause.span)
            }
        };
        Some(
            objection
                .remedy("Add `Bash` to the phase's `allowed_tools`.")
                .phase_rule("allowed_tools", ["Bash"]),
        )
    }

    fn conclude(mut self, situation: &Situation) -> Verdict {
        self.objections.sort_by_key(|objection| (Reverse(objection.finding.decision), objection.code));
        let mut findings: Vec<Finding> = Vec::new();
        for Objection { mut finding, .. } in self.objections {
            if finding.decision == Decision::Ask && !situation.traits.can_ask {
                finding.decision = Decision::Deny;
            }
            if findings.len() < MAX_FINDINGS && findings.iter().all(|told| told.what != finding.what) {
                findings.push(finding);
            }
        }
        let decision = findings.first().map_or(Decision::Pass, |strictest| strictest.decision);
        let is_plain_read = self.survey.deeds.is_empty()
            && self.survey.stays_inside
            && !matches!(self.call.action, Action::Edit { .. });
        let preapproved = decision == Decision::Pass
            && (situation.phase.as_ref().is_some_and(|phase| phase.autonomous)
                || (situation.settings.auto_approve && is_plain_read));
        let notices = if decision == Decision::Deny { Vec::new() } else { self.verdict.notices };
        Verdict { decision, findings, preapproved, confine: self.verdict.confine, notices }
    }
}

/// The verdict on any call while the executor is about to launch the agent anew.
pub fn between_legs() -> Verdict {
    let objection =
        Code::BetweenLegs.deny("The conversation is moving to this phase's model and tools.".into());
    let instead = Some("End your turn now, and you will be resumed.".into());
    Verdict { findings: vec![crate::verdict::Finding { instead, ..objection.finding }], ..Verdict::default() }
}

/// Whether `blocked_env` keeps this variable from the phase's commands.
pub fn blocks_variable(rules: &Rules, name: &str) -> bool {
    rules.blocked_env.iter().any(|entry| phasewall_parsers::pattern::matches(entry, name))
}

/// The rules of a run that is in a final state or waits at a gate.
///
/// A scheduled prompt would look like the person's next one, which ends a finished run.
pub fn read_only_rules() -> Rules {
    Rules {
        allowed_tools: Some(["Read", "Grep", "Glob"].map(String::from).to_vec()),
        disallowed_tools: vec!["Schedule".to_owned()],
        ..Rules::default()
    }
}

/// What a phase allows, as a denial lists it: "Read", "Grep", "read-only commands".
pub fn allowed(phase: &Phase) -> Vec<String> {
    let rules = phase.rules;
    let mut allowed: Vec<String> = match (&rules.allowed_tools, rules.disallowed_tools.join(" and ")) {
        (Some(_), _) => tools::plain_entries(rules).cloned().collect(),
        (None, banned) if banned.is_empty() => vec!["every tool".to_owned()],
        (None, banned) => vec![format!("every tool but {banned}")],
    };
    let (writable, has_shell) = (Writable::of(rules), tools::grants(rules, Capability::Shell));
    if let Writable::Globs(globs) = &writable {
        allowed.push(format!("changes to [{}]", globs::summary(globs)));
    }
    let (entries, is_closed) = lists::entries(phase, "Bash", has_shell);
    if writable == Writable::Everything && !is_closed {
        let banned = rules.disallowed_commands.join(" and ");
        allowed.push(if banned.is_empty() {
            "commands".to_owned()
        } else {
            format!("commands other than {banned}")
        });
        return allowed;
    }
    if has_shell || tools::grants(rules, Capability::Read) {
        allowed.push("read-only commands".to_owned());
    }
    let spelt = entries
        .iter()
        .filter_map(|entry| entry.strip_prefix('@').map_or(Some(*entry), |class| phase.classes.line(class)));
    allowed.extend(spelt.map(quoted));
    if !is_closed && phase.hardened && rules.unproven.is_none_or(|unproven| unproven == Unproven::Confine) {
        allowed.push("other programs, which the kernel holds to this phase".to_owned());
    }
    if allowed.is_empty() {
        allowed.push("only phasewall's own commands".to_owned());
    }
    allowed
}
