//! What a call does, with its paths resolved: the rows of the policy's table, before any phase.

use std::path::PathBuf;

use phasewall_parsers::{Effect, Span};

use super::boundary::Extent;
use super::paths::files::Reach;

const MAX_QUOTED_CHARACTERS: usize = 120;

pub struct Deed<'a> {
    pub row: Row,
    pub cause: Cause<'a>,
}

/// Each `String` is a clause that follows the cause: "deletes src and all that it holds".
pub enum Row {
    WritesScratch,
    Writes(Write),
    Unproven(String),
    /// Unproven even if it is listed, since any phase could have put that code there.
    RunsScratch(String),
    ChangesGit(Reach),
    ChangesRemote {
        publishes: bool,
    },
    Signals,
    ShowsSecret(String),
    ReadsVariable(Option<String>),
    Irreversible(String),
    Unparsed(String),
    UnseenCode,
    /// Without `by_name`, the protected path is only among the many that the write could reach.
    ChangesProtected {
        clause: String,
        by_name: bool,
    },
    ChangesGuard(String),
}

impl Row {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::ShowsSecret(_) | Self::ReadsVariable(_))
    }

    pub fn is_unproven(&self) -> bool {
        matches!(self, Self::Unproven(_) | Self::RunsScratch(_))
    }
}

/// A write that is not to scratch.
pub struct Write {
    pub reach: Reach,
    pub act: Act,
    /// It decides what a file holds, as an edit tool would.
    pub edits_content: bool,
    /// The length of a file that it copies in, where a limit asks for it.
    pub lines: Option<usize>,
    /// The entries that change, or the folder in which any may.
    pub touched: Vec<(PathBuf, Extent)>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Act {
    Create,
    MakeFolder,
    Edit,
    Metadata,
    HardLink,
    Remove,
    MoveAway,
    CopyHere,
    MoveHere,
    LinkHere,
}

impl Act {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Create => "creates or touches",
            Self::MakeFolder => "creates",
            Self::Edit => "edits",
            Self::Metadata => "changes the mode, owner or times of",
            Self::HardLink => "makes a hard link to",
            Self::Remove => "removes",
            Self::MoveAway => "moves",
            Self::CopyHere => "copies to",
            Self::MoveHere => "moves a file to",
            Self::LinkHere => "makes a link at",
        }
    }

    /// It works on what is there, and brings nothing new.
    pub fn needs_existing(self) -> bool {
        matches!(self, Self::Metadata | Self::HardLink | Self::Remove | Self::MoveAway)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Cause<'a> {
    pub by: &'a str,
    pub span: Option<Span>,
    /// The index of the command, unless the cause is a tool of the host's.
    pub command: Option<usize>,
    pub normal_job: bool,
}

impl<'a> Cause<'a> {
    pub fn tool(name: &'a str) -> Self {
        Self { by: name, span: None, command: None, normal_job: true }
    }

    pub fn effect(effect: &'a Effect, command: usize) -> Self {
        Self {
            by: &effect.by,
            span: Some(effect.span),
            command: Some(command),
            normal_job: effect.normal_job,
        }
    }

    pub fn is_redirect(&self) -> bool {
        self.by.contains('>') && !self.by.contains(char::is_alphabetic)
    }

    /// The start of a sentence: "`sed -i` edits src/main.rs".
    pub fn does(&self, clause: &str) -> String {
        let subject = if self.by.is_empty() { "This line".to_owned() } else { quoted(self.by) };
        format!("{subject} {clause}")
    }
}

/// A piece of the call, in backticks and cut short if need be.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("`{start}…`"),
        None => format!("`{text}`"),
    }
}
