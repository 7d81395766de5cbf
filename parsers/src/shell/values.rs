//! What is known of strings and streams, and how that knowledge combines.

use super::paths::LONGEST_PATH;
use super::patterns;
use crate::Target;
use crate::invocation::{Gap, Stream, Value};

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn opaque(gap: Gap, many: bool) -> Self {
        Self::Unknown { pieces: vec![String::new(), String::new()], gap, many }
    }

    /// One string, of which nothing is known.
    pub fn anything() -> Self {
        Self::opaque(Gap::Anything, false)
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_many(&self) -> bool {
        matches!(
            self,
            Self::Glob { many: true, .. } | Self::Paths { many: true, .. } | Self::Unknown { many: true, .. }
        )
    }

    pub fn with_many(mut self, wanted: bool) -> Self {
        if let Self::Glob { many, .. } | Self::Paths { many, .. } | Self::Unknown { many, .. } = &mut self {
            *many = wanted;
        }
        self
    }

    /// One word of the many that this may stand for.
    pub fn one_of(&self) -> Self {
        if self.is_many() && self.gap() <= Gap::Numbers {
            Self::Integer
        } else {
            self.clone().with_many(false)
        }
    }

    /// The worst that the whole string can be.
    pub fn gap(&self) -> Gap {
        match self {
            Self::Text(text) => gap_of(text),
            Self::Integer => Gap::Digits,
            Self::Glob { .. } | Self::Paths { .. } => Gap::NoFlag,
            // A gap may be empty.
            Self::Unknown { pieces, gap, .. } => {
                gap_of(&pieces.join("0")).or(gap_of(&pieces.concat())).or(*gap)
            }
        }
    }

    /// The value of a string that is computed from this one in a way that is not followed.
    pub fn scrambled(&self) -> Self {
        Self::opaque(self.gap().max(Gap::Anything), false)
    }

    pub fn may_be_flag(&self) -> bool {
        let (pieces, gap) = self.clone().into_pieces();
        let first = pieces.first().map_or("", String::as_str);
        first.starts_with('-') || (gap >= Gap::Anything && (first.is_empty() || self.is_many()))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) | Self::Glob { pattern: text, .. } => text.len(),
            Self::Unknown { pieces, .. } => {
                pieces.iter().map(|piece| piece.len() + size_of::<String>()).sum()
            }
            Self::Paths { target, .. } => target.size(),
            Self::Integer => 0,
        }
    }

    /// The known pieces, and the worst that lies between them.
    pub fn into_pieces(self) -> (Vec<String>, Gap) {
        match self {
            Self::Text(text) => (vec![text], Gap::Digits),
            Self::Glob { pattern, .. } => (
                vec![patterns::fixed_start(&pattern).0, patterns::fixed_end(&pattern).to_owned()],
                Gap::NoFlag,
            ),
            Self::Unknown { pieces, gap, .. } if pieces.len() > 1 => (pieces, gap),
            Self::Unknown { pieces, gap, .. } => (vec![pieces.concat(), String::new()], gap),
            other => (vec![String::new(), String::new()], other.gap()),
        }
    }

    /// The two strings, one after the other.
    pub fn followed_by(self, next: Self) -> Self {
        let many = self.is_many() || next.is_many();
        let glob = |pattern| Self::Glob { pattern, many };
        match (self, next) {
            (Self::Text(empty), other) | (other, Self::Text(empty)) if empty.is_empty() => other,
            (Self::Text(first), Self::Text(second)) => Self::Text(first + &second),
            (Self::Glob { pattern, .. }, Self::Text(end)) => glob(pattern + &patterns::escape(&end)),
            (Self::Glob { pattern: start, .. }, Self::Glob { pattern, .. }) => glob(start + &pattern),
            (Self::Text(start), Self::Glob { pattern, .. }) if !start.starts_with('-') => {
                glob(patterns::escape(&start) + &pattern)
            }
            (first, second) => first.longer_path(&second).unwrap_or_else(|| first.pieces_followed_by(second)),
        }
    }

    fn longer_path(&self, next: &Self) -> Option<Self> {
        let Self::Paths { target, many } = self else { return None };
        let target = match (target, next) {
            (Target::Path(path), Self::Text(rest)) => Target::Path(format!("{path}{rest}")),
            (Target::Path(path), Self::Glob { pattern: rest, .. }) => {
                Target::Glob(patterns::escape(path) + rest)
            }
            (Target::Glob(pattern), Self::Text(rest)) => {
                Target::Glob(pattern.clone() + &patterns::escape(rest))
            }
            (Target::Glob(pattern), Self::Glob { pattern: rest, .. }) => Target::Glob(pattern.clone() + rest),
            // With `many` the search may have found nothing, and then `rest` would stand alone.
            (Target::Below { .. }, Self::Text(rest)) if !many => target.extended(rest),
            _ => return None,
        };
        Some(Self::Paths { target, many: *many || next.is_many() })
    }

    fn pieces_followed_by(self, next: Self) -> Self {
        let many = [&self, &next].iter().any(|value| value.is_many());
        let (mut pieces, first_gap) = self.into_pieces();
        let (next_pieces, next_gap) = next.into_pieces();
        let mut next_pieces = next_pieces.into_iter();
        let joint = next_pieces.next().unwrap_or_default();
        // A gap may be empty, and so let a dash come first.
        let exposes_dash = joint.starts_with('-') && pieces.len() > 1 && pieces.iter().all(String::is_empty);
        let least =
            if exposes_dash && !first_gap.is_one_number_or_stamp() { Gap::Anything } else { Gap::Digits };
        if let Some(last) = pieces.last_mut() {
            last.push_str(&joint);
        }
        pieces.extend(next_pieces);
        Self::Unknown { pieces, gap: first_gap.or(next_gap).or(least), many }
    }
}

