//! Proves that a Perl one-liner only reads and prints, as those that stand in for grep, sed and awk do.
//!
//! Only perl can parse all of Perl, so this accepts a small part of it in which no character has two
//! readings. It has no references, no division, no `<…>`, and no variable that steers perl itself.

use crate::invocation::{Arg, Value};
use crate::programs::acts;
use crate::programs::call::Call;
use crate::programs::readers::cursor::Cursor;
use crate::programs::table::listed;
use crate::programs::words::{self, text};

/// Words after which perl expects a term, so that a slash begins a pattern.
const BEFORE_TERMS: &str = "print if unless while until and or not split grep";
const WORDS: &str = "printf say sprintf join length lc uc lcfirst ucfirst substr index rindex chomp chop \
    reverse scalar defined exists push map int abs hex oct ord chr eq ne lt gt le ge cmp else elsif for \
    foreach next last exit eof BEGIN END STDERR";

/// What came last, which decides how the next character is read.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    /// Something that a term must follow.
    Opening,
    Value,
    /// A subscript after it would take the element's value for the name of a variable.
    Bracket,
    /// The same, unless it ends a block, after which a statement begins.
    Brace,
    Other,
}

pub fn only_prints(call: &mut Call, code: &Arg) -> bool {
    let has_plain_flags = call.words.unlisted.is_empty()
        && call.words.flags.iter().all(|flag| listed("-e -E -n -p -l -a -w -F", flag.name))
        // The value of `-F` is code if it begins with a quote or a slash.
        && call.values("-F").iter().all(|mark| words::is_among(mark, r", : ; \t \| \s+ ="));
    let files = call.operands();
    let holds = has_plain_flags
        && files.iter().all(|file| is_plain_file(file))
        && text(code).and_then(read).is_some();
    if holds {
        files.into_iter().for_each(|file| acts::read(call, file));
    }
    holds
}

/// `-n` opens `>name` for writing, and runs `name|`.
fn is_plain_file(file: &Arg) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "./_".contains(letter);
    let (Value::Text(name) | Value::Glob { pattern: name, .. }) = &file.value else { return false };
    name.starts_with(is_plain) && name.ends_with(is_plain)
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn read(code: &str) -> Option<()> {
    let mut code = Cursor::new(code);
    let mut last = Last::Opening;
    loop {
        code.take_while(|letter| letter == ' ');
        let word = code.take_while(is_in_name);
        if !word.is_empty() {
            last = read_word(&mut code, word)?;
            continue;
        }
        let Some(mark) = code.take() else { return Some(()) };
        let follows_value = matches!(last, Last::Value | Last::Bracket);
        let precedes_name = code.peek().is_some_and(|next| is_in_name(next) && !next.is_ascii_digit());
        last = match mark {
            '$' | '@' => variable(&mut code).map(|()| Last::Value)?,
            '\'' => code.until('\'').map(|_| Last::Value)?,
            '"' => interpolated(&mut code, '"').map(|()| Last::Value)?,
            '/' if last == Last::Opening => pattern(&mut code, '/', 1)?,
            '[' | '{' | '(' if matches!(last, Last::Bracket | Last::Brace) => return None,
            ';' | '{' | '(' | ',' | '!' | '~' => Last::Opening,
            ']' => Last::Bracket,
            '}' => Last::Brace,
            ')' => Last::Value,
            '&' | '|' if code.eat(mark) => Last::Opening,
            '.' if code.eat('.') => Last::Opening,
            // Where a statement begins, `=` would begin documentation.
            '=' if last != Last::Opening || !precedes_name => Last::Opening,
            // After `print $x`, these could begin a heredoc, a handle or a hash.
            '<' | '%' | '*' | '?'
                if follows_value && !precedes_name && !code.rest.starts_with(['<', '{', '$', '>']) =>
            {
                Last::Other
            }
            '-' if !precedes_name && code.peek() != Some('>') => Last::Other,
            ':' if code.peek() != Some(':') => Last::Other,
            '+' | '.' | '>' | '[' => Last::Other,
            _ => return None,
        };
    }
}

fn read_word(code: &mut Cursor, word: &str) -> Option<Last> {
    if listed("m s tr y", word) {
        let end = code.take().filter(|end| "/|#!,".contains(*end))?;
        return match word {
            "m" => pattern(code, end, 1),
            "s" => pattern(code, end, 2),
            _ => {
                code.until(end).and(code.until(end))?;
                flags(code, "cdsr")
            }
        };
    }
    match word {
        _ if continues_name(code) => None,
        _ if word.bytes().all(|byte| byte.is_ascii_digit()) => Some(Last::Value),
        "keys" | "values" => {
            code.take_while(|letter| letter == ' ');
            code.eat('%').then_some(())?;
            variable(code).map(|()| Last::Value)
        }
        _ if listed(BEFORE_TERMS, word) => Some(Last::Opening),
        _ => listed(WORDS, word).then_some(Last::Other),
    }
}

/// `::` and `'` join a package to a name.
fn continues_name(code: &Cursor) -> bool {
    code.rest.starts_with("::") || code.rest.starts_with('\'')
}

/// Perl's own variables are in capitals or marks. Of those only the ones that hold the input pass.
fn variable(code: &mut Cursor) -> Option<()> {
    if code.rest.starts_with("#F") {
        code.take();
    }
    let name = code.take_while(is_in_name);
    let is_harmless = match name {
        "" => code.eat('.') || code.eat('&'),
        "F" => true,
        // A word may follow `$1` with no space.
        _ if name.starts_with(|letter: char| letter.is_ascii_digit()) => {
            name.parse().is_ok_and(|group: u8| group > 0)
        }
        _ => !name.contains(|letter: char| letter.is_ascii_uppercase()),
    };
    (is_harmless && !continues_name(code)).then_some(())
}

fn pattern(code: &mut Cursor, end: char, parts: usize) -> Option<Last> {
    (0..parts).try_for_each(|_| interpolated(code, end))?;
    flags(code, "gimsxr")
}

fn flags(code: &mut Cursor, harmless: &str) -> Option<Last> {
    code.take_while(is_in_name).chars().all(|flag| harmless.contains(flag)).then_some(Last::Value)
}

/// A string or pattern, in which a subscript or a block would be code.
fn interpolated(code: &mut Cursor, end: char) -> Option<()> {
    let text = code.until(end)?;
    if ["?{", "*{", "\\c", "\\N"].iter().any(|opening| text.contains(opening)) {
        return None;
    }
    let mut text = Cursor::new(text);
    while let Some(letter) = text.take() {
        match letter {
            '\\' => drop(text.take()),
            '$' if matches!(text.peek(), None | Some(')' | '|'))
                && end != '"'
                && !text.rest.contains(['[', '{']) => {}
            '$' | '@' => {
                variable(&mut text)?;
                if text.eat('[') {
                    text.eat('-');
                    text.take_while(|digit| digit.is_ascii_digit());
                    text.eat(']').then_some(())?;
                }
                if text.rest.starts_with(['[', '{']) || text.rest.starts_with("->") {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(())
}
