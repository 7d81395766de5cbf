//! A hook's input, read without copying the file contents that it may hold.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

/// Every host puts the tool's arguments under this key.
const TOOL_INPUT: &str = "tool_input";

#[derive(Debug, thiserror::Error)]
pub enum PayloadError {
    #[error("the hook's input is not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("the hook's input has no usable `{0}`")]
    Field(&'static str),
    /// The call is well formed, but the agent must put it another way.
    #[error("{0}")]
    Unclear(String),
}

impl PayloadError {
    pub(crate) fn vague_path(path: &str) -> Self {
        Self::Unclear(format!(
            "{path:?} could stand for more than one file, so give its plain, absolute path"
        ))
    }
}

/// The members of a JSON object, each left unread until it is asked for. Any other value has none.
#[derive(Debug, Default)]
pub struct Fields<'a> {
    members: Vec<(String, &'a RawValue)>,
    tool_input: Option<Box<Fields<'a>>>,
}

impl<'a> Fields<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self, PayloadError> {
        Ok(serde_json::from_slice(json)?)
    }

    pub fn tool_input(&self) -> &Fields<'a> {
        static NONE: Fields = Fields { members: Vec::new(), tool_input: None };
        self.tool_input.as_deref().unwrap_or(&NONE)
    }

    /// A member's JSON text. Null counts as absent, and the last of two wins, as in the hosts.
    pub fn raw(&self, key: &str) -> Option<&'a str> {
        let (_, value) = self.members.iter().rfind(|(name, _)| name == key)?;
        Some(value.get()).filter(|json| *json != "null")
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.raw(key)?).ok()
    }

    /// A member that is a string with something in it.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get::<String>(key).filter(|text| !text.is_empty())
    }

    pub fn require<T: Deserialize<'a>>(&self, key: &'static str) -> Result<T, PayloadError> {
        self.get(key).ok_or(PayloadError::Field(key))
    }

    /// The number of lines in a string member, counted without decoding it.
    pub fn lines(&self, key: &str) -> usize {
        let quoted = self.raw(key).and_then(|json| json.strip_prefix('"')?.strip_suffix('"'));
        let mut rest = quoted.unwrap_or_default();
        let (mut lines, mut unfinished) = (0, false);
        while let Some((_, escaped)) = rest.split_once('\\') {
            let newline =
                escaped.starts_with('n') || escaped.starts_with("u000a") || escaped.starts_with("u000A");
            rest = escaped.get(if escaped.starts_with('u') { 5 } else { 1 }..).unwrap_or_default();
            lines += usize::from(newline);
            unfinished = !newline;
        }
        lines + usize::from(unfinished || !rest.is_empty())
    }

    /// The same object with one member set to a string.
    pub fn with(&self, key: &str, text: &str) -> serde_json::Value {
        let value = |json: &RawValue| serde_json::from_str(json.get()).unwrap_or_default();
        let members = self.members.iter().map(|(name, json)| (Cow::from(name), value(json)));
        members.chain([(Cow::from(key), serde_json::Value::from(text))]).collect()
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Fields::default();
        while let Some(key) = map.next_key::<String>()? {
            // Read in the same pass, because it is the one member that can be very large.
            if key == TOOL_INPUT {
                fields.tool_input = Some(map.next_value()?);
            } else {
                fields.members.push((key, map.next_value()?));
            }
        }
        Ok(fields)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Fields::default())
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(Fields::default())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Fields::default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_counted_as_in_the_decoded_text() {
        for text in ["", "a", "a\n", "a\nb", "\n\n", "a\\nb", "\\\n", "\"\n\"", "é\r\n\u{1}", "a\n\\"] {
            let json = serde_json::json!({ "content": text }).to_string();
            assert_eq!(
                Fields::parse(json.as_bytes()).unwrap().lines("content"),
                text.lines().count(),
                "{json}"
            );
        }
        assert_eq!(Fields::parse(br#"{"c":"a\u000ab\u000A"}"#).unwrap().lines("c"), 2);
    }

    #[test]
    fn contents_that_are_not_unicode_do_not_spoil_the_other_members() {
        let fields = Fields::parse(br#"{"tool_input":{"content":"\ud800\n","path":"a"}}"#).unwrap();
        assert_eq!(fields.tool_input().text("path").as_deref(), Some("a"));
        assert_eq!(fields.tool_input().lines("content"), 1);
    }
}