fn gap_of(text: &str) -> Gap {
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'\n') {
        if text.contains('\n') { Gap::Numbers } else { Gap::Digits }
    } else if text.len() > LONGEST_PATH || text.split(char::is_whitespace).any(may_become_flag) {
        Gap::Anything
    } else {
        Gap::NoFlag
    }
}

/// As it is, through a glob, or once `xargs` or `read` has taken its quotes away.
fn may_become_flag(word: &str) -> bool {
    word.starts_with(['-', '*', '?', '[', '\'', '"', '\\']) || word.get(1..2) == Some("(")
}

/// One value that covers all of `values`.
pub fn widest<'a>(values: impl IntoIterator<Item = &'a Value>, many: bool) -> Value {
    match values.into_iter().map(Value::gap).reduce(Gap::or).unwrap_or(Gap::Digits) {
        Gap::Digits if !many => Value::Integer,
        gap => Value::opaque(gap, many),
    }
}

impl Target {
    /// The folder or file at or below which everything named lies.
    pub(crate) fn base(&self) -> Option<String> {
        match self {
            Self::Path(path) | Self::Below { folder: path, .. } => {
                Some(path.trim_end_matches('/').to_owned())
            }
            Self::Glob(pattern) => {
                patterns::fixed_start(pattern).0.rsplit_once('/').map(|(folder, _)| folder.to_owned())
            }
            Self::Unknown => None,
        }
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Path(text) | Self::Glob(text) => text.len(),
            Self::Below { folder, names } => folder.len() + names.iter().map(String::len).sum::<usize>(),
            Self::Unknown => 0,
        }
    }

    /// What the entries of a search become once `rest` is added to their paths.
    pub(super) fn extended(&self, rest: &str) -> Self {
        let Self::Below { folder, names } = self else { return Self::Unknown };
        let names = match rest.rsplit_once('/') {
            _ if rest.contains("..") => return Self::Unknown,
            Some((_, "")) if rest == "/" => names.clone(),
            Some((_, "" | ".")) if rest.starts_with('/') => Vec::new(),
            Some((_, last)) if rest.starts_with('/') => vec![patterns::escape(last)],
            None if !names.is_empty() => {
                names.iter().map(|name| name.clone() + &patterns::escape(rest)).collect()
            }
            _ => return Self::Unknown,
        };
        Self::Below { folder: folder.clone(), names }
    }
}

impl Stream {
    pub fn empty() -> Self {
        Self::Text(String::new())
    }

    pub fn gap(&self) -> Gap {
        match self {
            Self::Text(text) => gap_of(text),
            Self::Paths(_) => Gap::NoFlag,
            Self::Unknown(gap) => *gap,
            Self::Inherited | Self::File(_) | Self::Keyed { .. } => Gap::Anything,
        }
    }

    /// The stream mixed with text of which nothing is known.
    pub fn scrambled(&self) -> Self {
        Self::Unknown(self.gap().max(Gap::Anything))
    }

    pub fn followed_by(self, next: Self) -> Self {
        match (self, next) {
            (Self::Text(empty), other) | (other, Self::Text(empty)) if empty.is_empty() => other,
            (Self::Text(first), Self::Text(second)) => Self::Text(first + &second),
            (Self::Paths(first), Self::Paths(second)) if first == second => Self::Paths(first),
            (first, second) => Self::Unknown(first.gap().or(second.gap()).or(Gap::Numbers)),
        }
    }

    /// The output of something that runs any number of times, or not at all.
    pub fn repeated(self) -> Self {
        match self {
            Self::Text(text) if !text.is_empty() => Self::Unknown(gap_of(&text).max(Gap::Numbers)),
            Self::File(_) | Self::Inherited => Self::Unknown(Gap::Anything),
            Self::Unknown(gap) => Self::Unknown(gap.or(Gap::Numbers)),
            Self::Keyed { key, end } => Self::Keyed { key: key.or(Gap::Numbers), end },
            Self::Paths(Target::Path(path)) => Self::Paths(Target::Glob(patterns::escape(&path))),
            other => other,
        }
    }

    /// The output of something that runs once, or not at all.
    pub fn or_nothing(self) -> Self {
        if matches!(self, Self::Unknown(_)) { self } else { self.repeated() }
    }

    /// What `$( … )` makes of the output.
    pub fn substituted(self) -> Value {
        match self {
            Self::Text(text) => Value::text(text.trim_end_matches('\n')),
            Self::Paths(target) => Value::Paths { many: matches!(target, Target::Below { .. }), target },
            Self::Unknown(Gap::Digits) => Value::Integer,
            other => Value::opaque(other.gap(), false),
        }
    }
}
