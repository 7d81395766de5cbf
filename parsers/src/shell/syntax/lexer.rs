//! A position in the text, and the steps that every part of the lexer takes.

use super::heredoc::Pending;
use super::{BASHISM, Dialect, Fault, Reader, is_name_byte};
use crate::Span;
use crate::shell::limits::{NESTING, WORK};

pub type Lexed<T> = Result<T, Fault>;

pub struct Lexer<'a> {
    pub reader: &'a mut Reader,
    pub text: &'a str,
    pub at: usize,
    pub depth: usize,
    /// Heredocs whose bodies begin after the next newline.
    pub pending: Vec<Pending>,
    pub in_substitution: bool,
    holder: Option<Span>,
}

impl<'a> Lexer<'a> {
    pub fn new(reader: &'a mut Reader, text: &'a str, holder: Option<Span>, depth: usize) -> Lexed<Self> {
        let mut lexer =
            Self { reader, text, at: 0, depth, pending: Vec::new(), in_substitution: false, holder };
        lexer.spend(text.len())?;
        // A shell stops at NUL or drops it, and bash marks its own quoting with the byte 1.
        match text.bytes().position(|byte| byte <= 1) {
            Some(at) => lexer.refuse(at, "it holds a control byte that shells read in different ways"),
            None => Ok(lexer),
        }
    }

    /// A lexer for text cut from this one's, such as the inside of backticks.
    pub fn inner<'b>(&'b mut self, text: &'b str, start: usize) -> Lexed<Lexer<'b>> {
        let holder = self.span(start);
        Lexer::new(self.reader, text, Some(holder), self.depth)
    }

    pub fn spend(&mut self, work: usize) -> Lexed<()> {
        self.reader.work += work;
        if self.reader.work > WORK.most { self.refuse(0, WORK.refusal) } else { Ok(()) }
    }

    pub fn descend(&mut self) -> Lexed<()> {
        self.depth += 1;
        if self.depth > NESTING.most { self.refuse(self.at, NESTING.refusal) } else { Ok(()) }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Lexed<T>) -> Lexed<T> {
        self.descend()?;
        let result = read(self)?;
        self.depth -= 1;
        Ok(result)
    }

    pub fn span(&self, start: usize) -> Span {
        self.holder.unwrap_or(Span { start, end: self.at.max(start) })
    }

    pub fn refuse<T>(&self, start: usize, why: &'static str) -> Lexed<T> {
        let end = self.text.ceil_char_boundary(self.at.max(start + 1));
        Err(Fault { span: self.holder.unwrap_or(Span { start: start.min(end), end }), why })
    }

    pub fn doubt(&mut self, start: usize, why: &'static str) {
        let span = self.span(start);
        self.reader.doubts.push(Fault { span, why });
    }

    /// Notes syntax that dash accepts with another meaning.
    pub fn bashism(&mut self, start: usize) {
        if self.reader.dialect == Dialect::Posix {
            self.doubt(start, BASHISM);
        }
    }

    pub fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    pub fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// The next byte. Bash drops a backslash and newline before it looks for tokens, so this does too.
    pub fn peek(&mut self) -> Option<u8> {
        while self.rest().starts_with("\\\n") {
            self.at += 2;
        }
        self.rest().bytes().next()
    }

    /// Takes one character as it stands.
    pub fn take_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> String {
        let mut taken = String::new();
        while self.peek().is_some_and(&wanted) {
            taken.extend(self.take_char());
        }
        taken
    }

    pub fn take_name(&mut self) -> String {
        if self.peek().is_some_and(|first| first.is_ascii_digit()) {
            return String::new();
        }
        self.take_while(is_name_byte)
    }

    pub fn eat(&mut self, expected: &str) -> bool {
        self.peek();
        let start = self.at;
        for byte in expected.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    pub fn sees(&mut self, expected: &str) -> bool {
        self.peek();
        let start = self.at;
        let found = self.eat(expected);
        self.at = start;
        found
    }

    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let next = self.peek();
        choices.iter().copied().find(|choice| choice.bytes().next() == next && self.eat(choice))
    }

    /// Takes one of `keywords`, if it is the whole of the next word.
    pub fn eat_keyword(&mut self, keywords: &[&'static str]) -> Option<&'static str> {
        let next = self.peek();
        let start = self.at;
        keywords.iter().copied().find(|keyword| {
            let found = keyword.bytes().next() == next && self.eat(keyword) && self.at_word_end();
            if !found {
                self.at = start;
            }
            found
        })
    }

    pub fn at_word_end(&mut self) -> bool {
        match self.peek() {
            Some(b'<' | b'>') => !self.sees("<(") && !self.sees(">("),
            next => next.is_none_or(|byte| b" \t\n;&|()".contains(&byte)),
        }
    }

    /// Skips blanks and a comment. Call it only where a word could begin.
    pub fn skip_blanks(&mut self) {
        while matches!(self.peek(), Some(b' ' | b'\t')) {
            self.at += 1;
        }
        if self.peek() == Some(b'#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    pub fn skip_lines(&mut self) -> Lexed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.heredoc_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }
}
