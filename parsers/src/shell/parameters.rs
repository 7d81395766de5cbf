//! `$name` and `${name…}`.

use super::analyzer::Analyzer;
use super::expand::{Chunk, Reading, joined};
use super::patterns;
use super::state::Content;
use super::syntax::ast::{Operator, Parameter, Part, Word};
use super::syntax::is_name;
use super::values::widest;
use crate::EffectKind;
use crate::invocation::{Gap, Value};

/// The strings that a parameter selects: one, all of an array's, or with `None` none because it is unset.
type Selection = Option<Vec<Value>>;

impl Analyzer<'_> {
    /// `is_alone` says that the parameter is a whole argument.
    pub fn parameter(&mut self, parameter: &Parameter, quoted: bool, is_alone: bool) -> Vec<Reading> {
        let mut selections = self.select(parameter);
        let is_star = parameter.name == "*" || parameter.subscript.as_ref().and_then(Word::bare) == Some("*");
        let is_all = is_whole(parameter);
        // Text that touches a list of names extends only its first or last, and a joined list is no name at all.
        if is_all && (is_star || !is_alone) {
            let lists = selections.iter_mut().flatten().flatten().filter(|value| value.is_many());
            lists.for_each(|list| *list = Value::opaque(list.gap().max(Gap::NoFlag), !(is_star && quoted)));
        }
        match &parameter.operator {
            Operator::Slice(range) if plain_range(range).is_some() => {}
            Operator::Slice(_) | Operator::Unknown(_) | Operator::Default { sign: b'=' | b'?', .. } => {
                self.may_abort()
            }
            _ => {}
        }
        let has_default = matches!(parameter.operator, Operator::Default { .. });
        // Under `set -u` it ends the shell.
        self.possible_silences += usize::from(!has_default && selections.contains(&None));
        let selections = match &parameter.operator {
            Operator::Default { sign, or_empty, word } => {
                return self.default(parameter, selections, *sign, *or_empty, word, quoted);
            }
            Operator::Length => return vec![vec![Chunk::of(Value::Integer, quoted)]],
            Operator::Keys => {
                let gap = if self.is_indexed(&parameter.name) { Gap::Digits } else { Gap::Anything };
                return vec![vec![Chunk::of(Value::opaque(gap, true), quoted)]];
            }
            Operator::Plain => selections,
            operator => {
                let change = self.change(operator, parameter);
                let size: usize = selections
                    .iter()
                    .flatten()
                    .flatten()
                    .map(|value| value.size().min(patterns::LONGEST_SUBJECT).pow(2))
                    .sum();
                if !self.spend(size * 4) {
                    return vec![Vec::new()];
                }
                let changed = |value: &Value| change.apply(value).with_many(value.is_many() && is_all);
                let is_slice = is_all && matches!(operator, Operator::Slice(_) | Operator::Unknown(_));
                let apply = |selection: Selection| match selection {
                    None if matches!(operator, Operator::Unknown(_) | Operator::Replace { .. })
                        && matches!(change, Change::Unknown) =>
                    {
                        Some(vec![Value::anything()])
                    }
                    Some(values) if is_slice => Some(vec![widest(&values, true).scrambled().with_many(true)]),
                    other => other.map(|values| values.iter().map(changed).collect()),
                };
                selections.into_iter().map(apply).collect()
            }
        };
        let blank_joins = is_star && self.separators().is_some_and(|separators| separators.starts_with(' '));
        let reading = |selection: Selection| {
            let reading = chunks(selection, is_all, quoted);
            match (is_star && quoted, blank_joins) {
                (true, true) => vec![Chunk::Quoted(joined(reading))],
                (true, false) => vec![Chunk::Quoted(joined(reading).scrambled())],
                (false, _) => reading,
            }
        };
        selections.into_iter().map(reading).collect()
    }

    fn select(&mut self, parameter: &Parameter) -> Vec<Selection> {
        let name = parameter.name.as_str();
        let position = name.parse::<usize>().ok();
        let mut index = Some(0);
        if let Some(subscript) = parameter.subscript.as_ref().filter(|_| !is_whole(parameter)) {
            self.may_abort();
            self.subscript(name, subscript);
            // zsh counts elements from 1, so a subscript may select any.
            index = None;
        }
        let array = match position {
            Some(0) => "0",
            Some(position) => {
                index = Some(position - 1);
                "@"
            }
            None if name == "*" => "@",
            None => name,
        };
        let mut selections = Vec::new();
        for content in self.read(array, parameter.span) {
            let values = content.values();
            let is_exact = |index: usize| !values.iter().take(index + 1).any(Value::is_many);
            match (&content, index) {
                (Content::Unset | Content::Inherited, _) => selections.push(None),
                (Content::Scalar(value), None) => selections.push(Some(vec![value.scrambled()])),
                (Content::Scalar(_), _) => selections.push(Some(values.to_vec())),
                _ if is_whole(parameter) => selections.push(Some(values.to_vec())),
                (_, Some(index)) if position.is_some() && is_exact(index) => {
                    selections.push(values.get(index).map(|value| vec![value.clone()]));
                }
                _ => {
                    selections.extend(values.iter().map(|value| Some(vec![value.one_of()])));
                    selections.push(None);
                    // In zsh a bare `$array` is all of its elements.
                    if position.is_none() && index.is_some() && values.len() > 1 {
                        selections.push(Some(values.to_vec()));
                    }
                }
            }
        }
        selections
    }

    fn default(
        &mut self,
        parameter: &Parameter,
        selections: Vec<Selection>,
        sign: u8,
        or_empty: bool,
        word: &Word,
        quoted: bool,
    ) -> Vec<Reading> {
        let is_all = is_whole(parameter);
        let (mut present, mut may_be_missing) = (Vec::new(), false);
        for selection in selections {
            let (may_be, must_be) = match selection.as_deref() {
                None | Some([]) => (true, true),
                Some([Value::Text(text)]) => (or_empty && text.is_empty(), or_empty && text.is_empty()),
                Some([Value::Glob { .. }]) => (false, false),
                Some(_) => (true, false),
            };
            may_be_missing |= may_be;
            if !must_be {
                present.push(chunks(selection, is_all, quoted));
            }
        }
        // The word is expanded only if it is needed, so what it assigns may not happen.
        let before = self.state.clone();
        let mut others = self.expand_parts(&word.parts, word.span, &[]);
        self.join(&before);
        for chunk in others.iter_mut().flatten() {
            if let Chunk::Bare(text) = chunk {
                *chunk = Chunk::of(Value::Text(std::mem::take(text)), quoted);
            }
        }
        // Between quotes a tilde stays as it is.
        if quoted && matches!(word.parts.first(), Some(Part::Bare(text)) if text.starts_with('~')) {
            others = vec![vec![Chunk::Quoted(Value::opaque(Gap::NoFlag, false))]];
        }
        if quoted {
            others
                .iter_mut()
                .filter(|reading| reading.is_empty())
                .for_each(|empty| *empty = chunks(None, false, true));
        }
        if sign == b'+' {
            others.retain(|_| !present.is_empty());
            others.extend(may_be_missing.then(|| chunks(None, is_all, quoted)));
            return others;
        }
        if sign == b'=' && may_be_missing {
            let values: Vec<Value> = others.into_iter().map(joined).collect();
            others = values.iter().map(|value| vec![Chunk::of(value.clone(), quoted)]).collect();
            let before = self.state.clone();
            self.assign_values(&parameter.name, values, parameter.span);
            if !present.is_empty() || parameter.subscript.is_some() {
                self.join(&before);
            }
        }
        if may_be_missing && (sign != b'?' || present.is_empty()) {
            present.extend(others);
        }
        present
    }

    fn change(&mut self, operator: &Operator, parameter: &Parameter) -> Change {
        match operator {
            Operator::Trim { suffix, longest, pattern } => {
                let pattern = self.pattern(pattern);
                pattern.map_or(Change::Unknown, |pattern| Change::Trim {
                    pattern,
                    suffix: *suffix,
                    longest: *longest,
                })
            }
            Operator::Replace { all, word } => {
                let (from, to) = word.split_at('/');
                let from = self.pattern(&from).map(|pattern| patterns::fixed_start(&pattern));
                let to = self.pattern(&to).filter(|to| !to.contains(['&', '\\', '~']) && to.len() < 64);
                match (from, to) {
                    (Some((from, true)), Some(to))
                        if !from.is_empty() && !from.starts_with(['#', '%', '~']) =>
                    {
                        Change::Replace { from, to, count: if *all { usize::MAX } else { 1 } }
                    }
                    _ => Change::Unknown,
                }
            }
            Operator::Slice(expression) => {
                self.arithmetic(expression);
                Change::Cut(plain_range(expression))
            }
            Operator::Modified => Change::Modified,
            Operator::Recase(word) => {
                self.expand_joined(word);
                Change::Unknown
            }
            Operator::Unknown(word) => {
                self.unproven(parameter.span, "is an expansion that may run its value as code");
                self.expand_joined(word);
                for value in self.scalars(&parameter.name).iter().flatten() {
                    self.expand_again(value, parameter.span);
                    let name = value.as_text().filter(|name| is_name(name) && word.parts.is_empty());
                    self.blame(
                        EffectKind::ReadsVariable(name.map(str::to_owned)),
                        parameter.span,
                        self.source(parameter.span),
                    );
                }
                Change::Unknown
            }
            _ => Change::Unknown,
        }
    }

    /// The pattern that `word` spells, if there is just one.
    fn pattern(&mut self, word: &Word) -> Option<String> {
        let [reading] = self.expand_parts(&word.parts, word.span, &[]).try_into().ok()?;
        let piece = |chunk: Chunk| match chunk {
            Chunk::Bare(text) => Some(text),
            // Whether an expansion's result is live here depends on quotes that are no longer known.
            Chunk::Quoted(Value::Text(text)) | Chunk::Loose(Value::Text(text)) => {
                (patterns::escape(&text) == text).then_some(text)
            }
            _ => None,
        };
        reading.into_iter().map(piece).collect::<Option<String>>().filter(|pattern| !pattern.contains('('))
    }
}

