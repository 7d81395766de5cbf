//! The lists of commands: those that a phase allows, and those that it or the settings forbid.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use phasewall_parsers::{Command, Word};

use super::code::{Code, Objection};
use super::deed::{Row, quoted};
use super::entry::Entry;
use super::situation::Phase;
use super::survey::Survey;
use super::tools;
use crate::Facts;

/// How a list vouches for a command, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listing {
    Unlisted,
    /// By an entry that begins with `*`, which vouches only for unproven programs.
    Loose,
    Listed,
    /// Word for word, which permits even what cannot be undone.
    Exact,
}

/// A listing, and how many of the command's leading words it covers.
type Cover = (Listing, usize);

pub struct Lists<'a> {
    /// Every command must be listed or proven read-only.
    pub is_closed: bool,
    entries: Vec<&'a str>,
    phase: &'a Phase<'a>,
    commands: &'a [Command],
    facts: &'a dyn Facts,
    covers: Vec<OnceCell<Cover>>,
}

impl<'a> Lists<'a> {
    pub fn new(
        phase: &'a Phase<'a>,
        tool: &str,
        has_shell: bool,
        commands: &'a [Command],
        facts: &'a dyn Facts,
    ) -> Self {
        let (entries, is_closed) = entries(phase, tool, has_shell);
        Self { is_closed, entries, phase, commands, facts, covers: vec![OnceCell::new(); commands.len()] }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn listing(&self, command: Option<usize>) -> Listing {
        command.map_or(Listing::Unlisted, |index| self.cover(index).0)
    }

    fn cover(&self, index: usize) -> Cover {
        let unlisted = (Listing::Unlisted, 0);
        let (Some(command), Some(known)) = (self.commands.get(index), self.covers.get(index)) else {
            return unlisted;
        };
        *known.get_or_init(|| {
            let own = self.entries.iter().filter_map(|entry| self.cover_by(entry, command));
            own.chain(self.inherited(index, command)).max().unwrap_or(unlisted)
        })
    }

    fn cover_by(&self, entry: &str, command: &Command) -> Option<Cover> {
        if let Some(class) = entry.strip_prefix('@') {
            return is_of_class(class, command, self.phase, self.facts)
                .then_some((Listing::Listed, command.words.len()));
        }
        let entry = Entry::new(entry);
        let covered = entry.covers(&command.words)?;
        Some(if entry.is_loose() {
            (Listing::Loose, 0)
        } else if covered == command.words.len() && !entry.has_wildcard() {
            (Listing::Exact, covered)
        } else {
            (Listing::Listed, covered)
        })
    }

    /// `timeout 60 make` vouches for the `make` in it, and `timeout` alone does not.
    fn inherited(&self, index: usize, command: &Command) -> Option<Cover> {
        let within = command.within.filter(|within| within.parent != index && self.depth_is_sound(index))?;
        let (listing, covered) = self.cover(within.parent);
        let covered = covered.checked_sub(within.first_word?).filter(|covered| *covered > 0)?;
        let is_whole =
            covered >= command.words.len() && command.words.iter().all(|word| word.text().is_some());
        Some((if is_whole { listing } else { listing.min(Listing::Listed) }, covered))
    }

    /// An analysis comes over the socket, so its parents could go round in a circle.
    fn depth_is_sound(&self, index: usize) -> bool {
        let parent = |index: &usize| Some(self.commands.get(*index)?.within?.parent);
        std::iter::successors(Some(index), parent).nth(MAX_DEPTH).is_none()
    }
}

const MAX_DEPTH: usize = 128;

/// The entries that hold for this shell tool, and whether they are all that may run.
pub fn entries<'a>(phase: &Phase<'a>, tool: &str, has_shell: bool) -> (Vec<&'a str>, bool) {
    let list = tools::command_list(phase.rules, tool).filter(|_| has_shell);
    let mut entries: Vec<&str> = list.into_iter().flatten().map(String::as_str).collect();
    for granted in tools::granted_commands(phase.rules) {
        entries.push(granted);
    }
    if has_shell && list.is_none() && !entries.contains(&"@test") {
        entries.push("@test");
    }
    (entries, list.is_some() || !has_shell)
}

