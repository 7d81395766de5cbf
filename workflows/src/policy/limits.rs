//! A phase's limits and blocked variables. Near a limit there is a notice, and at it a denial.

use phasewall_parsers::{Command, Word};

use super::code::{Code, Objection};
use super::deed::{Cause, Row};
use super::situation::Phase;
use super::survey::Survey;
use crate::call::{Action, Call};

/// The read of the same text that draws a notice, and the one that a context budget refuses.
const READS_BEFORE_NOTICE: u32 = 3;
const READS_BEFORE_DENIAL: u32 = 5;

const MOVE_ON: &str = "Take a transition with what you have, or tell the user what is missing.";

pub struct Limits<'a> {
    pub phase: &'a Phase<'a>,
    pub survey: &'a Survey<'a>,
    pub objections: &'a mut Vec<Objection>,
    pub notices: &'a mut Vec<String>,
}

impl Limits<'_> {
    pub fn check(&mut self, call: &Call, commands: &[Command]) {
        self.blocked_variables();
        if !self.survey.footprint.free {
            self.calls();
            self.context();
            self.files();
            self.edit_size(call, commands);
            self.repeated_reads();
        }
    }

    fn reached(&mut self, code: Code, what: String, instead: &str, key: &str) {
        self.objections.push(code.deny(what).instead(instead).remedy(format!("Raise `{key}` in the phase.")));
    }

    fn calls(&mut self) {
        let Some(limit) = self.phase.rules.max_iterations else { return };
        match limit.checked_sub(self.phase.tally.calls.saturating_add(1)) {
            None => self.reached(
                Code::CallLimit,
                format!("This phase has used all of its {limit} tool calls."),
                MOVE_ON,
                "max_iterations",
            ),
            Some(left) if left <= (limit / 10).clamp(1, 3) => {
                self.notices.push(format!(
                    "{left} of this phase's {limit} tool calls remain. After that, only a transition passes."
                ));
            }
            Some(_) => {}
        }
    }

    fn budget(&self) -> Option<u64> {
        self.phase.rules.context_budget_bytes.filter(|bytes| *bytes > 0)
    }

    fn context(&mut self) {
        let (Some(budget), used) = (self.budget(), self.phase.tally.result_bytes) else { return };
        let what = format!("Tool results have filled {used} of this phase's {budget} bytes.");
        if used >= budget {
            self.reached(Code::ContextBudget, what, MOVE_ON, "context_budget_bytes");
        } else if used >= budget - budget / 10 {
            self.notices.push(format!("{what} After that, only a transition passes."));
        }
    }

    fn files(&mut self) {
        let Some(limit) = self.phase.rules.max_files_per_state else { return };
        let before = &self.phase.tally.changed;
        let new: Vec<_> =
            self.survey.footprint.changed.iter().filter(|path| !before.contains(*path)).collect();
        let (Some(last), total) = (new.last(), (before.len() + new.len()) as u64) else { return };
        if total > limit {
            let what = format!(
                "With {}, this phase would change {total} files, and its limit is {limit}.",
                self.survey.zones.show(last)
            );
            self.reached(
                Code::FileLimit,
                what,
                "Keep to the files that you have already changed, or take a transition.",
                "max_files_per_state",
            );
        } else if total == limit {
            self.notices.push(format!(
                "This phase has now changed all {limit} files that it may. You can still edit those."
            ));
        }
    }

    fn edit_size(&mut self, call: &Call, commands: &[Command]) {
        let Some(limit) = self.phase.rules.max_edit_lines else { return };
        let edits = self.survey.deeds.iter().filter_map(|deed| match (&deed.row, &call.action) {
            (Row::Writes(_), Action::Edit { changes }) => {
                Some((changes.iter().map(|change| change.lines).max()?, deed.cause))
            }
            (Row::Writes(write), _) if write.edits_content => Some((write.lines.unwrap_or(0), deed.cause)),
            _ => None,
        });
        let Some((lines, cause)) = edits.max_by_key(|(lines, _)| *lines) else { return };
        let lines = lines.max(lines_of_text(self.survey.line, commands));
        if lines as u64 > limit {
            let what = format!(
                "{}, and this phase's limit for one edit is {limit}.",
                cause.does(&format!("changes {lines} lines"))
            );
            self.reached(Code::EditSize, what, "Make the change in smaller edits.", "max_edit_lines");
        }
    }

    fn repeated_reads(&mut self) {
        let readings = self.survey.footprint.read.iter();
        let least = readings.map(|reading| (self.phase.tally.times_read(reading), &reading.path)).min();
        let Some((before, path)) = least.filter(|(before, _)| before + 1 >= READS_BEFORE_NOTICE) else {
            return;
        };
        let what = format!(
            "You have read the same part of {} {before} times, and it has not changed.",
            self.survey.zones.show(path)
        );
        if before + 1 >= READS_BEFORE_DENIAL && self.budget().is_some() {
            let objection = Code::RepeatedRead
                .deny(what)
                .instead("Use what you have read, or read only the lines that you need.");
            self.objections.push(objection.remedy("Take `context_budget_bytes` out of the phase."));
        } else {
            self.notices.push(what);
        }
    }

    fn blocked_variables(&mut self) {
        let blocked = &self.phase.rules.blocked_env;
        let Some(first) = blocked.first() else { return };
        let is_blocked = |name: &&str| super::blocks_variable(self.phase.rules, name);
        // A program that we cannot see into may be told the name in any way.
        let mut names =
            self.survey.line.split(|character: char| !character.is_alphanumeric() && character != '_');
        let found = self.survey.deeds.iter().find_map(|deed| -> Option<(String, Cause)> {
            let clause = match &deed.row {
                Row::ReadsVariable(None) => format!("reads the whole environment, and with it {first}"),
                Row::ReadsVariable(Some(name)) if is_blocked(&name.as_str()) => format!("reads {name}"),
                Row::Unproven(_) => format!("is given the name {}", names.find(is_blocked)?),
                _ => return None,
            };
            Some((clause, deed.cause))
        });
        if let Some((clause, cause)) = found {
            let objection =
                Code::BlockedVariable.deny(format!("{}, which this phase blocks.", cause.does(&clause)));
            let objection = objection.instead("Name only the other variables that you need.");
            self.objections
                .push(objection.remedy("Take it out of the phase's `blocked_env`.").at(cause.span));
        }
    }
}

/// The lines in the longest text that a line carries: a heredoc, or the arguments of one command.
fn lines_of_text(line: &str, commands: &[Command]) -> usize {
    let in_words = commands.iter().map(|command| {
        let words = || command.words.iter().skip(1).filter_map(Word::text);
        let lines = words().map(|word| word.replace("\\n", "\n").lines().count()).max().unwrap_or(0);
        // `printf '%s\n' a b c` repeats its format.
        let repeats =
            command.words.first().and_then(Word::text) == Some("printf") && words().next() == Some("%s\\n");
        if repeats { lines.max(words().count() - 1) } else { lines }
    });
    let (mut longest, mut rest) = (0, line.lines());
    while let Some(opening) = rest.next() {
        let Some((_, after)) = opening.split_once("<<").filter(|(_, after)| !after.starts_with('<')) else {
            continue;
        };
        let is_name = |character: char| character.is_alphanumeric() || character == '_';
        if let Some(delimiter) = after.split(|character| !is_name(character)).find(|word| !word.is_empty()) {
            longest = longest.max(rest.by_ref().take_while(|text| text.trim() != delimiter).count());
        }
    }
    in_words.max().unwrap_or(0).max(longest)
}
