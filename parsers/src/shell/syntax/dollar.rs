//! Everything that begins with `$`.

use super::ast::{Expansion, Node, Operator, Parameter, Part, Word};
use super::lexer::{Lexed, Lexer};
use super::tokens::End;
use super::words::{Until, expansion, push_text};
use super::{decode_escapes, is_name_byte};
use crate::shell::limits::STEP;

const SPECIAL_PARAMETERS: [&str; 7] = ["@", "*", "#", "?", "-", "$", "!"];
const ZSH_MODIFIERS: &[u8] = b"aAcefFghlPqQrstuwW";
const ZSH_EXPANSION: &str = "uses an expansion that zsh reads differently";

impl Lexer<'_> {
    /// `is_string` says that quotes are plain characters here, as they are between double quotes.
    pub fn dollar(&mut self, parts: &mut Vec<Part>, quoted: bool, is_string: bool) -> Lexed<()> {
        let start = self.at;
        self.at += 1;
        self.spend(STEP)?;
        let what = if self.sees("(") {
            match self.double_parentheses()? {
                Some(expression) => Expansion::Arithmetic(expression),
                None => {
                    self.eat("(");
                    Expansion::Command(self.substitution(start)?)
                }
            }
        } else if self.eat("[") {
            self.bashism(start);
            Expansion::Arithmetic(self.bracketed(b'[', b']')?)
        } else if self.eat("{") {
            Expansion::Parameter(self.nested(|lexer| lexer.braced_parameter(start, quoted))?)
        } else if !is_string && self.eat("'") {
            return self.escaped_string(parts, start, quoted);
        } else if !is_string && self.sees("\"") {
            // Bash drops this `$` and zsh keeps it.
            Expansion::Bytes
        } else if let Some(parameter) = self.plain_parameter(start) {
            Expansion::Parameter(parameter)
        } else {
            let after_flags = self.rest().get(..self.rest().floor_char_boundary(8)).unwrap_or_default();
            let name = after_flags.trim_start_matches(['=', '~', '^', '+']);
            if name.len() < after_flags.len()
                && name.bytes().next().is_none_or(|b| is_name_byte(b) || b"@*".contains(&b))
            {
                self.doubt(start, ZSH_EXPANSION);
            }
            push_text(parts, "$", true);
            return Ok(());
        };
        parts.push(expansion(what, quoted));
        Ok(())
    }

    /// Reads the rest of a `$(`, `<(` or `>(` that began at `start`.
    pub fn substitution(&mut self, start: usize) -> Lexed<Node> {
        let outer = (std::mem::take(&mut self.pending), std::mem::replace(&mut self.in_substitution, true));
        let body = self.nested(|lexer| lexer.script(End::Parenthesis))?;
        if !self.pending.is_empty() {
            return self.refuse(start, "a heredoc's body lies outside its substitution");
        }
        (self.pending, self.in_substitution) = outer;
        Ok(body)
    }

    /// Reads `(( … ))`. Takes nothing if the parentheses close apart, as in `((a) | b)`, which is a subshell.
    pub fn double_parentheses(&mut self) -> Lexed<Option<Word>> {
        let start = self.at;
        if !self.eat("((") {
            return Ok(None);
        }
        let expression = self.bracketed(b'(', b')')?;
        if self.eat(")") {
            return Ok(Some(expression));
        }
        // Bash finds the end of such a subshell by counting parentheses, blind to comments and heredocs.
        self.bracketed(b'(', b')')?;
        if ["#", "<<", "case"].iter().any(|trap| self.since(start).contains(trap)) {
            return self.refuse(start, "`((` opens neither arithmetic nor a plain subshell");
        }
        self.spend(4 * (self.at - start))?;
        self.at = start;
        Ok(None)
    }

    fn escaped_string(&mut self, parts: &mut Vec<Part>, start: usize, quoted: bool) -> Lexed<()> {
        let inside = self.at;
        while !self.rest().starts_with('\'') {
            match self.take_char() {
                None => return self.refuse(start, "a quote is never closed"),
                Some('\\') => drop(self.take_char()),
                Some(_) => {}
            }
        }
        let decoded = decode_escapes(self.since(inside));
        self.at += 1;
        self.bashism(start);
        // Within `"${name:-…}"` bash expands the decoded text again.
        if quoted && decoded.as_ref().is_none_or(|text| text.contains(['$', '`', '\\', '"', '\'', '}'])) {
            return self.refuse(start, "`$'…'` here is expanded twice");
        }
        match decoded {
            Some(text) => push_text(parts, &text, true),
            None => parts.push(expansion(Expansion::Bytes, true)),
        }
        Ok(())
    }

    fn plain_parameter(&mut self, start: usize) -> Option<Parameter> {
        let name = match self.peek()? {
            b'0'..=b'9' => self.take_char()?.to_string(),
            _ => self.parameter_name()?,
        };
        let operator = match self.rest().as_bytes() {
            [b'[', ..] => {
                self.doubt(start, ZSH_EXPANSION);
                Operator::Plain
            }
            [b':', b's', delimiter, rest @ ..] | [b':', b'g', b's', delimiter, rest @ ..]
                if rest.windows(2).take(256).any(|pair| pair == [*delimiter, b'-']) =>
            {
                Operator::Recase(Word::default())
            }
            [b':', letter, ..] if ZSH_MODIFIERS.contains(letter) => Operator::Modified,
            _ => Operator::Plain,
        };
        Some(Parameter { name, subscript: None, operator, is_braced: false, span: self.span(start) })
    }

    fn parameter_name(&mut self) -> Option<String> {
        let name =
            self.eat_any(&SPECIAL_PARAMETERS).map_or_else(|| self.take_while(is_name_byte), str::to_owned);
        (!name.is_empty()).then_some(name)
    }

    fn braced_parameter(&mut self, start: usize, quoted: bool) -> Lexed<Parameter> {
        if self.peek().is_some_and(|next| b" \t\n|".contains(&next)) {
            return self.refuse(start, "`${ …; }` is a command in some shells and an error in others");
        }
        let prefix = if self.sees("#}") || self.sees("!}") { None } else { self.eat_any(&["#", "!"]) };
        // `${$(…)}` and `${${…}}` are zsh's, and their `$` is no name.
        let name = if self.sees("$") && !self.sees("$}") { None } else { self.parameter_name() };
        let subscript = if self.eat("[") { Some(self.subscript(start)?) } else { None };
        let sign = self.eat_any(&[
            ":-", ":=", ":+", ":?", ":", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/", "^", ",", "@",
        ]);
        let word = self.word_until(Until::Brace, quoted || sign == Some(":"))?;
        self.at += 1;
        let is_whole = subscript.as_ref().and_then(Word::bare).is_some_and(|all| all == "@" || all == "*");
        let operator = match (prefix, sign) {
            _ if name.is_none() => Operator::Unknown(word),
            (None, None) if word.parts.is_empty() => Operator::Plain,
            (Some("#"), None) if word.parts.is_empty() => Operator::Length,
            (Some("!"), None) if word.parts.is_empty() && is_whole => Operator::Keys,
            (None, Some(sign)) => operator(sign, word),
            _ => Operator::Unknown(word),
        };
        Ok(Parameter {
            name: name.unwrap_or_default(),
            subscript,
            operator,
            is_braced: true,
            span: self.span(start),
        })
    }

    fn subscript(&mut self, start: usize) -> Lexed<Word> {
        let subscript = self.bracketed(b'[', b']')?;
        if subscript.parts.iter().any(|part| matches!(part, Part::Bare(text) if text.contains('}'))) {
            return self.refuse(start, "a subscript runs past the end of its `${…}`");
        }
        Ok(subscript)
    }
}

fn operator(sign: &str, word: Word) -> Operator {
    match sign.as_bytes() {
        [b':'] => Operator::Slice(word),
        [b':', sign] => Operator::Default { sign: *sign, or_empty: true, word },
        [sign @ (b'-' | b'=' | b'+' | b'?')] => Operator::Default { sign: *sign, or_empty: false, word },
        [end @ (b'#' | b'%'), again @ ..] => {
            Operator::Trim { suffix: *end == b'%', longest: !again.is_empty(), pattern: word }
        }
        [b'/', again @ ..] => Operator::Replace { all: !again.is_empty(), word },
        [b'@'] if !matches!(word.bare(), Some("Q" | "E" | "U" | "u" | "L" | "a")) => Operator::Unknown(word),
        _ => Operator::Recase(word),
    }
}
