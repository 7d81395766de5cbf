//! From text to a syntax tree, in two steps that must agree.
//!
//! tree-sitter-bash misreads words, comments and heredocs, sometimes with no error and a command hidden. So a
//! strict lexer reads those from the source bytes by bash's rules, and tree-sitter gets an outline in which
//! every simple command is masked: `c | c && if c ; then c ; fi`. Its tree gives the structure, and is accepted
//! only if its node kinds are known and its leaves are the lexer's tokens, one for one and in order.

pub mod ast;
mod commands;
mod dollar;
mod escapes;
mod heredoc;
mod lexer;
mod tokens;
mod tree;
mod words;

use crate::Span;
use ast::{Node, Word};
use lexer::Lexer;

pub use escapes::decode_escapes;

pub const BASHISM: &str = "uses a part of bash that `sh` may lack or read differently";

/// Text that cannot be read, or that shells read differently.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Fault {
    pub span: Span,
    pub why: &'static str,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    /// bash or zsh.
    #[default]
    Extended,
    /// `sh`, which may be dash and then gives bash's extensions other meanings.
    Posix,
}

/// Reads a line and every script nested in it.
#[derive(Default)]
pub struct Reader {
    pub dialect: Dialect,
    /// Text that was read as bash reads it, though another shell might not.
    pub doubts: Vec<Fault>,
    /// The delimiter of a heredoc that the text ended in.
    pub open_heredoc: Option<String>,
    /// Where each simple command's first word stands, if that is wanted.
    pub names: Option<Vec<Span>>,
    /// Made on first use: a line with no compound command needs no grammar.
    grammar: Option<tree_sitter::Parser>,
    tokens: usize,
    work: usize,
}

impl Reader {
    /// `holder` is the part of the line that all spans map to, if `text` is not the line itself.
    pub fn script(&mut self, text: &str, holder: Option<Span>) -> Result<Node, Fault> {
        Lexer::new(self, text, holder, 0)?.script(tokens::End::Text)
    }

    /// Reads text that bash expands a second time, as if it stood in double quotes.
    pub fn expandable(&mut self, text: &str, holder: Span) -> Result<Word, Fault> {
        Lexer::new(self, text, Some(holder), 0)?.word_until(words::Until::End, true)
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.bytes().all(is_name_byte)
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}
