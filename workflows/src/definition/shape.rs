//! Checks a file's keys and types against the schema, so that each fault is reported at its place.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::diagnostic::{Code, Findings, Place, nearest};
use super::format;
use crate::yaml::{Entry, Kind, Node, Span};

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<format::File>().to_value()
});

/// Left blank, each of these could mean a restriction or the lack of one.
const AMBIGUOUS_IF_BLANK: [&str; 6] =
    ["allowed_tools", "allowed_commands", "writable", "guard", "guards", "requires_approval"];

/// Keys that people reach for, which are too far from the right one to look misspelt.
const SYNONYMS: [(&str, &str); 8] = [
    ("approval", "requires_approval"),
    ("approval_required", "requires_approval"),
    ("needs_approval", "requires_approval"),
    ("cond", "guard"),
    ("tools", "allowed_tools"),
    ("commands", "allowed_commands"),
    ("denied_tools", "disallowed_tools"),
    ("denied_commands", "disallowed_commands"),
];

/// Ignoring one of these in the wrong place would leave the agent freer than the author thinks.
const ENFORCING: [(&str, &str); 2] = [
    ("requires_approval guard guards", "an exit, beside its `target`, `fork` or `invoke`"),
    (
        "allowed_tools disallowed_tools allowed_commands disallowed_commands writable unproven \
         blocked_env deny_env max_iterations max_edit_lines max_files_per_state context_budget_bytes",
        "a state",
    ),
];

/// The JSON Schema of a workflow file.
pub fn schema() -> &'static Value {
    &SCHEMA
}

pub fn check(root: &Node, is_gateway: bool, text: &str, findings: &mut Findings) {
    let name = if is_gateway { "Gateway" } else { "Definition" };
    if let Some(schema) = SCHEMA.pointer(&format!("/definitions/{name}")) {
        Shape { text, findings }.check(root, schema, "the workflow", None);
    }
}

struct Shape<'a, 'f> {
    text: &'a str,
    findings: &'a mut Findings<'f>,
}

impl Shape<'_, '_> {
    /// `label` names the node in messages, and `key_span` stands in for a span that it lacks.
    fn check(&mut self, node: &Node, schema: &'static Value, label: &str, key_span: Option<&Span>) {
        let first_key = node.entries().first().and_then(|entry| entry.key_span.as_ref());
        let span = node.span.as_ref().or(key_span).or(first_key);
        let forms = forms(schema);
        let Some(form) = forms.iter().find(|form| types(form).is_none_or(|types| has_type(node, &types)))
        else {
            return self.wrong_type(node, &forms, label, span);
        };
        if let (Some(text), Some(values)) = (node.text(), texts(form, "enum"))
            && !values.contains(&text)
        {
            let message = format!("`{text}` is not a value that {label} takes");
            self.findings.unknown(Code::WrongType, Place::Span(span), message, text, values);
        }
        if let Some(item_schema) = form.get("items") {
            let label = format!("an entry of {label}");
            for item in node.items() {
                self.check(item, item_schema, &label, item_place(item, span));
                self.mistyped_item(item, &label, span);
            }
        }
        match (form.get("properties").and_then(Value::as_object), form.get("additionalProperties")) {
            (Some(known), _) if matches!(node.kind, Kind::Map(_)) => {
                self.record(node, form, known, label, span)
            }
            (None, Some(schema)) => node.entries().iter().for_each(|entry| self.entry(entry, schema)),
            _ => {}
        }
    }

    /// YAML takes these slips for text that matches nothing, so a ban would be lost in silence.
    fn mistyped_item(&mut self, item: &Node, label: &str, list: Option<&Span>) {
        let Some(text) = item.text() else { return };
        // Text has no span if it was folded from several lines, or if it has escapes.
        let is_folded = |(first, _): (&str, &str)| item.span.is_none() && !first.contains(['"', '\'', '\\']);
        let (problem, help) = if text.starts_with(['“', '”', '„', '‘', '’']) {
            ("is in curly quotes", "use straight ones")
        } else if text.split_once(" - ").is_some_and(is_folded) {
            ("runs on into the next one", "indent every `-` of a list alike")
        } else {
            return;
        };
        let place = Place::Span(item.span.as_ref().or(list));
        self.findings.add(Code::WrongType, place, format!("{label} {problem}: `{text}`"), help);
    }

    fn entry(&mut self, entry: &Entry, schema: &'static Value) {
        self.check(&entry.node, schema, &format!("`{}`", entry.key), entry.key_span.as_ref());
    }

    fn record(
        &mut self,
        node: &Node,
        form: &'static Value,
        known: &'static Map<String, Value>,
        label: &str,
        span: Option<&Span>,
    ) {
        let is_closed = form.get("additionalProperties").is_none();
        let mut missing = texts(form, "required").unwrap_or_default();
        for entry in node.entries().iter().filter(|entry| !is_private(&entry.key)) {
            let (key, place) = (entry.key.as_str(), Place::Span(entry.key_span.as_ref()));
            if let Some(schema) = known.get(key) {
                missing.retain(|required| *required != key);
                self.entry(entry, schema);
                if !known.contains_key("states") && AMBIGUOUS_IF_BLANK.contains(&key) && self.is_blank(entry)
                {
                    let help = "fill it in, or remove the key; `[]` is an empty list";
                    self.findings.add(Code::WrongType, place, format!("`{key}` is left blank"), help);
                }
            } else if let Some(meant) = meant_by(key, known) {
                missing.retain(|required| *required != meant);
                let message = format!("`{key}` looks like a misspelt key");
                self.findings.add(Code::MisspeltKey, place, message, &format!("did you mean `{meant}`?"));
            } else if is_closed {
                self.stray_key(key, label, place);
            }
        }
        for key in missing {
            let (message, help) = (format!("{label} has no `{key}`"), format!("add the key `{key}`"));
            self.findings.add(Code::MissingKey, Place::Span(span), message, &help);
        }
    }

