//! The commands that the outline masks: simple ones with their assignments and redirects, and `[[ … ]]`.

use super::ast::{Assigned, Assignment, Descriptor, Node, Operand, Part, Redirect, Simple, Word};
use super::lexer::{Lexed, Lexer};
use super::words::Until;
use crate::shell::limits::STEP;

const REDIRECTS: [&str; 12] = ["<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">", "&>>", "&>"];
const DECLARATIONS: [&str; 5] = ["declare", "export", "local", "readonly", "typeset"];

impl Lexer<'_> {
    pub fn simple(&mut self) -> Lexed<Simple> {
        let start = self.at;
        let mut simple = Simple::default();
        loop {
            self.skip_blanks();
            let declares =
                simple.words.first().and_then(Word::bare).is_some_and(|name| DECLARATIONS.contains(&name));
            if let Some(redirect) = self.redirect()? {
                simple.redirects.push(redirect);
            } else if self.at_word_end() {
                return Ok(simple);
            } else if (simple.words.is_empty() || declares)
                && let Some(assignment) = self.assignment(declares)?
            {
                if declares { &mut simple.declared } else { &mut simple.assignments }.push(assignment);
            } else {
                simple.words.push(self.word()?);
                if let ([name], Some(names)) = (simple.words.as_slice(), &mut self.reader.names) {
                    names.push(name.span);
                }
            }
            simple.span = self.span(start);
        }
    }

    pub fn redirect(&mut self) -> Lexed<Option<Redirect>> {
        let start = self.at;
        let descriptor = self.descriptor();
        let is_numbered = !matches!(descriptor, Descriptor::Default);
        let operator = if self.at_word_end() { self.eat_any(&REDIRECTS) } else { None };
        let Some(operator) = operator.filter(|operator| !(is_numbered && operator.starts_with('&'))) else {
            self.at = start;
            return Ok(None);
        };
        if matches!(descriptor, Descriptor::Number(10..)) {
            self.doubt(start, "uses a descriptor above 9, which zsh and `sh` read as an argument");
        } else if self.sees("!") {
            self.doubt(start, "uses `>!`, with which zsh writes the file named next");
        }
        if operator.starts_with('&') || matches!(descriptor, Descriptor::Named(_)) {
            self.bashism(start);
        }
        self.spend(STEP)?;
        self.skip_blanks();
        let operand = match operator {
            "<<" | "<<-" => self.heredoc(operator == "<<-")?,
            // Bash ends the token at this `-`, and takes what follows for the next word.
            "<&" | ">&" if self.eat("-") => {
                Operand::Word(Word { parts: vec![Part::Bare("-".to_owned())], span: self.span(start) })
            }
            _ => Operand::Word(self.word()?),
        };
        Ok(Some(Redirect { descriptor, operator, operand, span: self.span(start) }))
    }

    /// The `2>&1` that `|&` stands for.
    pub fn errors_to_output(&self, start: usize) -> Redirect {
        let span = self.span(start);
        let operand = Operand::Word(Word { parts: vec![Part::Bare("1".to_owned())], span });
        Redirect { descriptor: Descriptor::Number(2), operator: ">&", operand, span }
    }

    fn descriptor(&mut self) -> Descriptor {
        let start = self.at;
        let found = if self.eat("{") {
            Some(self.take_name()).filter(|name| !name.is_empty() && self.eat("}")).map(Descriptor::Named)
        } else {
            let number = self.take_while(|byte| byte.is_ascii_digit()).parse::<i32>().ok();
            number.map(|number| Descriptor::Number(number.unsigned_abs()))
        };
        found.unwrap_or_else(|| {
            self.at = start;
            Descriptor::Default
        })
    }

    fn assignment(&mut self, is_argument: bool) -> Lexed<Option<Assignment>> {
        let start = self.at;
        let name = self.take_name();
        let subscript =
            if !name.is_empty() && !is_argument && self.eat("[") { Some(self.key(start)?) } else { None };
        let Some(sign) = self.eat_any(&["=", "+="]).filter(|_| !name.is_empty()) else {
            self.at = start;
            return Ok(None);
        };
        self.spend(STEP)?;
        if sign == "+=" {
            self.bashism(start);
        }
        let value = if self.eat("(") {
            Assigned::Array(self.array(start)?)
        } else {
            Assigned::Scalar(self.word_until(Until::Blank, false)?)
        };
        Ok(Some(Assignment { name, subscript, appends: sign == "+=", value, span: self.span(start) }))
    }

    /// Reads the rest of the `[key]` in `name[key]=value`. Only in some places does bash let it hold blanks.
    fn key(&mut self, start: usize) -> Lexed<Word> {
        let key = self.bracketed(b'[', b']')?;
        let holds_operator = |part: &Part| matches!(part, Part::Bare(text) if text.contains([';', '&', '|', '<', '>', '#', '\n']));
        if key.parts.iter().any(holds_operator) || !(self.sees("=") || self.sees("+=")) {
            return self.refuse(start, "a subscript is not part of a plain assignment");
        }
        self.bashism(start);
        Ok(key)
    }

    fn array(&mut self, start: usize) -> Lexed<Vec<(Option<Word>, Word)>> {
        let mut elements = Vec::new();
        loop {
            self.skip_lines()?;
            let here = self.at;
            if self.eat(")") {
                return if self.at_word_end() {
                    Ok(elements)
                } else {
                    self.refuse(start, "text follows an array")
                };
            }
            elements.push(if self.eat("[") {
                let key = self.key(here)?;
                self.eat_any(&["=", "+="]);
                (Some(key), self.word_until(Until::Blank, false)?)
            } else {
                (None, self.word()?)
            });
        }
    }

    /// Reads the rest of a `[[ … ]]` that began at `start`.
    pub fn conditional(&mut self, start: usize) -> Lexed<Node> {
        self.bashism(start);
        let mut words: Vec<Word> = Vec::new();
        let mut wants_pattern = false;
        loop {
            self.skip_lines()?;
            if self.eat_keyword(&["]]"]).is_some() {
                return Ok(Node::Test(words, self.span(start)));
            }
            if wants_pattern {
                words.push(self.word_until(Until::PatternEnd, false)?);
                wants_pattern = false;
            } else if !self.at_word_end() || self.eat_any(&["&&", "||", "(", ")", "<", ">"]).is_none() {
                let word = self.word()?;
                wants_pattern = matches!(word.bare(), Some("=~"));
                words.push(word);
            }
        }
    }
}
