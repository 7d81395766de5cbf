//! Questions about arguments that may be only partly known.

use super::table::listed;
use crate::Target;
use crate::invocation::{Arg, Gap, Stream, Value};

/// Each unknown number in a program's text doubles the ways to read it.
const MAX_NUMBERS: usize = 6;

pub fn text(arg: &Arg) -> Option<&str> {
    match &arg.value {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

/// Whether it is known text that fits one of these space-separated patterns.
pub fn is_among(arg: &Arg, patterns: &str) -> bool {
    text(arg).is_some_and(|word| listed(patterns, word))
}

/// The text that the argument is sure to begin with.
pub fn prefix(arg: &Arg) -> &str {
    match &arg.value {
        Value::Text(text) => text,
        Value::Glob { pattern, .. } => before_magic(pattern),
        Value::Unknown { pieces, .. } => pieces.first().map_or("", String::as_str),
        Value::Paths { .. } | Value::Integer => "",
    }
}

fn before_magic(pattern: &str) -> &str {
    pattern.split(['*', '?', '[', '\\']).next().unwrap_or_default()
}

/// The argument without the first `length` bytes of its [`prefix`].
pub fn after(arg: &Arg, length: usize) -> Arg {
    let mut rest = arg.clone();
    let start = match &mut rest.value {
        Value::Text(text) | Value::Glob { pattern: text, .. } => Some(text),
        Value::Unknown { pieces, .. } => pieces.first_mut(),
        Value::Paths { .. } | Value::Integer => None,
    };
    if let Some(start) = start {
        *start = start.get(length..).unwrap_or_default().to_owned();
    }
    rest
}

pub fn strip(arg: &Arg, start: &str) -> Option<Arg> {
    prefix(arg).starts_with(start).then(|| after(arg, start.len()))
}

/// Splits `NAME=VALUE`.
pub fn assignment(arg: &Arg) -> Option<(&str, Arg)> {
    let (name, _) = prefix(arg).split_once('=')?;
    Some((name, after(arg, name.len() + 1)))
}

/// Other text that stands where `arg` does in the line.
pub fn literal(text: impl Into<String>, arg: &Arg) -> Arg {
    Arg { value: Value::Text(text.into()), span: arg.span }
}

/// The argument's text, with `filler` for each part that is unknown.
pub fn sketch(arg: &Arg, filler: &str) -> String {
    match &arg.value {
        Value::Text(text) | Value::Glob { pattern: text, .. } => text.clone(),
        Value::Unknown { pieces, .. } if pieces.len() > 1 => pieces.join(filler),
        Value::Unknown { pieces, .. } => pieces.concat() + filler,
        Value::Paths { .. } | Value::Integer => filler.to_owned(),
    }
}

/// The worst that the unknown parts of the argument hold, if it has any.
pub fn gap(arg: &Arg) -> Option<Gap> {
    match &arg.value {
        Value::Text(_) => None,
        Value::Integer => Some(Gap::Digits),
        Value::Glob { .. } | Value::Paths { .. } => Some(Gap::NoFlag),
        Value::Unknown { gap, .. } => Some(*gap),
    }
}

/// Each text that a program in some language may have, if nothing but numbers and time stamps is unknown in it.
/// A command that fails prints nothing, so any of them may be missing, which joins what stands around it.
pub fn readings(arg: &Arg) -> Option<Vec<String>> {
    let filler = match gap(arg) {
        None => return Some(vec![text(arg)?.to_owned()]),
        Some(Gap::Digits) => "1",
        // With its dash it cannot pass for a sed address, after which a real stamp's `T` is a command.
        Some(Gap::Stamp) => "1-1",
        Some(_) => return None,
    };
    let outline = sketch(arg, "\0");
    if outline.contains("\\\0") || outline.matches('\0').count() > MAX_NUMBERS {
        return None;
    }
    let mut pieces = outline.split('\0');
    let first = vec![pieces.next()?.to_owned()];
    Some(pieces.fold(first, |starts, piece| {
        starts
            .iter()
            .flat_map(|start| [format!("{start}{filler}{piece}"), format!("{start}{piece}")])
            .collect()
    }))
}

/// The same for a program into which a search's line numbers go. There may be several, one a line.
pub fn readings_with_lines(arg: &Arg) -> Option<Vec<String>> {
    let Value::Unknown { pieces, gap: Gap::Numbers, many: false } = &arg.value else { return None };
    readings(&Arg {
        value: Value::Unknown { pieces: pieces.clone(), gap: Gap::Digits, many: false },
        span: arg.span,
    })
}

/// Whether it may become several arguments, or none.
pub fn is_many(arg: &Arg) -> bool {
    arg.value.is_many()
}

/// Whether splitting it may yield a flag.
pub fn spills_flags(arg: &Arg) -> bool {
    is_many(arg) && gap(arg) >= Some(Gap::Anything)
}

/// Whether a flag may hide in its unknown parts.
pub fn may_be_flag(arg: &Arg) -> bool {
    let Value::Unknown { pieces, gap, .. } = &arg.value else { return false };
    let dash_may_lead =
        pieces.iter().find(|piece| !piece.is_empty()).is_some_and(|piece| piece.starts_with('-'));
    spills_flags(arg) || dash_may_lead || (prefix(arg).is_empty() && *gap >= Gap::Anything)
}

/// A negative number before a letter is a bundle of flags, as in `curl -4ofile`.
pub fn may_be_digit_flags(arg: &Arg) -> bool {
    let Value::Unknown { pieces, gap: Gap::Digits | Gap::Numbers, .. } = &arg.value else { return false };
    let rest = pieces.concat();
    prefix(arg).is_empty()
        && rest.trim_start_matches(|next: char| next.is_ascii_digit()).starts_with(char::is_alphabetic)
}

pub fn unknown(gap: Gap, many: bool) -> Value {
    Value::Unknown { pieces: vec![String::new(), String::new()], gap, many }
}

pub fn is_unseen(stream: &Stream) -> bool {
    *stream == Stream::Unknown(Gap::Unseen)
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Everything at or below `target`, or only the entries with one of these names.
pub fn below(target: Target, names: &[String]) -> Target {
    let folder = match target {
        Target::Path(folder) | Target::Below { folder, .. } => folder,
        Target::Glob(pattern) => match before_magic(&pattern).rsplit_once('/') {
            Some((folder, _)) if !pattern.contains("..") => format!("{folder}/"),
            _ => return Target::Unknown,
        },
        Target::Unknown => return Target::Unknown,
    };
    Target::Below { folder, names: names.to_vec() }
}