    fn stray_key(&mut self, key: &str, label: &str, place: Place) {
        if let Some((_, home)) = ENFORCING.iter().find(|(keys, _)| keys.split(' ').any(|known| known == key))
        {
            let message = format!("`{key}` would enforce nothing in {label}");
            let help = format!("it belongs in {home}; check its indentation");
            self.findings.add(Code::MisplacedKey, place, message, &help);
        } else {
            let message = format!("`{key}` means nothing in {label}, and is ignored");
            let help = "check its indentation; a key of your own may begin with `x-`";
            self.findings.add(Code::UnknownKey, place, message, help);
        }
    }

    /// Whether nothing at all follows the key, as against a `null` that someone chose to write.
    fn is_blank(&self, entry: &Entry) -> bool {
        let rest = entry.key_span.as_ref().and_then(|span| self.text.get(span.end..)).unwrap_or_default();
        let value = rest.trim_start_matches(['"', '\'', ':', ' ', '\t', '\n']);
        entry.node.kind == Kind::Null && !value.starts_with("null") && !value.starts_with('~')
    }

    fn wrong_type(&mut self, node: &Node, forms: &[&'static Value], label: &str, span: Option<&Span>) {
        let wanted: Vec<_> = forms.iter().filter_map(|form| types(form)).flatten().collect();
        let words: Vec<_> = wanted.iter().filter_map(|name| describe(name)).collect();
        let help = match &node.kind {
            Kind::Text(text) if wanted.contains(&"array") => {
                format!("write it as a list: {:?}", text.split(", ").collect::<Vec<_>>())
            }
            Kind::Number(_) | Kind::Bool(_) if wanted.contains(&"string") => "put it in quotes".to_owned(),
            Kind::Map(_) if wanted.contains(&"string") => "put text that holds `: ` in quotes".to_owned(),
            Kind::Text(_) if wanted.contains(&"integer") => "write digits alone, without quotes".to_owned(),
            Kind::Text(_) if wanted.contains(&"boolean") => {
                "write `true` or `false`, without quotes".to_owned()
            }
            Kind::Number(_) if wanted.contains(&"integer") => "write digits alone".to_owned(),
            Kind::Null if span.is_none() => {
                "the file is empty; it needs `id`, `initial` and `states`".to_owned()
            }
            Kind::Null => "it is empty; check the indentation of the lines below it".to_owned(),
            Kind::List(_) if wanted.contains(&"object") => {
                "write `key: value` pairs, with no `-` or `[`".to_owned()
            }
            _ => "`phasewall schema` describes every key".to_owned(),
        };
        let message = format!("{label} must be {}", words.join(" or "));
        self.findings.add(Code::WrongType, Place::Span(span), message, &help);
    }
}

fn meant_by(key: &str, known: &'static Map<String, Value>) -> Option<&'static str> {
    let synonym = SYNONYMS.iter().find(|(other, meant)| *other == key && known.contains_key(*meant));
    synonym.map(|(_, meant)| *meant).or_else(|| nearest(key, known.keys().map(String::as_str)))
}

/// A map in a list is marked by its own first key, and not by the list's.
fn item_place<'a>(item: &'a Node, list: Option<&'a Span>) -> Option<&'a Span> {
    item.entries().first().and_then(|entry| entry.key_span.as_ref()).or(list)
}

/// Keys that hold anchors, comments or an editor's settings.
fn is_private(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with("//") || key.starts_with(['$', '_', '.'])
}

/// The alternatives that a schema offers, with references followed. They differ in their types.
fn forms(schema: &'static Value) -> Vec<&'static Value> {
    if let Some(target) = schema.get("$ref").and_then(Value::as_str) {
        return SCHEMA.pointer(target.trim_start_matches('#')).map(forms).unwrap_or_default();
    }
    match schema.get("anyOf").or_else(|| schema.get("allOf")).and_then(Value::as_array) {
        Some(alternatives) => alternatives.iter().flat_map(forms).collect(),
        None => vec![schema],
    }
}

fn texts(form: &'static Value, key: &str) -> Option<Vec<&'static str>> {
    Some(form.get(key)?.as_array()?.iter().filter_map(Value::as_str).collect())
}

fn types(form: &'static Value) -> Option<Vec<&'static str>> {
    texts(form, "type").or_else(|| Some(vec![form.get("type")?.as_str()?]))
}

fn has_type(node: &Node, types: &[&str]) -> bool {
    types.contains(&match &node.kind {
        Kind::Null => "null",
        Kind::Bool(_) => "boolean",
        Kind::Number(number) if number.is_u64() && types.contains(&"integer") => "integer",
        Kind::Number(_) => "number",
        Kind::Text(_) => "string",
        Kind::List(_) => "array",
        Kind::Map(_) => "object",
    })
}

fn describe(type_name: &str) -> Option<&'static str> {
    Some(match type_name {
        "boolean" => "true or false",
        "integer" => "a whole number, 0 or more",
        "number" => "a number",
        "string" => "text",
        "array" => "a list",
        "object" => "a map",
        _ => return None,
    })
}
