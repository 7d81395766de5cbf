//! The one option parser. It sorts a command's words into subcommands, flags and operands.

use super::table::{Block, Coverage, FlagRule, Rules, Takes, listed};
use super::words::{self, after, prefix, text};
use crate::Span;
use crate::invocation::{Arg, Gap, Value};

#[derive(Debug, Clone)]
pub struct Flag {
    /// As the table spells it, however the line abbreviated it.
    pub name: &'static str,
    pub value: Option<Arg>,
    pub span: Span,
    pub acts: &'static str,
    /// The program may not act on it, as when it follows an unlisted flag and may be that flag's value.
    pub may_not_count: bool,
}

/// Why the words may not mean what they were taken to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    UnknownFlag,
    PossibleFlag,
    UnknownCommand,
    PossibleCommand,
}

#[derive(Debug, Default)]
pub struct Parsed<'a> {
    /// The rules of the last subcommand.
    pub rules: Rules,
    /// The `always` acts of the program and of each subcommand on the way.
    pub always: Vec<&'static str>,
    /// Their `keeps` lines.
    pub keeps: Vec<&'static str>,
    /// Where the subcommands stand among the words.
    pub commands: Vec<usize>,
    pub flags: Vec<Flag>,
    /// Where in `flags` those begin that belong to the last subcommand, or are shared with it.
    pub first_own_flag: usize,
    /// Flags that the table does not list.
    pub unlisted: Vec<&'a Arg>,
    pub operands: Vec<&'a Arg>,
    /// How many operands came before `--`.
    pub dashes: Option<usize>,
    pub doubts: Vec<(Doubt, &'a Arg)>,
    /// It was asked for its help or version, and nothing else.
    pub only_answers: bool,
}

impl Parsed<'_> {
    pub fn own_flags(&self) -> &[Flag] {
        self.flags.get(self.first_own_flag..).unwrap_or_default()
    }
}

pub fn parse(program: Block, args: &[Arg]) -> Parsed<'_> {
    let parsed = Parsed { rules: Rules::of(program), ..Parsed::default() };
    let mut parser = Parser { args, next: 1, parsed, flags_ended: false, may_be_value: false };
    parser.begin_level();
    if parser.parsed.rules.syntax.old_style && !parser.parsed.only_answers {
        parser.old_style_bundle();
    }
    while let Some(arg) = parser.take() {
        parser.word(arg);
    }
    parser.parsed
}

struct Parser<'a> {
    args: &'a [Arg],
    next: usize,
    parsed: Parsed<'a>,
    flags_ended: bool,
    /// The last word was an unlisted flag, so the next one may be its value. Such a word is never
    /// trusted to swallow or end the flags after it.
    may_be_value: bool,
}

