//! YAML. Nothing else names serde_yaml.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::Number;

use super::{
    Entry, Error, Kind, MAX_BYTES, MAX_DEPTH, Node, Span, TOO_DEEP, TOO_LARGE, position, repeated_key,
};

const MERGE_KEY: &str = "<<";

pub fn read(text: &str) -> Result<Node, Error> {
    if let Some(offset) = plainly_too_deep(text) {
        return Err(Error::new(TOO_DEEP, Some(offset..offset + 1), text));
    }
    let reading = Reading { text, bytes: Cell::new(0), refusal: RefCell::new(None) };
    let mut found = Node { kind: Kind::Null, span: None };
    for document in serde_yaml::Deserializer::from_str(text) {
        let seed = Seed { reading: &reading, depth: 0, is_key: false };
        let node = seed.deserialize(document).map_err(|error| reading.explain(&error))?;
        if found.kind == Kind::Null {
            found = node;
        } else if node.kind != Kind::Null {
            let span = node.entries().first().and_then(|entry| entry.key_span.clone());
            return Err(Error::new("the file holds a second document after `---`", span, text));
        }
    }
    Ok(found)
}

/// serde_yaml scans the whole text before we see any of it, at a cost per token that grows with the depth.
/// This count ignores quotes, so it gives far more room than the real limit.
fn plainly_too_deep(text: &str) -> Option<usize> {
    let (mut brackets, mut dashes, mut previous) = (0_usize, 0, b' ');
    text.bytes().position(|byte| {
        match byte {
            b'[' | b'{' => brackets += 1,
            b']' | b'}' => brackets = brackets.saturating_sub(1),
            b'-' | b'?' if previous == b' ' => dashes += 1,
            b' ' => {}
            _ => dashes = 0,
        }
        previous = byte;
        brackets.max(dashes) > 16 * MAX_DEPTH
    })
}

struct Reading<'a> {
    text: &'a str,
    /// The least that the document would take with its aliases written out.
    bytes: Cell<usize>,
    /// Our own reason for stopping, which serde's error could carry only as text.
    refusal: RefCell<Option<(String, Option<Span>)>>,
}

impl Reading<'_> {
    fn refuse<E: de::Error>(&self, message: &str, span: Option<Span>) -> E {
        self.refusal.replace(Some((message.to_owned(), span)));
        E::custom(message)
    }

    fn spend<E: de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.bytes.set(self.bytes.get() + bytes);
        if self.bytes.get() > MAX_BYTES { Err(self.refuse(TOO_LARGE, None)) } else { Ok(()) }
    }

    /// serde_yaml reports no positions, but it lends a scalar straight from the text where it can.
    fn span_of(&self, lent: &str) -> Option<Span> {
        let start = lent.as_ptr().addr().checked_sub(self.text.as_ptr().addr())?;
        (start + lent.len() <= self.text.len()).then_some(start..start + lent.len())
    }

    fn explain(&self, error: &serde_yaml::Error) -> Error {
        let message = error.to_string();
        // For a character that YAML forbids, the place is in the message alone.
        let (message, offset) =
            match message.rsplit_once(" at position ").map(|(cause, at)| (cause, at.parse())) {
                Some((cause, Ok(offset))) => (cause, Some(offset)),
                _ => (message.as_str(), error.location().map(|location| location.index())),
            };
        let start = offset.map(|offset| self.text.floor_char_boundary(offset));
        let marked = start.map(|start| start..self.text.ceil_char_boundary(start + 1));
        if let Some((message, span)) = self.refusal.take() {
            return Error::new(message, span.or(marked), self.text);
        }
        if message.contains("repetition limit") {
            return Error::new(TOO_LARGE, marked, self.text);
        }
        let cause = message.split(" at line ").next().unwrap_or_default();
        let line = start.and_then(|start| self.text.lines().nth(position(self.text, start).0 - 1));
        let line = line.unwrap_or_default();
        let hint = match marked.clone().and_then(|span| self.text.get(span)) {
            _ if self.text.trim_start().starts_with("```") => "; remove the Markdown fence",
            _ if self.text.contains("\n<<<<<<< ") => "; the file holds a merge conflict",
            _ if line.contains('\u{a0}') => "; this line holds a no-break space",
            Some("\t") => "; indent with spaces, not tabs",
            Some("@" | "*" | "`" | "%") => "; put text that begins with this character in quotes",
            Some(":") => "; put text that holds `: ` in quotes, and check the indentation",
            _ if cause.contains("expected alphabetic") => "; put text that begins with `*` or `&` in quotes",
            _ if line.contains(" !") || line.contains("[!") => "; put text that begins with `!` in quotes",
            _ if cause.contains("end of stream") => "; a quote is not closed",
            _ if cause.contains("expected ':'") => "; put a space after each `:` and `-`",
            _ if cause.contains("expected key") || cause.contains("expected '-'") => {
                "; check the indentation"
            }
            _ => "",
        };
        Error::new(format!("this is not valid YAML: {cause}{hint}"), marked, self.text)
    }
}

