//! The tokens of one script: masked commands, keywords and operators.

use super::ast::{Expansion, Loop, Node, Operator, Parameter, Redirect, Word};
use super::lexer::{Lexed, Lexer};
use super::words::expansion;
use super::{Dialect, is_name, tree};
use crate::Span;
use crate::shell::limits::{STAGES, TOKENS};

const KEYWORDS: [&str; 19] = [
    "!", "[[", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function",
    "if", "select", "then", "until", "while",
];
const OUT_OF_PLACE: &str = "an operator or keyword is out of place";

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Text,
    /// The `)` of a substitution.
    Parenthesis,
}

pub struct Token {
    /// How the token appears in the outline.
    pub mask: &'static str,
    pub holds: Holds,
    /// On the first token of a command.
    pub prefix: Prefix,
    /// On the last token of a compound command.
    pub redirects: Vec<Redirect>,
    pub span: Span,
}

/// What a token's mask stands for.
pub enum Holds {
    Nothing,
    Command(Node),
    Loop(Loop),
    Subject(Word),
    Patterns(Vec<Word>),
    FunctionName(String),
    FallThrough,
    NextLine,
}

#[derive(Clone, Copy, Default)]
pub struct Prefix {
    pub negated: bool,
    pub coprocess: bool,
}

#[derive(Default)]
struct Outline {
    tokens: Vec<Token>,
    /// For each open construct, the text that closes it and the mask for that text.
    open: Vec<(&'static str, &'static str)>,
    prefix: Prefix,
    /// A command has ended and no separator has followed.
    complete: bool,
    stages: usize,
}

impl Outline {
    fn follows(&self, masks: &[&str]) -> bool {
        self.tokens.last().is_some_and(|token| masks.contains(&token.mask))
    }

    fn is_in(&self, closer: &str) -> bool {
        self.open.last().is_some_and(|(open, _)| *open == closer)
    }
}

