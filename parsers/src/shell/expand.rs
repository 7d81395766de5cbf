//! Words to arguments. Where a variable may hold several values, a word has several readings.

use std::borrow::Cow;

use super::analyzer::Analyzer;
use super::braces::{self, Braces};
use super::limits::{ALTERNATIVES, STEP, WORK};
use super::state::Open;
use super::syntax::ast::{Expansion, Node, Part, Word};
use super::syntax::is_name;
use super::values::widest;
use crate::Span;
use crate::invocation::{Arg, Gap, Stream, Value};

/// A piece of a word after its expansions, before it is split and globbed.
#[derive(Debug, Clone, PartialEq)]
pub enum Chunk {
    /// Unquoted text, which is globbed.
    Bare(String),
    Quoted(Value),
    /// The result of an unquoted expansion, which is split and globbed.
    Loose(Value),
    /// The boundary between two elements of `"$@"`.
    Break,
}

pub type Reading = Vec<Chunk>;

impl Chunk {
    pub fn of(value: Value, quoted: bool) -> Self {
        if quoted { Self::Quoted(value) } else { Self::Loose(value) }
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Bare(text) => Value::Text(text),
            Self::Quoted(value) | Self::Loose(value) => value,
            Self::Break => Value::text(" "),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Bare(text) => text.len(),
                Self::Quoted(value) | Self::Loose(value) => value.size(),
                Self::Break => 0,
            }
    }
}

pub fn joined(reading: Reading) -> Value {
    reading.into_iter().map(Chunk::into_value).fold(Value::text(""), Value::followed_by)
}

/// Each of `firsts` followed by each of `seconds`. Past the limit, `merge` stands for all the seconds.
fn product<T: Clone>(
    firsts: Vec<Vec<T>>,
    mut seconds: Vec<Vec<T>>,
    merge: impl FnOnce(Vec<Vec<T>>) -> T,
) -> Vec<Vec<T>> {
    if firsts.len() * seconds.len() > ALTERNATIVES {
        seconds = vec![vec![merge(seconds)]];
    }
    let extended = |mut first: Vec<T>, second: &[T]| {
        first.extend_from_slice(second);
        first
    };
    match seconds.as_slice() {
        [only] => firsts.into_iter().map(|first| extended(first, only)).collect(),
        _ => firsts
            .iter()
            .flat_map(|first| seconds.iter().map(|second| extended(first.clone(), second)))
            .collect(),
    }
}

