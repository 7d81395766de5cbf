//! YAML and JSON text as people save it, read into a tree that remembers where each part stood.

mod json;
mod reader;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Number, Value};

/// The most that a file may hold, before and after its aliases are expanded.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 64;

const TOO_LARGE: &str = "the file is larger than the limit of 1 MiB, counting what its aliases expand to";
const TOO_DEEP: &str = "the file is nested deeper than the limit of 64 levels";

/// A byte range of the text that [`normalize`] returns.
pub type Span = Range<usize>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}{}", .line.map(|line| format!(" (line {line})")).unwrap_or_default())]
pub struct Error {
    pub message: String,
    pub span: Option<Span>,
    pub line: Option<usize>,
}

impl Error {
    fn new(message: impl Into<String>, span: Option<Span>, text: &str) -> Self {
        let line = span.as_ref().map(|span| position(text, span.start).0);
        Self { message: message.into(), span, line }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub kind: Kind,
    /// Known for most strings. Other values are found by their key.
    pub span: Option<Span>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Node>),
    /// In the order of the file, with merge keys applied and no key twice.
    Map(Vec<Entry>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub key: String,
    pub key_span: Option<Span>,
    pub node: Node,
}

impl Node {
    pub fn entries(&self) -> &[Entry] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Kind::List(items) = &self.kind { items } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.locate(&[key]).map(|entry| &entry.node)
    }

    /// The entry at the end of a path of keys.
    pub fn locate(&self, path: &[&str]) -> Option<&Entry> {
        let (first, rest) = path.split_first()?;
        let entry = self.entries().iter().find(|entry| entry.key == *first)?;
        if rest.is_empty() { Some(entry) } else { entry.node.locate(rest) }
    }

    /// Where this string first stands as a value at or below the node.
    pub fn find_text(&self, wanted: &str) -> Option<Span> {
        if self.text() == Some(wanted) {
            return self.span.clone();
        }
        let values = self.entries().iter().map(|entry| &entry.node);
        values.chain(self.items()).find_map(|node| node.find_text(wanted))
    }

    pub fn to_json(&self) -> Value {
        match &self.kind {
            Kind::Null => Value::Null,
            Kind::Bool(flag) => Value::Bool(*flag),
            Kind::Number(number) => Value::Number(number.clone()),
            Kind::Text(text) => Value::String(text.clone()),
            Kind::List(items) => items.iter().map(Node::to_json).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|entry| (entry.key.clone(), entry.node.to_json())).collect()
            }
        }
    }
}

/// The text without a byte-order mark, and with every line ending as `\n`.
pub fn normalize(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// The line and column of a byte, each counted from one.
pub fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = text.get(..offset).unwrap_or(text);
    let column = before.chars().rev().take_while(|character| *character != '\n').count();
    (before.matches('\n').count() + 1, column + 1)
}

/// Reads one document. A file that holds nothing but comments is [`Kind::Null`].
pub fn parse(text: &str) -> Result<Node, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::new(TOO_LARGE, None, text));
    }
    let text = normalize(text);
    if !text.trim_start().starts_with(['{', '/']) {
        return reader::read(&text);
    }
    // YAML's flow style begins with a brace too, but JSON's message is the likelier to help.
    json::read(&text).or_else(|error| match reader::read(&text) {
        Ok(node) if !node.entries().is_empty() && text.trim_start().starts_with('{') => Ok(node),
        Err(other) if [TOO_LARGE, TOO_DEEP].contains(&other.message.as_str()) => Err(other),
        _ => Err(error),
    })
}

/// The message and place of the first key that stands twice.
fn repeated_key(entries: &[Entry]) -> Option<(String, Option<Span>)> {
    let mut seen = HashSet::new();
    let entry = entries.iter().find(|entry| !seen.insert(entry.key.as_str()))?;
    Some((format!("the key `{}` is given twice", entry.key), entry.key_span.clone()))
}