impl Lexer<'_> {
    pub fn script(&mut self, end: End) -> Lexed<Node> {
        let start = self.at;
        let mut outline = Outline::default();
        loop {
            self.skip_blanks();
            let is_outermost = outline.open.is_empty();
            match self.peek() {
                None if is_outermost && end == End::Text => break,
                None => return self.refuse(start, "a bracket or compound command is never closed"),
                Some(b')') if is_outermost && end == End::Parenthesis => {
                    self.at += 1;
                    break;
                }
                Some(_) => self.token(&mut outline)?,
            }
        }
        if outline.follows(&["|", "&&", "||"]) {
            return self.refuse(start, "a command is missing at its end");
        }
        match tree::build(outline.tokens, &mut self.reader.grammar) {
            Some(node) => Ok(node),
            None => self.refuse(start, "it is not valid bash"),
        }
    }

    fn token(&mut self, outline: &mut Outline) -> Lexed<()> {
        let start = self.at;
        if self.eat("\n") {
            if outline.complete {
                let holds = if outline.open.is_empty() { Holds::NextLine } else { Holds::Nothing };
                self.separator(outline, ";", holds, start)?;
            }
            outline.prefix = Prefix::default();
            return self.heredoc_bodies();
        }
        if let Some(end) = self.eat_any(&[";;&", ";;", ";&"]) {
            return self.end_arm(outline, end, start);
        }
        if !self.sees("&>")
            && let Some(operator) = self.eat_any(&["&&", "||", "|&", "|", "&", ";"])
        {
            return self.operator(outline, operator, start);
        }
        if self.eat(")") {
            return self.close(outline, ")", start);
        }
        match self.eat_keyword(&KEYWORDS) {
            Some(closer @ ("}" | "done" | "fi")) => self.close(outline, closer, start),
            Some("esac") => {
                self.push_end_of_arm(outline, Holds::Nothing, start)?;
                self.close(outline, "esac", start)
            }
            Some(middle @ ("then" | "elif" | "else" | "do")) => {
                self.finish_command(outline, start)?;
                self.push(outline, middle, Holds::Nothing, start)
            }
            _ if outline.complete => self.refuse(start, OUT_OF_PLACE),
            Some(keyword) => self.opening(outline, keyword, start),
            None => self.command(outline, start),
        }
    }

    fn push(&mut self, outline: &mut Outline, mask: &'static str, holds: Holds, start: usize) -> Lexed<()> {
        self.reader.tokens += 1;
        if self.reader.tokens > TOKENS.most {
            return self.refuse(start, TOKENS.refusal);
        }
        let prefix = std::mem::take(&mut outline.prefix);
        outline.tokens.push(Token { mask, holds, prefix, redirects: Vec::new(), span: self.span(start) });
        Ok(())
    }

    fn separator(
        &mut self,
        outline: &mut Outline,
        mask: &'static str,
        holds: Holds,
        start: usize,
    ) -> Lexed<()> {
        outline.complete = false;
        outline.stages = if mask == "|" { outline.stages + 1 } else { 0 };
        if outline.stages >= STAGES.most {
            return self.refuse(start, STAGES.refusal);
        }
        self.push(outline, mask, holds, start)
    }

    fn operator(&mut self, outline: &mut Outline, operator: &'static str, start: usize) -> Lexed<()> {
        if !outline.complete {
            return self.refuse(start, OUT_OF_PLACE);
        }
        if operator != "|&" {
            return self.separator(outline, operator, Holds::Nothing, start);
        }
        if let Some(token) = outline.tokens.last_mut() {
            token.redirects.push(self.errors_to_output(start));
        }
        self.separator(outline, "|", Holds::Nothing, start)
    }

    /// Ends the command before a keyword, which bash lets a compound command touch.
    fn finish_command(&mut self, outline: &mut Outline, start: usize) -> Lexed<()> {
        if outline.open.is_empty() || outline.follows(&["|", "&&", "||"]) {
            return self.refuse(start, OUT_OF_PLACE);
        }
        if outline.complete { self.separator(outline, ";", Holds::Nothing, start) } else { Ok(()) }
    }

    fn open(
        &mut self,
        outline: &mut Outline,
        mask: &'static str,
        closer: &'static str,
        holds: Holds,
    ) -> Lexed<()> {
        self.descend()?;
        outline.open.push((closer, closer));
        self.push(outline, mask, holds, self.at)
    }

    fn close(&mut self, outline: &mut Outline, closer: &str, start: usize) -> Lexed<()> {
        self.finish_command(outline, start)?;
        let Some((_, mask)) = outline.open.pop().filter(|(expected, _)| *expected == closer) else {
            return self.refuse(start, OUT_OF_PLACE);
        };
        self.depth -= 1;
        self.push_last(outline, mask, Holds::Nothing, start)
    }

    /// Pushes the last token of a command, with the redirects that follow it.
    fn push_last(
        &mut self,
        outline: &mut Outline,
        mask: &'static str,
        holds: Holds,
        start: usize,
    ) -> Lexed<()> {
        self.push(outline, mask, holds, start)?;
        outline.complete = true;
        self.skip_blanks();
        while let Some(redirect) = self.redirect()?
            && let Some(token) = outline.tokens.last_mut()
        {
            token.redirects.push(redirect);
            token.span = self.span(start);
            self.skip_blanks();
        }
        Ok(())
    }

    fn opening(&mut self, outline: &mut Outline, keyword: &'static str, start: usize) -> Lexed<()> {
        match keyword {
            "!" => {
                if self.sees("(") {
                    self.doubt(start, "begins with `!(`, which may be an extended glob");
                }
                outline.prefix.negated ^= true;
                Ok(())
            }
            "coproc" => {
                self.doubt(start, "starts a coprocess, whose input phasewall cannot follow");
                outline.prefix.coprocess = true;
                Ok(())
            }
            "[[" => {
                let test = self.conditional(start)?;
                self.push_last(outline, "c", Holds::Command(test), start)
            }
            "function" => {
                self.bashism(start);
                self.skip_blanks();
                let name = self.word()?;
                self.empty_parentheses();
                self.function(outline, &name, start)
            }
            "case" => self.case(outline, start),
            "for" | "select" => self.for_loop(outline, keyword == "select", start),
            "{" => self.open(outline, keyword, "}", Holds::Nothing),
            "if" => self.open(outline, keyword, "fi", Holds::Nothing),
            _ => self.open(outline, keyword, "done", Holds::Nothing),
        }
    }

    fn command(&mut self, outline: &mut Outline, start: usize) -> Lexed<()> {
        // After a pipe, and in dash, `time` is a program.
        if self.reader.dialect == Dialect::Extended
            && !outline.follows(&["|"])
            && self.eat_keyword(&["time"]).is_some()
        {
            self.skip_blanks();
            self.eat_keyword(&["-p"]);
            return Ok(());
        }
        if let Some(expression) = self.double_parentheses()? {
            self.bashism(start);
            return self.push_last(outline, "c", Holds::Command(Node::Arithmetic(expression)), start);
        }
        if self.eat("(") {
            return self.open(outline, "(", ")", Holds::Nothing);
        }
        let simple = self.simple()?;
        if let ([name], [], []) =
            (simple.words.as_slice(), simple.assignments.as_slice(), simple.redirects.as_slice())
            && self.empty_parentheses()
        {
            return self.function(outline, name, start);
        }
        outline.complete = true;
        self.push(outline, "c", Holds::Command(Node::Simple(simple)), start)
    }

    fn empty_parentheses(&mut self) -> bool {
        self.skip_blanks();
        let start = self.at;
        let opened = self.eat("(");
        self.skip_blanks();
        let found = opened && self.eat(")");
        if !found {
            self.at = start;
        }
        found
    }

    fn function(&mut self, outline: &mut Outline, name: &Word, start: usize) -> Lexed<()> {
        match name.bare() {
            Some(name) => self.push(outline, "f ( )", Holds::FunctionName(name.to_owned()), start),
            None => self.refuse(start, "a function's name is not plain text"),
        }
    }

    fn for_loop(&mut self, outline: &mut Outline, menu: bool, start: usize) -> Lexed<()> {
        self.skip_blanks();
        let header = match self.double_parentheses()? {
            Some(expression) => {
                let (start, rest) = expression.split_at(';');
                Loop::Counting { start, rest }
            }
            None => self.loop_items(menu, start)?,
        };
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        let Some(opener) = self.eat_keyword(&["do", "{"]) else {
            return self.refuse(start, "a loop has no `do`");
        };
        self.descend()?;
        outline.open.push((if opener == "{" { "}" } else { "done" }, "done"));
        self.push(outline, "for x in w ; do", Holds::Loop(header), start)
    }

    fn loop_items(&mut self, menu: bool, start: usize) -> Lexed<Loop> {
        let Some(name) = self.word()?.bare().filter(|name| is_name(name)).map(str::to_owned) else {
            return self.refuse(start, "a loop's variable is not a name");
        };
        self.skip_lines()?;
        let mut items = Vec::new();
        if self.eat_keyword(&["in"]).is_some() {
            self.skip_blanks();
            while !self.at_word_end() {
                items.push(self.word()?);
                self.skip_blanks();
            }
        } else {
            let span = self.span(start);
            let all = Parameter {
                name: "@".to_owned(),
                subscript: None,
                operator: Operator::Plain,
                is_braced: true,
                span,
            };
            items.push(Word { parts: vec![expansion(Expansion::Parameter(all), true)], span });
        }
        Ok(Loop::Each { name, items, menu, span: self.span(start) })
    }

    fn case(&mut self, outline: &mut Outline, start: usize) -> Lexed<()> {
        self.skip_blanks();
        let subject = self.word()?;
        self.skip_lines()?;
        if self.eat_keyword(&["in"]).is_none() {
            return self.refuse(start, "a `case` has no `in`");
        }
        self.open(outline, "case w in", "esac", Holds::Subject(subject))?;
        self.begin_arm(outline)
    }

    fn begin_arm(&mut self, outline: &mut Outline) -> Lexed<()> {
        self.skip_lines()?;
        let start = self.at;
        if self.eat_keyword(&["esac"]).is_some() {
            return self.close(outline, "esac", start);
        }
        self.eat("(");
        let mut patterns = Vec::new();
        loop {
            self.skip_blanks();
            patterns.push(self.word()?);
            self.skip_blanks();
            if self.eat(")") {
                return self.push(outline, "p )", Holds::Patterns(patterns), start);
            }
            if !self.eat("|") {
                return self.refuse(start, "a `case` pattern has no `)`");
            }
        }
    }

    fn end_arm(&mut self, outline: &mut Outline, end: &str, start: usize) -> Lexed<()> {
        self.push_end_of_arm(outline, if end == ";;" { Holds::Nothing } else { Holds::FallThrough }, start)?;
        self.begin_arm(outline)
    }

    fn push_end_of_arm(&mut self, outline: &mut Outline, holds: Holds, start: usize) -> Lexed<()> {
        if !outline.is_in("esac") {
            return self.refuse(start, OUT_OF_PLACE);
        }
        self.finish_command(outline, start)?;
        self.push(outline, ";;", holds, start)
    }
}
