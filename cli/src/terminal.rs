//! Writes text that may come from a workflow or an agent, so that it stays text.

use std::io::{self, Write};

use phasewall_workflows::definition::{printable, steers_terminal};
use serde::Serialize;

/// Spells out what a terminal would act on, but for line ends and tabs.
pub fn plain(text: &str) -> String {
    let cells = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t");
    text.split('\n').map(cells).collect::<Vec<_>>().join("\n")
}

/// Prints a line on stdout.
pub fn say(text: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", plain(text.as_ref()))
}

/// Prints a remark on stderr, where it does not mix with a result. If that is closed, nobody is left to tell.
pub fn note(text: &str) {
    _ = writeln!(io::stderr(), "phasewall: {}", plain(text));
}

/// Prints a value as one line of JSON.
pub fn say_json(value: &impl Serialize) -> io::Result<()> {
    write_json(&mut io::stdout(), value)
}

/// JSON itself escapes only the first 32 control characters.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    for piece in serde_json::to_string(value)?.split_inclusive(steers_terminal) {
        match piece.strip_suffix(steers_terminal).zip(piece.chars().next_back()) {
            Some((text, last)) => write!(out, "{text}\\u{:04x}", u32::from(last))?,
            None => out.write_all(piece.as_bytes())?,
        }
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    #[test]
    fn escapes_stay_text() {
        assert_eq!(super::plain("a\x1b[2J\r\u{9b}\u{202e}é\n\tb"), "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é\n\tb");
    }
}
