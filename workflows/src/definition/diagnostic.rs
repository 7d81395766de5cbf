//! What `validate` finds, and how it is shown.

use std::collections::HashMap;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::codes::codes;
use crate::yaml::{Node, Span};

/// A generated file can repeat one mistake thousands of times, and each report costs a search.
const MAX_PER_CODE: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Warning,
    /// Fails `validate`. The workflow still starts, since nothing is enforced less for it.
    Flaw,
    /// The workflow cannot be used.
    Error,
}

codes! {
    /// The names are stable, and `docs/workflows.md` explains each.
    Syntax = "syntax",
    WrongType = "wrong-type",
    MissingKey = "missing-key",
    MisspeltKey = "misspelt-key",
    MisplacedKey = "misplaced-key",
    BadTransition = "bad-transition",
    BadGuard = "bad-guard",
    UndefinedState = "undefined-state",
    UndefinedGuard = "undefined-guard",
    UnknownClass = "unknown-class",
    BadGlob = "bad-glob",
    Unreachable = "unreachable-state",
    DeadEnd = "dead-end",
    NoFinalState = "no-final-state",
    UnknownKey = "unknown-key",
    UnknownTool = "unknown-tool",
    UnknownWorkflow = "unknown-workflow",
    NeverApplies = "never-applies",
    StarvedPhase = "starved-phase",
    UnsafeNext = "unsafe-next",
    Unsupported = "unsupported",
}

impl Code {
    pub fn severity(self) -> Severity {
        match self {
            Self::Unreachable | Self::DeadEnd | Self::NoFinalState => Severity::Flaw,
            Self::UnknownKey
            | Self::UnknownTool
            | Self::UnknownWorkflow
            | Self::NeverApplies
            | Self::StarvedPhase
            | Self::UnsafeNext
            | Self::Unsupported => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Diagnostic {
    pub code: Code,
    pub message: String,
    pub help: Option<String>,
    pub span: Option<Span>,
}

impl Diagnostic {
    /// `text` is the normalized text that the span refers to.
    pub fn render(&self, name: &str, text: &str) -> String {
        let level = if self.code.severity() == Severity::Warning { Level::WARNING } else { Level::ERROR };
        let title = level.primary_title(printable(&self.message)).id(self.code.name());
        let name = printable(name);
        let group = Group::with_title(title);
        let group = match self.span.clone().filter(|span| text.get(span.clone()).is_some()) {
            Some(span) => {
                group.element(Snippet::source(text).path(name).annotation(AnnotationKind::Primary.span(span)))
            }
            None => group.element(annotate_snippets::Origin::path(name)),
        };
        let help = self.help.iter().map(|help| Level::HELP.message(printable(help)));
        Renderer::plain().render(&[group.elements(help)])
    }
}

/// Control characters, and marks that reverse the text's order.
pub fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file, with the characters that would steer a terminal written as escapes.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Collects the diagnostics of one file.
pub struct Findings<'a> {
    /// The definition, which paths start from.
    root: &'a Node,
    found: Vec<Diagnostic>,
    counts: HashMap<Code, usize>,
}

/// A place in the file, which is looked up only if it gets reported.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Span(Option<&'a Span>),
    /// The last of these keys.
    Key(&'a [&'a str]),
    /// This string, somewhere under these keys.
    Value(&'a [&'a str], &'a str),
}

impl<'a> Findings<'a> {
    pub fn new(root: &'a Node) -> Self {
        Self { root, found: Vec::new(), counts: HashMap::new() }
    }

    pub fn add(&mut self, code: Code, place: Place, message: String, help: &str) {
        self.add_with(code, place, message, || help.to_owned());
    }

    /// Reports a name that is none of the `known` ones, and suggests the nearest.
    pub fn unknown<'k>(
        &mut self,
        code: Code,
        place: Place,
        message: String,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        self.add_with(code, place, message, || {
            let known: Vec<_> = known.into_iter().collect();
            match nearest(name, known.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None if known.is_empty() => "none is defined".to_owned(),
                None if known.len() <= 12 => format!("use one of `{}`", known.join("`, `")),
                None => "define it, or name one that exists".to_owned(),
            }
        });
    }

    pub fn has_errors(&self) -> bool {
        self.counts.keys().any(|code| code.severity() == Severity::Error)
    }

    /// In the order of the file.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.found.sort_by_key(|diagnostic| diagnostic.span.as_ref().map(|span| span.start));
        self.found.dedup();
        self.found
    }

    fn add_with(&mut self, code: Code, place: Place, message: String, help: impl FnOnce() -> String) {
        let count = self.counts.entry(code).or_default();
        *count += 1;
        if *count <= MAX_PER_CODE {
            let span = self.span(place);
            self.found.push(Diagnostic { code, message, help: Some(help()), span });
        }
    }

    fn span(&self, place: Place) -> Option<Span> {
        match place {
            Place::Span(span) => span.cloned(),
            Place::Key(path) => (1..=path.len())
                .rev()
                .find_map(|length| self.root.locate(path.get(..length)?)?.key_span.clone()),
            Place::Value(path, text) => {
                let value = self.root.locate(path).and_then(|entry| entry.node.find_text(text));
                value.or_else(|| self.span(Place::Key(path)))
            }
        }
    }
}

/// The known name that `name` looks like a misspelling of. Case and separators count for nothing.
pub fn nearest<'k>(name: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let letters = |name: &str| -> String {
        name.chars().filter(|c| !"_- ".contains(*c)).take(64).flat_map(char::to_lowercase).collect()
    };
    let wanted = letters(name);
    let tolerance = match wanted.chars().count() {
        0..=6 => 1,
        7..=13 => 2,
        _ => 3,
    };
    let scored = known.into_iter().map(|known| (strsim::osa_distance(&wanted, &letters(known)), known));
    scored.filter(|(distance, _)| *distance <= tolerance).min().map(|(_, known)| known)
}
