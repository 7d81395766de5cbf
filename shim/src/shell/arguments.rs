//! Bash's command line, read as bash reads it, to learn where the commands come from.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

/// Bash also takes these after a single dash.
const LONG: &str = "debug debugger dump-po-strings dump-strings help init-file login noediting noprofile norc \
                    posix pretty-print protected rcfile restricted verbose version wordexp";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Source {
    /// Bash runs no command: it prints its version or a usage error, or only checks syntax.
    Nothing,
    Line,
    File,
    Stdin,
}

#[derive(Debug, Default)]
pub struct Arguments<'a> {
    pub long: &'a [OsString],
    pub short: &'a [OsString],
    pub operands: &'a [OsString],
    /// `-i`. A shell that reads a terminal is interactive without it.
    pub is_interactive: bool,
    /// The letters of `-v` and `-x`, where those are on.
    pub traces: String,
    has_line: bool,
    reads_stdin: bool,
    checks_syntax: bool,
    only_prints: bool,
}

impl<'a> Arguments<'a> {
    pub fn parse(words: &'a [OsString]) -> Self {
        let mut parsed = Self::default();
        let mut rest = words.iter();
        while let Some(name) = rest.as_slice().first().and_then(long_name) {
            rest.next();
            match name {
                "init-file" | "rcfile" => parsed.only_prints |= rest.next().is_none(),
                "verbose" => parsed.switch(b'v', true),
                "help" | "version" => parsed.only_prints = true,
                _ => {}
            }
        }
        let (long, after_long) = words.split_at(words.len() - rest.len());
        let mut ended = 0;
        while let Some([sign @ (b'-' | b'+'), letters @ ..]) =
            rest.as_slice().first().map(|word| word.as_bytes())
        {
            rest.next();
            if *sign == b'-' && matches!(letters, b"" | b"-") {
                ended = 1;
                break;
            }
            for letter in letters {
                let name = if matches!(letter, b'o' | b'O') { rest.next() } else { None };
                let letter = match name.map(|name| name.as_bytes()) {
                    Some(b"noexec") => b'n',
                    Some(b"verbose") => b'v',
                    Some(b"xtrace") => b'x',
                    _ => *letter,
                };
                parsed.switch(letter, *sign == b'-');
            }
        }
        let short = after_long.get(..after_long.len() - rest.len() - ended).unwrap_or_default();
        Self { long, short, operands: rest.as_slice(), ..parsed }
    }

    fn switch(&mut self, letter: u8, is_on: bool) {
        match letter {
            b'c' => self.has_line = true,
            b's' => self.reads_stdin = true,
            b'i' => self.is_interactive = is_on,
            b'n' => self.checks_syntax = is_on,
            b'v' | b'x' if is_on => self.traces.push(letter.into()),
            b'v' | b'x' => self.traces.retain(|on| on != char::from(letter)),
            _ => {}
        }
    }

    pub fn source(&self) -> Source {
        let source = match self.operands {
            [] if self.has_line => Source::Nothing,
            _ if self.has_line => Source::Line,
            [_, ..] if !self.reads_stdin => Source::File,
            _ => Source::Stdin,
        };
        // An interactive shell ignores `-n`.
        let may_interact =
            self.is_interactive || (source == Source::Stdin && super::session::is_on_terminal());
        if self.only_prints || (self.checks_syntax && !may_interact) { Source::Nothing } else { source }
    }

    pub fn options(&self) -> impl Iterator<Item = &'a OsString> {
        self.long.iter().chain(self.short)
    }
}

fn long_name(word: &OsString) -> Option<&str> {
    let name = word.to_str()?.strip_prefix('-')?;
    let name = name.strip_prefix('-').unwrap_or(name);
    LONG.split(' ').any(|known| known == name).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_operand_is_the_one_that_bash_runs() {
        for (words, source, first) in [
            ("-lc A B", Source::Line, "A"),
            ("-c -l -- A", Source::Line, "A"),
            ("+c A", Source::Line, "A"),
            ("-oc errexit A", Source::Line, "A"),
            ("-cOo extglob pipefail A", Source::Line, "A"),
            ("-norc A", Source::File, "A"),
            ("-rcfile -c A", Source::File, "A"),
            ("- -c A", Source::File, "-c"),
            ("-es A", Source::Stdin, "A"),
            ("-n A", Source::Nothing, "A"),
            ("-n +o noexec A", Source::File, "A"),
            ("-nic A", Source::Line, "A"),
            ("--version A", Source::Nothing, "A"),
        ] {
            let split: Vec<OsString> = words.split(' ').map(Into::into).collect();
            let parsed = Arguments::parse(&split);
            assert_eq!((parsed.source(), parsed.operands[0].to_str().unwrap()), (source, first), "{words}");
        }
    }
}
