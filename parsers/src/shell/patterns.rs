//! Bash patterns, in which a backslash quotes the next character.

const MAGIC: [char; 3] = ['*', '?', '['];

/// Longer texts are not matched against patterns, which takes more than linear time.
pub const LONGEST_SUBJECT: usize = 256;

pub fn escape(text: &str) -> String {
    let mut pattern = String::with_capacity(text.len());
    for next in text.chars() {
        if MAGIC.contains(&next) || matches!(next, '\\' | ']') {
            pattern.push('\\');
        }
        pattern.push(next);
    }
    pattern
}

pub fn has_magic(text: &str) -> bool {
    text.contains(MAGIC)
}

/// The text that every match begins with, and whether that is the whole pattern.
pub fn fixed_start(pattern: &str) -> (String, bool) {
    let last_bracket = pattern.rfind(']');
    let mut start = String::new();
    let mut chars = pattern.char_indices();
    while let Some((at, next)) = chars.next() {
        match next {
            '*' | '?' => return (start, false),
            '[' if last_bracket > Some(at + 1) => return (start, false),
            '\\' => start.extend(chars.next().map(|(_, escaped)| escaped)),
            _ => start.push(next),
        }
    }
    (start, true)
}

/// The text that every match ends with.
pub fn fixed_end(pattern: &str) -> &str {
    pattern.rsplit(['*', '?', ']', '\\']).next().unwrap_or_default()
}

/// Whether `text` matches. `None` for a bracket expression, whose meaning depends on the locale.
pub fn matches(pattern: &str, text: &str) -> Option<bool> {
    let has_bracket =
        pattern.split("\\\\").any(|part| part.matches('[').count() > part.matches("\\[").count());
    (!has_bracket && pattern.len().max(text.len()) <= LONGEST_SUBJECT)
        .then(|| crate::pattern::matches(pattern, text))
}

/// `${text#pattern}` and its kin.
pub fn trim<'a>(text: &'a str, pattern: &str, suffix: bool, longest: bool) -> Option<&'a str> {
    (text.len() <= LONGEST_SUBJECT).then_some(())?;
    let mut cuts: Vec<usize> = (0..=text.len()).filter(|&at| text.is_char_boundary(at)).collect();
    if suffix != longest {
        cuts.reverse();
    }
    for cut in cuts {
        let (head, tail) = text.split_at_checked(cut)?;
        let (removed, kept) = if suffix { (tail, head) } else { (head, tail) };
        if matches(pattern, removed)? {
            return Some(kept);
        }
    }
    Some(text)
}
