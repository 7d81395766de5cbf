//! Splitting at `IFS`, and globs.

use super::analyzer::Analyzer;
use super::expand::{Chunk, Reading};
use super::patterns;
use crate::Span;
use crate::invocation::{Gap, Value};

pub const BLANKS: &str = " \t\n";

/// The parts of one argument, each with whether its glob characters are live.
type Field = Vec<(Value, bool)>;

impl Analyzer<'_> {
    pub fn fields(&mut self, reading: Reading, span: Span) -> Vec<Value> {
        let mut fields: Vec<Field> = vec![Vec::new()];
        // Unquoted digits that are missing leave no word behind.
        if let [Chunk::Loose(value @ (Value::Integer | Value::Unknown { .. }))] = reading.as_slice()
            && value.gap().is_one_number_or_stamp()
            && self.separators().is_some_and(|separators| separators == BLANKS)
        {
            let (pieces, gap) = value.clone().into_pieces();
            return vec![Value::Unknown { many: pieces.concat().is_empty(), pieces, gap }];
        }
        for chunk in reading {
            let part = match chunk {
                Chunk::Bare(text) if text.is_empty() => continue,
                Chunk::Bare(text) => {
                    if text.contains("[^") {
                        self.bashism(span);
                    }
                    (Value::Text(text), true)
                }
                Chunk::Quoted(value) => (value, false),
                Chunk::Break => {
                    fields.push(Vec::new());
                    continue;
                }
                Chunk::Loose(value) => match (value, self.separators()) {
                    (Value::Text(text), Some(separators)) if splits_simply(&text, &separators) => {
                        self.split(&text, &separators, &mut fields, span);
                        continue;
                    }
                    (value, separators) => (self.split_unknown(value, separators.as_deref()), false),
                },
            };
            fields.last_mut().into_iter().for_each(|field| field.push(part.clone()));
        }
        fields.into_iter().filter(|field| !field.is_empty()).map(|field| self.argument(field)).collect()
    }

    /// The value of `IFS`, if it is known.
    pub fn separators(&mut self) -> Option<String> {
        match self.scalars("IFS").as_slice() {
            [None] => Some(BLANKS.to_owned()),
            [Some(Value::Text(separators))] => Some(separators.clone()),
            _ => None,
        }
    }

    fn split(&mut self, text: &str, separators: &str, fields: &mut Vec<Field>, span: Span) {
        let is_separator = |next: char| separators.contains(next);
        if text.contains(is_separator) && text.contains([';', '{', '(', '|', '>']) {
            self.unproven(span, "is several words in bash, but in zsh one that could be a script");
        }
        for (index, word) in text.split(is_separator).enumerate() {
            if index > 0 {
                fields.push(Vec::new());
            }
            if !self.spend(0) {
                return;
            }
            if let Some(field) = fields.last_mut().filter(|_| !word.is_empty()) {
                field.push((Value::text(word), true));
            }
        }
    }

    fn split_unknown(&mut self, value: Value, separators: Option<&str>) -> Value {
        let splits_at_blanks = separators.is_some_and(|all| all.chars().all(|next| BLANKS.contains(next)));
        let is_plain =
            |piece: &String| !piece.contains(|next| BLANKS.contains(next)) && !patterns::has_magic(piece);
        match &value {
            _ if !splits_at_blanks => value.scrambled().with_many(true),
            Value::Integer => value,
            // A name may itself hold a `*`, which is then expanded.
            Value::Glob { many: false, .. } => self.split_unknown(value.with_many(true), separators),
            Value::Glob { .. } | Value::Paths { .. } => {
                self.split_names(&value).map_or(value, |gap| Value::opaque(gap, true))
            }
            Value::Unknown { pieces, gap, .. }
                if gap.is_one_number_or_stamp() && pieces.iter().all(is_plain) =>
            {
                value
            }
            Value::Unknown { pieces, gap, .. } if *gap <= Gap::NoFlag && pieces.iter().all(is_plain) => {
                value.with_many(true)
            }
            Value::Unknown { .. } => Value::opaque(value.gap(), true),
            _ => value.scrambled().with_many(true),
        }
    }

    fn argument(&mut self, field: Field) -> Value {
        let is_glob =
            |(value, live): &(Value, bool)| *live && value.as_text().is_some_and(patterns::has_magic);
        if !field.iter().any(is_glob) {
            return field.into_iter().map(|(value, _)| value).fold(Value::text(""), Value::followed_by);
        }
        if let Some(texts) = field.iter().map(|(value, _)| value.as_text()).collect::<Option<Vec<_>>>() {
            let pattern = texts
                .iter()
                .zip(&field)
                .map(|(&text, (_, live))| if *live { text.into() } else { patterns::escape(text) });
            return self.glob(pattern.collect(), texts.concat());
        }
        let mut whole = Value::text("");
        for part in field {
            let next = match &part.0 {
                Value::Text(pattern) if is_glob(&part) => {
                    // Unless something is sure to come before it, the pattern could match a flag.
                    let may_lead = matches!(&whole, Value::Text(text) if text.is_empty())
                        || matches!(&whole, Value::Unknown { pieces, .. } if pieces.iter().all(String::is_empty));
                    let hides_flag = may_lead && patterns::fixed_start(pattern).0.is_empty();
                    if hides_flag {
                        Value::opaque(Gap::Anything, true)
                    } else {
                        Value::Glob { pattern: pattern.clone(), many: true }
                    }
                }
                _ => part.0,
            };
            whole = whole.followed_by(next);
        }
        whole
    }
}

/// Separators that are not blanks can make empty words, and a backslash in a pattern quotes.
fn splits_simply(text: &str, separators: &str) -> bool {
    let is_hard = |next: char| separators.contains(next) && !BLANKS.contains(next);
    separators.len() <= 16 && !text.contains(is_hard) && !(text.contains('\\') && patterns::has_magic(text))
}
