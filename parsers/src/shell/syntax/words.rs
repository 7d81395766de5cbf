//! Words: quotes, backslashes and substitutions of commands.

use std::rc::Rc;

use super::ast::{Expansion, Part, Word};
use super::lexer::{Lexed, Lexer};
use super::tokens::End;
use crate::shell::limits::STEP;

/// What ends the text being read. The end itself is left for the caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// A blank or an operator.
    Blank,
    /// The same, but for a pattern in `[[ … ]]`, where `|` and parentheses are text.
    PatternEnd,
    Quote,
    /// The `}` of `${…}`.
    Brace,
    /// The partner of an opening bracket: the end of arithmetic or of a subscript.
    Partner(u8, u8),
    /// The end of the text, as in a heredoc.
    End,
}

pub fn push_text(parts: &mut Vec<Part>, text: &str, quoted: bool) {
    match (parts.last_mut(), quoted) {
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => parts.push(Part::Quoted(text.to_owned())),
        (_, false) => parts.push(Part::Bare(text.to_owned())),
    }
}

pub fn expansion(what: Expansion, quoted: bool) -> Part {
    Part::Expansion { what: Rc::new(what), quoted }
}

impl Lexer<'_> {
    /// Reads a word that must be there.
    pub fn word(&mut self) -> Lexed<Word> {
        if self.at_word_end() {
            return self.refuse(self.at, "a word is missing");
        }
        self.word_until(Until::Blank, false)
    }

    pub fn word_until(&mut self, until: Until, quoted: bool) -> Lexed<Word> {
        self.peek();
        let start = self.at;
        let mut parts = Vec::new();
        self.parts(&mut parts, until, quoted)?;
        Ok(Word { parts, span: self.span(start) })
    }

    /// Reads up to the `close` that matches an `open` just taken, and takes it.
    pub fn bracketed(&mut self, open: u8, close: u8) -> Lexed<Word> {
        let word = self.nested(|lexer| lexer.word_until(Until::Partner(open, close), true))?;
        self.at += 1;
        Ok(word)
    }

    fn parts(&mut self, parts: &mut Vec<Part>, until: Until, quoted: bool) -> Lexed<()> {
        let start = self.at;
        let is_string = matches!(until, Until::Quote | Until::End);
        let mut open_brackets = 0_usize;
        self.spend(STEP)?;
        loop {
            let Some(next) = self.peek() else {
                return match until {
                    Until::Blank | Until::PatternEnd | Until::End if open_brackets == 0 => Ok(()),
                    _ => self.refuse(start.saturating_sub(1), "a quote or bracket is never closed"),
                };
            };
            let here = self.at;
            match (until, next) {
                (Until::Quote, b'"') | (Until::Brace, b'}') => return Ok(()),
                (Until::Partner(_, close), _) if next == close && open_brackets == 0 => return Ok(()),
                (Until::Partner(_, close), _) if next == close => open_brackets -= 1,
                (Until::Partner(open, _), _) if next == open => open_brackets += 1,
                (Until::PatternEnd, b'(') => open_brackets += 1,
                (Until::PatternEnd, b'|') => {}
                (Until::Blank, b'(') if ends_in_glob(parts) => {
                    self.doubt(start, "uses an extended glob, which in zsh can run a command");
                    open_brackets += 1;
                }
                (Until::Blank, b'(') if open_brackets > 0 => open_brackets += 1,
                (Until::Blank | Until::PatternEnd, b')') if open_brackets > 0 => open_brackets -= 1,
                (Until::Blank | Until::PatternEnd, _) if open_brackets == 0 && self.at_word_end() => {
                    return Ok(());
                }
                _ => {}
            }
            match next {
                b'\\' => self.backslash(parts, until, quoted),
                b'$' => self.dollar(parts, quoted, is_string)?,
                b'`' => parts.push(self.backticks(until, quoted)?),
                b'\'' if !is_string => self.single_quotes(parts, quoted)?,
                b'"' if until != Until::End => self.double_quotes(parts)?,
                b'<' | b'>' if !is_string && !quoted && (self.eat("<(") || self.eat(">(")) => {
                    let body = self.substitution(here)?;
                    parts.push(expansion(Expansion::Process { body, fed: next == b'>' }, true));
                }
                _ => {
                    self.take_char();
                    let is_plain = |byte: &u8| match until {
                        Until::Quote | Until::End => !b"\\$`\"".contains(byte),
                        _ => byte.is_ascii_alphanumeric() || b"-_./".contains(byte),
                    };
                    if next.is_ascii() {
                        self.at += self.rest().bytes().take_while(is_plain).count();
                    }
                    push_text(parts, self.since(here), is_string);
                }
            }
        }
    }

    fn backslash(&mut self, parts: &mut Vec<Part>, until: Until, quoted: bool) {
        let start = self.at;
        self.at += 1;
        let escapes = match self.take_char() {
            None => false,
            Some('$' | '`' | '\\') => true,
            Some('"') => until != Until::End,
            Some('}') if until == Until::Brace => true,
            Some(_) => !quoted,
        };
        let text = self.since(if escapes { start + 1 } else { start });
        // In `"${name#\*}"` the backslash stays, to quote a character of the pattern.
        push_text(parts, text, escapes || until != Until::Brace);
    }

    fn double_quotes(&mut self, parts: &mut Vec<Part>) -> Lexed<()> {
        self.at += 1;
        if self.peek() == Some(b'"') {
            push_text(parts, "", true);
        }
        self.parts(parts, Until::Quote, true)?;
        self.at += 1;
        Ok(())
    }

    fn single_quotes(&mut self, parts: &mut Vec<Part>, quoted: bool) -> Lexed<()> {
        let start = self.at;
        self.at += 1;
        let Some((inside, _)) = self.rest().split_once('\'') else {
            return self.refuse(start, "a quote is never closed");
        };
        self.at += inside.len() + 1;
        if !quoted {
            push_text(parts, inside, true);
            return Ok(());
        }
        // In arithmetic and in `"${name:-…}"` these quotes hide a closing bracket but stop no expansion.
        if inside.contains(['}', '"']) {
            return self.refuse(start, "shells end these nested quotes in different places");
        }
        parts.push(expansion(Expansion::Bytes, true));
        self.inner(inside, start)?.parts(parts, Until::End, true)
    }

    /// Bash finds the closing backtick first, drops one level of backslashes, and only then reads the command.
    fn backticks(&mut self, until: Until, quoted: bool) -> Lexed<Part> {
        let start = self.at;
        self.at += 1;
        let mut script = String::new();
        loop {
            self.peek();
            match self.take_char() {
                None => return self.refuse(start, "a backtick is never closed"),
                Some('`') => break,
                Some('\\') => match self.take_char() {
                    Some(escaped @ ('$' | '`' | '\\')) => script.push(escaped),
                    Some('"') if until == Until::Quote && self.depth == 0 => script.push('"'),
                    Some('"') if quoted => {
                        return self.refuse(start, "shells read `\\\"` in these backticks differently");
                    }
                    other => script.extend(std::iter::once('\\').chain(other)),
                },
                Some(other) => script.push(other),
            }
        }
        let body = self.nested(|lexer| lexer.inner(&script, start)?.script(End::Text))?;
        Ok(expansion(Expansion::Command(body), quoted))
    }
}

/// Whether a `(` here opens bash's `@(a|b)` or a zsh qualifier, as in `*.rs(N)`.
fn ends_in_glob(parts: &[Part]) -> bool {
    let Some(Part::Bare(text)) = parts.last() else { return false };
    text.ends_with(['?', '+', '@', '!']) || text.bytes().rev().take(16).any(|byte| byte == b'*')
}