impl Analyzer<'_> {
    /// The argument lists that the words may become.
    pub fn expand_words(&mut self, words: &[Word]) -> Vec<Vec<Arg>> {
        let mut lists = vec![Vec::new()];
        for word in words {
            for parts in self.without_braces(word) {
                let mut choices: Vec<Vec<Arg>> = Vec::new();
                for reading in self.expand_argument(&parts, word.span) {
                    let args = self
                        .fields(reading, word.span)
                        .into_iter()
                        .map(|value| Arg { value, span: word.span });
                    let args = args.collect();
                    if !choices.contains(&args) {
                        choices.push(args);
                    }
                }
                let size: usize = choices.iter().flatten().map(|arg| arg.value.size() + STEP).sum();
                if !self.spend(size * lists.len()) {
                    return Vec::new();
                }
                lists = product(lists, choices, |choices| {
                    let many =
                        choices.iter().any(|args| !matches!(args.as_slice(), [one] if !one.value.is_many()));
                    Arg {
                        value: widest(choices.iter().flatten().map(|arg| &arg.value), many),
                        span: word.span,
                    }
                });
            }
        }
        lists
    }

    /// The strings that a word may become where it is neither split nor globbed.
    pub fn expand_joined(&mut self, word: &Word) -> Vec<Value> {
        self.expand_parts(&word.parts, word.span, &[]).into_iter().map(joined).collect()
    }

    pub fn without_braces<'w>(&mut self, word: &'w Word) -> Vec<Cow<'w, [Part]>> {
        let (braces, work) = braces::expand(&word.parts);
        self.spend(work);
        match braces {
            Braces::Absent => vec![Cow::Borrowed(&word.parts)],
            Braces::Words(words) => {
                self.bashism(word.span);
                words.into_iter().map(Cow::Owned).collect()
            }
            Braces::Unlisted if work > braces::MOST_WORK => {
                self.exceed(&WORK);
                Vec::new()
            }
            Braces::Unlisted => {
                self.unproven(word.span, "has braces whose words phasewall cannot list");
                let unknown = Part::Expansion { what: Expansion::Bytes.into(), quoted: false };
                vec![Cow::Owned([&[unknown], word.parts.as_slice()].concat())]
            }
        }
    }

    fn expand_argument(&mut self, parts: &[Part], span: Span) -> Vec<Reading> {
        if let [Part::Expansion { what, quoted }] = parts
            && let Expansion::Parameter(parameter) = &**what
        {
            let mut readings = self.parameter(parameter, *quoted, true);
            self.spend(readings.iter().flatten().map(Chunk::size).sum());
            readings.dedup();
            return readings;
        }
        let first = if let Some(Part::Bare(text)) = parts.first() { text.as_str() } else { "" };
        if first
            .strip_prefix('=')
            .is_some_and(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()))
        {
            // zsh replaces `=name` with the path of that program.
            self.expand_parts(parts, span, &[]);
            return vec![vec![Chunk::Quoted(Value::opaque(Gap::NoFlag, false))]];
        }
        match first.split_once('=') {
            Some((name, _)) if is_name(name) => self.expand_assigned(name, parts, span, &['=', ':']),
            _ => self.expand_parts(parts, span, &[]),
        }
    }

    /// A tilde is expanded at the start and after any of `tilde_after`.
    pub fn expand_parts(&mut self, parts: &[Part], span: Span, tilde_after: &[char]) -> Vec<Reading> {
        let mut readings = vec![Vec::new()];
        for (index, part) in parts.iter().enumerate() {
            let choices = match part {
                Part::Bare(text) if text.contains('~') => {
                    vec![self.tildes(text, index == 0, index + 1 == parts.len(), tilde_after)]
                }
                Part::Bare(text) => vec![vec![Chunk::Bare(text.clone())]],
                Part::Quoted(text) => vec![vec![Chunk::Quoted(Value::text(text))]],
                Part::Expansion { what, quoted } => self.expansion(what, *quoted, span),
            };
            if !self.spend(choices.iter().flatten().map(Chunk::size).sum::<usize>() * readings.len()) {
                return vec![Vec::new()];
            }
            readings = product(readings, choices, |choices| {
                let is_single =
                    |reading: &Reading| matches!(reading.as_slice(), [Chunk::Quoted(one)] if !one.is_many());
                let many = !choices.iter().all(is_single);
                let values: Vec<Value> = choices.into_iter().map(joined).collect();
                Chunk::of(widest(&values, many), !many)
            });
        }
        readings
    }

    fn tildes(&mut self, text: &str, is_first: bool, is_last: bool, tilde_after: &[char]) -> Reading {
        let mut chunks = Vec::new();
        let mut may_expand = is_first;
        let mut seen_equals = false;
        for segment in text.split_inclusive(tilde_after) {
            if !self.spend(0) {
                break;
            }
            let end = segment
                .find(['/', ':'])
                .or((is_last && !segment.ends_with(tilde_after)).then_some(segment.len()));
            let (prefix, rest) = end.and_then(|end| segment.split_at_checked(end)).unwrap_or(("", segment));
            match prefix.strip_prefix('~').filter(|_| may_expand) {
                Some(user) => {
                    chunks.extend([Chunk::Quoted(self.home_of(user)), Chunk::Bare(rest.to_owned())])
                }
                None => chunks.push(Chunk::Bare(segment.to_owned())),
            }
            may_expand = segment.ends_with(':') || !std::mem::replace(&mut seen_equals, true);
        }
        chunks
    }

    fn home_of(&mut self, user: &str) -> Value {
        let name = match user {
            "" => "HOME",
            "+" => "PWD",
            "-" => "OLDPWD",
            _ => return Value::opaque(Gap::NoFlag, false),
        };
        match self.scalars(name).as_slice() {
            [Some(only)] => only.clone(),
            several => Value::opaque(widest(several.iter().flatten(), true).gap().max(Gap::NoFlag), false),
        }
    }

    fn expansion(&mut self, what: &Expansion, quoted: bool, span: Span) -> Vec<Reading> {
        let chunk = match what {
            Expansion::Parameter(parameter) => return self.parameter(parameter, quoted, false),
            Expansion::Command(body) => {
                let values = self.substitutes(body);
                return values.into_iter().map(|value| vec![Chunk::of(value, quoted)]).collect();
            }
            Expansion::Arithmetic(expression) => {
                self.may_abort();
                self.arithmetic(expression);
                Chunk::of(Value::Integer, quoted)
            }
            Expansion::Process { body, fed } => Chunk::Quoted(self.process_substitution(body, *fed, span)),
            Expansion::Numbers => Chunk::Quoted(Value::opaque(Gap::Digits, true)),
            Expansion::Bytes => Chunk::of(Value::anything(), quoted),
        };
        vec![vec![chunk]]
    }

    pub fn substitute(&mut self, body: &Node) -> Stream {
        let within = self.within.map(|within| crate::Within { first_word: None, ..within });
        let outer = std::mem::replace(&mut self.within, within);
        let output = self.captured(body);
        self.within = outer;
        output
    }

    /// Bash names the pipes of a command `/dev/fd/63`, `/dev/fd/62` and so on down.
    fn process_substitution(&mut self, body: &Node, fed: bool, span: Span) -> Value {
        let input = self.state.descriptor(0);
        if fed {
            self.state.open(0, Open::pipe(Stream::Unknown(Gap::Anything)));
        }
        let output = self.substitute(body);
        if fed {
            self.state.open(0, input);
            self.scope.has_stray_output |= output != Stream::empty();
        }
        let number = 63 - self.scope.pipes % 32;
        self.scope.pipes += 1;
        if self.scope.pipes > 32 {
            self.unproven(span, "has more process substitutions than phasewall follows");
        }
        self.state.open(number, Open::pipe(if fed { Stream::Unknown(Gap::Anything) } else { output }));
        Value::Text(format!("/dev/fd/{number}"))
    }
}
