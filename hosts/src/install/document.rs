//! Puts entries into a settings file and takes them out, leaving the rest of its text alone.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::json::JsonDocument;
use super::toml::TomlDocument;
use super::{Entry, is_ours};
use crate::MCP_SERVER;

pub(super) const BYTE_ORDER_MARK: char = '\u{feff}';

/// A parsed file that keeps its comments, order and layout. Errors say what is wrong with it.
pub(super) trait Document {
    fn get(&self, path: &[String]) -> Option<Value>;
    /// Makes the tables on the way if need be.
    fn set(&mut self, path: &[String], value: &Value) -> Result<(), String>;
    fn push(&mut self, path: &[String], value: &Value) -> Result<(), String>;
    /// A number in the path is a position in a list.
    fn remove(&mut self, path: &[String]);
    fn text(&self) -> String;
}

pub(super) fn parse(file: &Path, text: &str) -> Result<Box<dyn Document>, String> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    Ok(match file.extension().is_some_and(|kind| kind == "toml") {
        true => Box::new(TomlDocument::parse(text)?),
        false => Box::new(JsonDocument::parse(text)?),
    })
}

/// A value in a JSON or TOML file, if the file can be read and has it.
pub fn setting(file: &Path, path: &[&str]) -> Option<Value> {
    parse(file, &fs::read_to_string(file).ok()?).ok()?.get(&super::keys(path))
}

fn below(path: &[String], key: impl ToString) -> Vec<String> {
    path.iter().cloned().chain([key.to_string()]).collect()
}

fn items(document: &dyn Document, path: &[String]) -> Vec<Value> {
    document.get(path).and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
}

/// A group that holds other people's hooks beside ours.
fn is_shared(group: &Value) -> bool {
    group.get("hooks").and_then(Value::as_array).is_some_and(|hooks| !hooks.iter().all(is_ours))
}

pub(super) fn holds(document: &dyn Document, entry: &Entry) -> bool {
    match entry.in_list {
        true => items(document, &entry.path).contains(&entry.value),
        false => document.get(&entry.path).is_some_and(|found| covers(&found, &entry.value)),
    }
}

/// Hosts and people add keys of their own to a server's entry.
fn covers(found: &Value, wanted: &Value) -> bool {
    match wanted.as_object() {
        Some(members) => {
            members.iter().all(|(key, value)| found.get(key).is_some_and(|at| covers(at, value)))
        }
        None => found == wanted,
    }
}

/// An earlier hook of ours is replaced where it stands, since Codex trusts hooks by position.
pub(super) fn add(document: &mut dyn Document, entry: &Entry) -> Result<(), String> {
    let Entry { path, value, in_list } = entry;
    if holds(document, entry) {
        return Ok(());
    }
    if !in_list {
        return match (value.as_object(), document.get(path)) {
            (Some(members), Some(Value::Object(_))) => members.iter().try_for_each(|(key, value)| {
                add(document, &Entry { path: below(path, key), value: value.clone(), in_list: false })
            }),
            _ => document.set(path, value),
        };
    }
    match items(document, path).iter().position(|item| is_ours(item) && !is_shared(item)) {
        Some(position) if is_ours(value) => document.set(&below(path, position), value),
        _ => {
            remove_hooks(document, path);
            document.push(path, value)
        }
    }
}

/// Takes an entry out, with the tables and lists that this leaves empty, but for those in `kept`.
pub(super) fn take_out(document: &mut dyn Document, entry: &Entry, kept: &[Vec<String>]) {
    let (path, before) = (&entry.path, document.get(&entry.path));
    if entry.in_list {
        remove_hooks(document, path);
        if let Some(position) = items(document, path).iter().position(|item| *item == entry.value) {
            document.remove(&below(path, position));
        }
    } else if holds(document, entry) || path.last().is_some_and(|key| key == MCP_SERVER) {
        document.remove(path);
    }
    if document.get(path) == before {
        return;
    }
    for parent in parents(path).rev().filter(|parent| !kept.iter().any(|kept| kept == parent)) {
        if document.get(parent).as_ref().is_some_and(is_empty) {
            document.remove(parent);
        }
    }
}

fn remove_hooks(document: &mut dyn Document, path: &[String]) {
    for (position, item) in items(document, path).iter().enumerate().rev().filter(|(_, item)| is_ours(item)) {
        match is_shared(item) {
            true => remove_hooks(document, &below(&below(path, position), "hooks")),
            false => document.remove(&below(path, position)),
        }
    }
}

/// The path and each one above it, the shortest first.
pub(super) fn parents(path: &[String]) -> impl DoubleEndedIterator<Item = &[String]> {
    (1..=path.len()).filter_map(|length| path.get(..length))
}

pub(super) fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|members| members.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}