/// What an operator does to a string.
enum Change {
    Trim {
        pattern: String,
        suffix: bool,
        longest: bool,
    },
    Replace {
        from: String,
        to: String,
        count: usize,
    },
    /// Holds the offset and the length, if they are plain numbers.
    Cut(Option<(usize, usize)>),
    /// Nothing in bash. In zsh, it keeps the head, the tail or another part of a path.
    Modified,
    Unknown,
}

impl Change {
    fn apply(&self, value: &Value) -> Value {
        let known = match (self, value) {
            (Self::Trim { pattern, suffix, longest }, Value::Text(text)) => {
                patterns::trim(text, pattern, *suffix, *longest).map(Value::text)
            }
            (Self::Replace { from, to, count }, Value::Text(text))
                if text.len() <= patterns::LONGEST_SUBJECT =>
            {
                Some(Value::Text(text.replacen(from, to, *count)))
            }
            (Self::Cut(Some((offset, length))), Value::Text(text)) if text.is_ascii() => {
                Some(Value::Text(text.chars().skip(*offset).take(*length).collect()))
            }
            (Self::Trim { pattern, suffix: true, .. }, Value::Glob { pattern: glob, .. }) => {
                trim_glob(glob, pattern)
            }
            _ => None,
        };
        let keeps_start = match self {
            Self::Trim { suffix: true, .. } | Self::Cut(Some((0, _))) => true,
            Self::Modified => value.as_text().is_none_or(|text| !text.contains("/-") && !text.contains(".-")),
            _ => false,
        };
        known.unwrap_or_else(|| match value.gap() {
            Gap::Digits if matches!(self, Self::Trim { .. } | Self::Cut(_)) => Value::Integer,
            gap if keeps_start => Value::opaque(gap.max(Gap::NoFlag), false),
            _ => value.scrambled(),
        })
    }
}

