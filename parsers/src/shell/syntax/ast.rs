//! A script as the analysis walks it.

use std::cell::OnceCell;
use std::rc::Rc;

use crate::Span;

#[derive(Debug)]
pub enum Node {
    Simple(Simple),
    /// `[[ … ]]`, without its brackets and connectives.
    Test(Vec<Word>, Span),
    /// `(( … ))`.
    Arithmetic(Word),
    Sequence(Vec<Node>),
    /// The end of an outermost line, where bash carries on after an error in an expansion.
    NextLine,
    AndOr(Box<Node>, Vec<(Connective, Node)>),
    Pipeline(Vec<Node>),
    Not(Box<Node>),
    Background(Box<Node>),
    Subshell(Box<Node>),
    Redirected(Box<Node>, Vec<Redirect>, Span),
    /// Conditions with their bodies, then the `else` body.
    If(Vec<(Node, Node)>, Box<Node>),
    /// The condition and the body. `until` is `while` with its condition negated.
    While(Box<Node>, Box<Node>),
    For(Loop, Box<Node>),
    Case(Word, Vec<Arm>),
    Function(Rc<Function>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Connective {
    And,
    Or,
}

#[derive(Debug)]
pub enum Loop {
    /// With `menu` it is `select`, which takes the items in any order.
    Each { name: String, items: Vec<Word>, menu: bool, span: Span },
    /// `for (( start; test; step ))`, with the last two as one expression.
    Counting { start: Word, rest: Word },
}

#[derive(Debug)]
pub struct Arm {
    pub patterns: Vec<Word>,
    pub body: Node,
    pub falls_through: bool,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub body: Node,
    pub span: Span,
}

#[derive(Debug, Default)]
pub struct Simple {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    /// The `name=value` arguments of `export` and its kin, which bash does not split.
    pub declared: Vec<Assignment>,
    pub redirects: Vec<Redirect>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Assignment {
    pub name: String,
    pub subscript: Option<Word>,
    pub appends: bool,
    pub value: Assigned,
    pub span: Span,
}

#[derive(Debug)]
pub enum Assigned {
    Scalar(Word),
    /// The elements of `( … )`, each with its `[subscript]=` if it has one.
    Array(Vec<(Option<Word>, Word)>),
}

#[derive(Debug)]
pub struct Redirect {
    pub descriptor: Descriptor,
    pub operator: &'static str,
    pub operand: Operand,
    pub span: Span,
}

#[derive(Debug)]
pub enum Descriptor {
    Default,
    Number(u32),
    /// `{name}>file`: the shell picks the number.
    Named(String),
}

#[derive(Debug)]
pub enum Operand {
    Word(Word),
    /// Filled when the lexer reaches the end of the line.
    Heredoc(Rc<OnceCell<Word>>),
}

#[derive(Debug, Clone, Default)]
pub struct Word {
    pub parts: Vec<Part>,
    pub span: Span,
}

impl Word {
    /// Splits at the first unquoted `separator` that no backslash precedes, and drops it.
    pub fn split_at(&self, separator: char) -> (Self, Self) {
        let word = |parts| Self { parts, span: self.span };
        let mut first = Vec::new();
        let mut rest = self.parts.iter().cloned();
        while let Some(part) = rest.next() {
            if let Part::Bare(text) = &part
                && let Some((before, after)) = text
                    .match_indices(separator)
                    .filter_map(|(at, found)| text.get(..at).zip(text.get(at + found.len()..)))
                    .find(|(before, _)| !before.ends_with('\\'))
            {
                first.push(Part::Bare(before.to_owned()));
                return (
                    word(first),
                    word(std::iter::once(Part::Bare(after.to_owned())).chain(rest).collect()),
                );
            }
            first.push(part);
        }
        (word(first), word(Vec::new()))
    }

    /// The word's text, if it has no quoting and no expansion.
    pub fn bare(&self) -> Option<&str> {
        match self.parts.as_slice() {
            [Part::Bare(text)] => Some(text),
            _ => None,
        }
    }
}

#[derive(Debug, Clone)]
pub enum Part {
    /// Unquoted text, in which braces, tildes and globs are live.
    Bare(String),
    Quoted(String),
    Expansion {
        what: Rc<Expansion>,
        quoted: bool,
    },
}

#[derive(Debug)]
pub enum Expansion {
    Parameter(Parameter),
    Command(Node),
    Arithmetic(Word),
    /// `<( … )`, or with `fed` `>( … )`.
    Process {
        body: Node,
        fed: bool,
    },
    /// A run of numbers too long to list, from `{1..1000}`.
    Numbers,
    /// Bytes that are not UTF-8, from `$'\xff'`.
    Bytes,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub subscript: Option<Word>,
    pub operator: Operator,
    pub is_braced: bool,
    pub span: Span,
}

#[derive(Debug)]
pub enum Operator {
    Plain,
    Length,
    /// `${!array[@]}`.
    Keys,
    /// `sign` is one of `-`, `=`, `+` and `?`.
    Default {
        sign: u8,
        or_empty: bool,
        word: Word,
    },
    Trim {
        suffix: bool,
        longest: bool,
        pattern: Word,
    },
    /// Holds `pattern/replacement`.
    Replace {
        all: bool,
        word: Word,
    },
    /// `^`, `,` and the harmless `@` letters.
    Recase(Word),
    /// Holds `offset:length`.
    Slice(Word),
    /// `$name:h`, where zsh takes the letter for a modifier.
    Modified,
    /// Evaluates its value as code, or is not bash at all.
    Unknown(Word),
}