impl<'a> Parser<'a> {
    fn take(&mut self) -> Option<&'a Arg> {
        let arg = self.args.get(self.next)?;
        self.next += 1;
        Some(arg)
    }

    fn begin_level(&mut self) {
        let rules = &self.parsed.rules;
        self.parsed.always.push(rules.always);
        self.parsed.keeps.push(rules.keeps);
        self.flags_ended |= rules.syntax.raw;
        let Some([last]) = self.args.get(self.next..) else { return };
        let Some(word) = text(last) else { return };
        let is_usual = !rules.syntax.eager && (word == "--help" || word == "--version" && self.next == 1);
        if is_usual || rules.answers.split(' ').any(|answer| answer == word && !word.is_empty()) {
            self.parsed.only_answers = true;
            self.next += 1;
        }
    }

    fn doubt(&mut self, doubt: Doubt, arg: &'a Arg) {
        let rules = &self.parsed.rules;
        let is_harmless = match doubt {
            Doubt::PossibleFlag => rules.syntax.coverage == Coverage::Plain && rules.commands.is_empty(),
            Doubt::UnknownFlag => rules.syntax.coverage != Coverage::Closed,
            Doubt::UnknownCommand | Doubt::PossibleCommand => false,
        };
        if !is_harmless {
            self.parsed.doubts.push((doubt, arg));
        }
    }

    fn word(&mut self, arg: &'a Arg) {
        let suspect = std::mem::take(&mut self.may_be_value);
        if self.flags_ended {
            return self.operand(arg, suspect);
        }
        if text(arg) == Some("--") {
            self.parsed.dashes.get_or_insert(self.parsed.operands.len());
            let syntax = self.parsed.rules.syntax;
            self.flags_ended = !syntax.forwards && (!suspect || syntax.ordered);
        } else if prefix(arg).starts_with('-') && text(arg) != Some("-") {
            if words::spills_flags(arg) {
                self.doubt(Doubt::PossibleFlag, arg);
            }
            if self.is_long(prefix(arg)) {
                self.long_flag(arg, suspect);
            } else {
                self.short_flags(arg, suspect);
            }
        } else {
            if words::may_be_flag(arg)
                || (!self.parsed.rules.syntax.lettered && words::may_be_digit_flags(arg))
            {
                self.doubt(Doubt::PossibleFlag, arg);
            }
            self.operand(arg, suspect);
        }
    }

    fn operand(&mut self, arg: &'a Arg, suspect: bool) {
        let rules = &self.parsed.rules;
        if rules.commands.is_empty() || !self.parsed.operands.is_empty() {
            self.flags_ended |= rules.syntax.ordered;
            return self.parsed.operands.push(arg);
        }
        if text(arg).is_some_and(|word| listed(rules.topics, word)) {
            return;
        }
        let command = text(arg).and_then(|word| rules.command(word));
        let is_fallback = command.is_none_or(Block::is_fallback);
        let may_skip = (suspect || !rules.topics.is_empty()) && rules.operands.is_empty();
        if is_fallback && may_skip && text(arg).is_some() && self.next < self.args.len() {
            return self.doubt(Doubt::UnknownCommand, arg);
        }
        match command {
            Some(command) => {
                if suspect {
                    self.doubt(Doubt::PossibleCommand, arg);
                }
                self.parsed.commands.push(self.next - 1);
                if !self.parsed.rules.syntax.shared {
                    self.parsed.first_own_flag = self.parsed.flags.len();
                }
                self.parsed.rules = std::mem::take(&mut self.parsed.rules).below(command);
                self.flags_ended = false;
                if is_fallback && self.parsed.rules.commands.is_empty() {
                    self.parsed.rules.syntax.eager = true;
                }
                self.begin_level();
            }
            None => {
                let takes_operands = !rules.operands.is_empty() || !rules.does.is_empty();
                self.flags_ended |= rules.syntax.ordered;
                if text(arg).is_none() && (!takes_operands || prefix(arg).is_empty()) {
                    self.doubt(Doubt::PossibleCommand, arg);
                } else if !takes_operands {
                    self.doubt(Doubt::UnknownCommand, arg);
                }
                self.parsed.operands.push(arg);
            }
        }
    }

    fn exact_rule(&self, name: &str) -> Option<FlagRule> {
        let rules = self.parsed.rules.flags.iter().filter(|rule| rule.name == name);
        rules.min_by_key(|rule| rule.acts.is_empty()).copied()
    }

    /// A table may list a few long flags with one dash among flags that are bundled.
    fn is_long(&self, word: &str) -> bool {
        let (name, syntax) = (word.split('=').next().unwrap_or_default(), self.parsed.rules.syntax);
        word.starts_with("--")
            || syntax.single_dash
            || syntax.splits && name != word
            || name.len() > 2 && self.exact_rule(name).is_some()
    }

    fn long_flag(&mut self, arg: &'a Arg, suspect: bool) {
        let syntax = self.parsed.rules.syntax;
        let (written, value) = match words::assignment(arg) {
            Some((name, value)) => (name, Some(value)),
            None if text(arg).is_none() => return self.doubt(Doubt::PossibleFlag, arg),
            None => (prefix(arg), None),
        };
        if syntax.splits && value.as_ref().is_some_and(|value| self.may_choose_the_work(written, value)) {
            self.doubt(Doubt::PossibleCommand, arg);
        }
        let one_dash = written.strip_prefix('-').filter(|name| syntax.single_dash && name.starts_with('-'));
        if let Some(rule) = self.exact_rule(written).or_else(|| self.exact_rule(one_dash?)) {
            return self.flag(rule, value, arg, suspect);
        }
        let may_abbreviate = !syntax.exact && !syntax.single_dash && written.len() > 2;
        let longer =
            self.parsed.rules.flags.iter().filter(|rule| may_abbreviate && rule.name.starts_with(written));
        match longer.min_by_key(|rule| rule.acts.is_empty()).copied() {
            // Where flags go unlisted, this may be a whole flag of its own that takes no value.
            Some(rule) => {
                self.flag(rule, value, arg, suspect || syntax.coverage != Coverage::Closed);
                self.parsed.flags.last_mut().into_iter().for_each(|flag| flag.may_not_count &= suspect);
            }
            None => self.unlisted(arg, value.is_none()),
        }
    }

    /// Whether a value that is split from a flag which takes none would be the subcommand, or choose a mode.
    fn may_choose_the_work(&self, name: &str, value: &Arg) -> bool {
        let rules = &self.parsed.rules;
        self.parsed.operands.is_empty()
            && !(rules.commands.is_empty() && rules.modes.is_empty())
            && self.exact_rule(name).is_none_or(|rule| rule.takes == Takes::Nothing)
            && !matches!(text(value), Some("true" | "false"))
    }

    fn short_flags(&mut self, arg: &'a Arg, mut suspect: bool) {
        let letters = prefix(arg);
        let mut reported = false;
        for (at, letter) in letters.char_indices().skip(1) {
            let end = at + letter.len_utf8();
            let is_last = end == letters.len() && text(arg).is_some();
            match self.exact_rule(&format!("-{letter}")) {
                Some(rule) if rule.takes == Takes::Nothing => self.flag(rule, None, arg, suspect),
                Some(rule) => return self.flag(rule, (!is_last).then(|| after(arg, end)), arg, suspect),
                None if letter.is_ascii_digit() => {}
                None if reported => self.may_be_value = is_last,
                None => {
                    self.unlisted(arg, is_last);
                    (suspect, reported) = (true, true);
                }
            }
        }
        if words::gap(arg) > Some(Gap::Digits) {
            self.doubt(Doubt::PossibleFlag, arg);
        }
    }

    /// `tar xzf FILE`: the values follow in the order of their letters.
    fn old_style_bundle(&mut self) {
        let Some(arg) = self.args.get(1).filter(|arg| text(arg).is_some_and(|word| !word.starts_with('-')))
        else {
            return;
        };
        self.next = 2;
        for letter in prefix(arg).chars() {
            match self.exact_rule(&format!("-{letter}")) {
                Some(rule) => self.flag(rule, None, arg, false),
                None => self.unlisted(arg, false),
            }
        }
    }

    fn unlisted(&mut self, arg: &'a Arg, may_take_value: bool) {
        self.parsed.unlisted.push(arg);
        self.may_be_value = may_take_value;
        self.doubt(Doubt::UnknownFlag, arg);
    }

    fn flag(&mut self, rule: FlagRule, mut value: Option<Arg>, arg: &'a Arg, suspect: bool) {
        let wanted = match rule.takes {
            Takes::Nothing | Takes::Attached => 0,
            Takes::Value => usize::from(value.is_none()),
            Takes::Pair => 1 + usize::from(value.is_none()),
        };
        let mut span = arg.span;
        for _ in 0..wanted {
            let Some(next) = self.args.get(self.next) else { break };
            let is_flag_too = suspect && (prefix(next).starts_with('-') || words::may_be_flag(next));
            if is_flag_too {
                self.may_be_value = true;
            } else {
                self.next += 1;
            }
            // If the value vanishes, the next word takes its place.
            self.may_be_value |= words::is_many(next) && !matches!(next.value, Value::Glob { .. });
            if words::spills_flags(next) {
                self.doubt(Doubt::PossibleFlag, next);
            }
            span.end = span.end.max(next.span.end);
            value = Some(next.clone());
            // Only the first match is the value: the others are operands.
            let rules = &self.parsed.rules;
            if matches!(next.value, Value::Glob { many: true, .. })
                && !rules.syntax.ordered
                && rules.commands.is_empty()
            {
                self.parsed.operands.push(next);
            }
        }
        let may_not_count = suspect && !self.follows_negation(arg);
        self.parsed.flags.push(Flag { name: rule.name, value, span, acts: rule.acts, may_not_count });
    }

    /// `--no-NAME` takes no value, listed or not.
    fn follows_negation(&self, arg: &Arg) -> bool {
        let negation = self.parsed.unlisted.last().filter(|flag| prefix(flag).starts_with("--no-"));
        let before =
            self.args.iter().take(self.next).rev().skip_while(|word| !std::ptr::eq(*word, arg)).nth(1);
        negation.zip(before).is_some_and(|(negation, before)| std::ptr::eq(*negation, before))
    }
}
