//! Aliases are expanded here and not by bash, so that the text that is judged is the text that runs.

use phasewall_parsers::{command_names, split_words};

use super::state::statements;
use crate::shell::MAX_COMMAND_BYTES;

/// `listing` is what `alias -p` prints.
pub fn expand(command: &str, listing: &str) -> String {
    let definition = |line| {
        let (name, value) = split_words(line)?.pop()?.split_once('=').map(|(a, b)| (a.into(), b.into()))?;
        Some((name, value))
    };
    let aliases: Vec<(String, String)> = statements(listing).into_iter().filter_map(definition).collect();
    let mut expanded = String::new();
    append(&mut expanded, command, &aliases.iter().collect::<Vec<_>>());
    expanded
}

fn append(expanded: &mut String, text: &str, aliases: &[&(String, String)]) {
    let mut done = 0;
    // Past the limit the command is refused, so there is no need to go on.
    let names = if aliases.is_empty() || expanded.len() > MAX_COMMAND_BYTES {
        Vec::new()
    } else {
        command_names(text)
    };
    for span in names {
        let word = text.get(span.start..span.end).unwrap_or_default();
        if let Some((_, value)) = aliases.iter().find(|(name, _)| name == word)
            && let Some(before) = text.get(done..span.start)
        {
            expanded.push_str(before);
            let others: Vec<_> = aliases.iter().copied().filter(|(name, _)| name != word).collect();
            append(expanded, value, &others);
            done = span.end;
        }
    }
    expanded.push_str(text.get(done..).unwrap_or_default());
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_unquoted_command_names_are_replaced_and_none_within_itself() {
        let listing = "alias ll='ls -l'\nalias ls='ls -F'\nalias two='echo '\\''a\nb'\\'''\n";
        let expanded = super::expand("X=1 ll ll | \\ls; if two; then echo \"$(ls)\" ls; fi", listing);
        assert_eq!(expanded, "X=1 ls -F -l ll | \\ls; if echo 'a\nb'; then echo \"$(ls -F)\" ls; fi");
    }
}