#[derive(Clone, Copy)]
struct Seed<'a> {
    reading: &'a Reading<'a>,
    depth: usize,
    /// A key is text however it looks: `200`, `true`.
    is_key: bool,
}

impl Seed<'_> {
    fn scalar<E: de::Error>(self, kind: Kind) -> Result<Node, E> {
        self.reading.spend(if let Kind::Text(text) = &kind { text.len() + 1 } else { 2 })?;
        Ok(Node { kind, span: None })
    }

    fn inner<E: de::Error>(self) -> Result<Self, E> {
        self.reading.spend(2)?;
        if self.depth >= MAX_DEPTH {
            return Err(self.reading.refuse(TOO_DEEP, None));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// Replaces `<<` with the entries that it names, except those that the map sets itself.
    fn merge<E: de::Error>(self, entries: Vec<Entry>) -> Result<Vec<Entry>, E> {
        if entries.iter().all(|entry| entry.key != MERGE_KEY) {
            return Ok(entries);
        }
        let mut taken: HashSet<String> = entries.iter().map(|entry| entry.key.clone()).collect();
        let mut merged = Vec::new();
        for entry in entries {
            if entry.key != MERGE_KEY {
                merged.push(entry);
                continue;
            }
            let sources = if let Kind::List(items) = entry.node.kind { items } else { vec![entry.node] };
            for source in sources {
                let Kind::Map(inherited) = source.kind else {
                    return Err(self.reading.refuse("`<<` takes a map, or a list of maps", entry.key_span));
                };
                merged.extend(inherited.into_iter().filter(|entry| taken.insert(entry.key.clone())));
            }
        }
        Ok(merged)
    }
}

impl<'de> DeserializeSeed<'de> for Seed<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.is_key { deserializer.deserialize_str(self) } else { deserializer.deserialize_any(self) }
    }
}

impl<'de> Visitor<'de> for Seed<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(if self.is_key {
            "text as a key"
        } else {
            "text, a list, a map or a 64-bit number"
        })
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(Kind::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.scalar(Kind::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        self.scalar(Kind::Bool(flag))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Node, E> {
        self.scalar(Kind::Number(number.into()))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Node, E> {
        self.scalar(Kind::Number(number.into()))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Node, E> {
        let finite =
            Number::from_f64(number).ok_or_else(|| self.reading.refuse("a number must be finite", None));
        self.scalar(Kind::Number(finite?))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.scalar(Kind::Text(text.to_owned()))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        Ok(Node { span: self.reading.span_of(text), ..self.visit_str::<E>(text)? })
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        Err(self.reading.refuse("YAML reads this as a tag; put text that begins with `!` in quotes", None))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let inner = self.inner()?;
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(inner)? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Node { kind: Kind::List(items), span: None })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let inner = self.inner()?;
        let mut entries = Vec::new();
        while let Some((key, node)) = map.next_entry_seed(Self { is_key: true, ..inner }, inner)? {
            entries.push(Entry { key: key.text().unwrap_or_default().to_owned(), key_span: key.span, node });
        }
        if let Some((message, span)) = repeated_key(&entries) {
            return Err(self.reading.refuse(&message, span));
        }
        entries.shrink_to_fit();
        Ok(Node { kind: Kind::Map(self.merge(entries)?), span: None })
    }
}