fn is_of_class(class: &str, command: &Command, phase: &Phase, facts: &dyn Facts) -> bool {
    phase.projects.iter().any(|project| phase.classes.covers(class, command, project, facts))
}

/// Objections from the settings' `forbidden_commands` and the phase's `disallowed_commands`.
pub fn forbidden(commands: &[Command], survey: &Survey) -> Vec<Objection> {
    let phase = survey.situation.phase.as_ref();
    let by_settings =
        survey.situation.settings.forbidden_commands.iter().map(|entry| (entry, Code::Forbidden));
    let by_phase = phase
        .iter()
        .flat_map(|phase| &phase.rules.disallowed_commands)
        .map(|entry| (entry, Code::Disallowed));
    let commands_that = |does: fn(&Row) -> bool| -> BTreeSet<usize> {
        survey.deeds.iter().filter(|deed| does(&deed.row)).filter_map(|deed| deed.cause.command).collect()
    };
    let acting = commands_that(|row| !row.only_reads());
    let unproven = commands_that(Row::is_unproven);
    let publishing = commands_that(|row| matches!(row, Row::ChangesRemote { publishes: true }));
    let mut objections = Vec::new();
    for (text, code) in by_settings.chain(by_phase) {
        let entry = Entry::new(text);
        let is_caught = |(index, command): &(usize, &Command)| match text.strip_prefix('@') {
            Some("remote") => publishing.contains(index),
            Some(class) => phase.is_some_and(|phase| is_of_class(class, command, phase, survey.files.facts)),
            None if entry.is_loose() && !acting.contains(index) => false,
            None => entry.catches(&command.words, unproven.contains(index)),
        };
        let is_agents = |command: &Command| {
            command.effects.iter().any(|effect| effect.kind == phasewall_parsers::EffectKind::AgentCommand)
        };
        if let Some((_, command)) =
            commands.iter().enumerate().filter(|(_, command)| !is_agents(command)).find(is_caught)
        {
            let is = if text == "@remote" {
                "pushes, publishes or deploys".to_owned()
            } else {
                format!("matches {}", quoted(text))
            };
            let (who, list) = match code {
                Code::Forbidden => ("the settings forbid", "`forbidden_commands` in the settings"),
                _ => ("this phase does not allow", "the phase's `disallowed_commands`"),
            };
            let objection = code.deny(format!("{} {is}, which {who}.", quoted(&spelling(&command.words))));
            objections.push(
                objection.remedy(format!("Take {} out of {list}.", quoted(text))).at(Some(command.span)),
            );
        }
    }
    objections
}

/// The words, written as an entry that lists them.
pub fn spelling(words: &[Word]) -> String {
    let spell = |word: &Word| match word {
        Word::Text(text) => phasewall_parsers::quote(text).to_string(),
        Word::Glob(text) | Word::Unknown(text) => text.clone(),
    };
    words.iter().take(MAX_SPELT_WORDS).map(spell).collect::<Vec<_>>().join(" ")
}

const MAX_SPELT_WORDS: usize = 64;

/// The program and its subcommand or script: a good entry for a command of this kind.
pub fn suggestion(words: &[Word]) -> String {
    let is_plain = |word: &&Word| {
        word.text().is_some_and(|text| !text.starts_with('-') && !text.contains(char::is_whitespace))
    };
    let plain = words.iter().take(3).take_while(is_plain).count();
    let wanted = if matches!(words.get(1).and_then(Word::text), Some("run" | "exec")) { 3 } else { 2 };
    spelling(words.get(..plain.clamp(1, wanted)).unwrap_or(words))
}
