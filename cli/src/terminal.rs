//! Writes text that may come from a workflow or an agent, so that it stays text.

use std::io::{self, Write};

use serde::Serialize;

/// Spells out what a terminal would act on: control characters, and marks that reverse the text's order.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Prints a line on stdout.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(text.as_ref()))
}

/// Prints a value as one line of JSON.
pub fn say_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(value)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_stay_text() {
        assert_eq!(super::plain("a\x1b[2J\r\u{9b}\u{202e}é\n\tb"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é\n\tb");
    }
}
