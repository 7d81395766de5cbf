//! Bash's patterns for one name, matched without compiling them, since each is used once.

/// Whether `text` holds a `*`, `?` or `[` that no backslash quotes.
pub fn is_pattern(text: &str) -> bool {
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => drop(characters.next()),
            '*' | '?' | '[' => return true,
            _ => {}
        }
    }
    false
}

/// The pattern as a plain name, which is what bash passes on when nothing matches.
pub fn unquoted(pattern: &str) -> String {
    let mut characters = pattern.chars();
    let next = || {
        characters.next().map(|first| if first == '\\' { characters.next().unwrap_or(first) } else { first })
    };
    std::iter::from_fn(next).collect()
}

pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern, name);
    let mut after_star = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            after_star = Some((pattern, name));
            continue;
        }
        let Some((character, rest_of_name)) = split_first(name) else { return pattern.is_empty() };
        if let Some(rest) = take_one(pattern, character) {
            (pattern, name) = (rest, rest_of_name);
            continue;
        }
        let Some((retry, from)) = after_star else { return false };
        (pattern, name) = (retry, split_first(from).map_or("", |(_, rest)| rest));
        after_star = Some((pattern, name));
    }
}

/// Whether `name` is among those that a [`crate::Target::Below`] is narrowed to.
pub fn selects(names: &[String], name: &str) -> bool {
    names.is_empty() || names.iter().any(|pattern| matches(pattern, name))
}

/// Whether the pattern picks nearly every name, as `*` and `.[!.]*` do.
pub fn is_sweeping(pattern: &str) -> bool {
    ["zq9", ".zq9", "zq9.zq9"].iter().any(|any_name| matches(pattern, any_name))
}

fn split_first(text: &str) -> Option<(char, &str)> {
    let mut characters = text.chars();
    Some((characters.next()?, characters.as_str()))
}

/// The rest of the pattern, if its first item accepts `character`.
fn take_one(pattern: &str, character: char) -> Option<&str> {
    let (first, rest) = split_first(pattern)?;
    let (accepted, rest) = match first {
        '?' => (true, rest),
        '\\' => {
            split_first(rest).map_or((character == first, rest), |(quoted, rest)| (character == quoted, rest))
        }
        '[' => bracket(rest, character).unwrap_or((character == first, rest)),
        _ => (character == first, rest),
    };
    accepted.then_some(rest)
}

/// Reads up to the closing `]`. A named class, whose members depend on the locale, accepts anything.
fn bracket(set: &str, character: char) -> Option<(bool, &str)> {
    let (negated, mut rest) = set.strip_prefix(['!', '^']).map_or((false, set), |rest| (true, rest));
    let (mut found, mut named, mut first) = (false, false, true);
    loop {
        if let Some((_, after)) = rest.strip_prefix("[:").and_then(|class| class.split_once(":]")) {
            (named, first, rest) = (true, false, after);
            continue;
        }
        let (mut low, mut after) = split_first(rest)?;
        match low {
            ']' if !first => return Some((named || found != negated, after)),
            '\\' => (low, after) = split_first(after)?,
            _ => {}
        }
        let range = after.strip_prefix('-').and_then(split_first).filter(|(high, _)| *high != ']');
        let (high, after) = range.unwrap_or((low, after));
        found |= (low..=high).contains(&character);
        (first, rest) = (false, after);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_bash() {
        for (pattern, name, expected) in [
            ("*.rs", "main.rs", true),
            ("*.rs", "main.rsx", false),
            ("a*b*c", "aXbXbc", true),
            ("note?.txt", "noteé.txt", true),
            ("r[m]", "rm", true),
            ("[!a-c]x", "bx", false),
            ("[]-]", "-", true),
            ("[[:alpha:]]1", "a1", true),
            ("a[", "a[", true),
            (r"a\*", "ab", false),
            (r"a\*", "a*", true),
            ("*", "", true),
            ("?", "", false),
        ] {
            assert_eq!(matches(pattern, name), expected, "{pattern} on {name}");
        }
    }
}