/// `${file%.txt}`, where `file` matches `*.txt`.
fn trim_glob(glob: &str, pattern: &str) -> Option<Value> {
    let (suffix, is_plain) = patterns::fixed_start(pattern);
    (is_plain && patterns::fixed_end(glob).ends_with(&suffix))
        .then(|| glob.strip_suffix(&suffix))?
        .map(|rest| Value::Glob { pattern: rest.to_owned(), many: true })
}

/// The offset and length in `${name:2:5}`, unless they need arithmetic. A leading zero means octal.
fn plain_range(range: &Word) -> Option<(usize, usize)> {
    let number =
        |text: &str| text.parse::<u8>().ok().filter(|number| number.to_string() == text).map(usize::from);
    match range.bare()?.split_once(':') {
        Some((offset, length)) => number(offset).zip(number(length)),
        None => Some((number(range.bare()?)?, usize::MAX)),
    }
}

fn is_whole(parameter: &Parameter) -> bool {
    let is_all = |text: &str| text == "@" || text == "*";
    is_all(&parameter.name) || parameter.subscript.as_ref().and_then(Word::bare).is_some_and(is_all)
}

fn chunks(selection: Selection, is_all: bool, quoted: bool) -> Reading {
    let values = selection.unwrap_or_else(|| if is_all { Vec::new() } else { vec![Value::text("")] });
    values.into_iter().flat_map(|value| [Chunk::Break, Chunk::of(value, quoted)]).skip(1).collect()
}
