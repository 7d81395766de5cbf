//! JSON, with the comments and trailing commas that editors allow.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::{Entry, Error, Kind, MAX_DEPTH, Node, Span, TOO_DEEP, repeated_key};

pub fn read(text: &str) -> Result<Node, Error> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
        let message = match error.kind() {
            ParseErrorKind::NestingDepthExceeded => TOO_DEEP.to_owned(),
            kind => format!("this is not valid JSON: {kind}"),
        };
        Error::new(message, Some(error.range().start..error.range().end), text)
    })?;
    parsed.value.map_or(Ok(Node { kind: Kind::Null, span: None }), |value| convert(value, 0, text))
}

fn convert(value: Value, depth: usize, text: &str) -> Result<Node, Error> {
    let span = span_of(&value);
    if depth > MAX_DEPTH {
        return Err(Error::new(TOO_DEEP, span, text));
    }
    let kind = match value {
        Value::NullKeyword(_) => Kind::Null,
        Value::BooleanLit(flag) => Kind::Bool(flag.value),
        Value::StringLit(string) => Kind::Text(string.value.into_owned()),
        Value::NumberLit(number) => match number.value.parse() {
            Ok(number) => Kind::Number(number),
            Err(_) => return Err(Error::new("this is not a number that JSON allows", span, text)),
        },
        Value::Array(array) => {
            let items = array.elements.into_iter().map(|item| convert(item, depth + 1, text));
            return Ok(Node { kind: Kind::List(items.collect::<Result<_, _>>()?), span: None });
        }
        Value::Object(object) => {
            let mut entries = Vec::with_capacity(object.properties.len());
            for property in object.properties {
                let key_span = span_of(&property.name);
                let node = convert(property.value, depth + 1, text)?;
                entries.push(Entry { key: property.name.into_string(), key_span, node });
            }
            return match repeated_key(&entries) {
                Some((message, span)) => Err(Error::new(message, span, text)),
                None => Ok(Node { kind: Kind::Map(entries), span: None }),
            };
        }
    };
    Ok(Node { kind, span })
}

fn span_of(part: &impl Ranged) -> Option<Span> {
    Some(part.start()..part.end())
}
