//! A file's text with and without phasewall, and the receipt that leads back from one to the other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::document::{self, BYTE_ORDER_MARK, Document};
use super::{Content, Entry, HOOK_BINARY, Wiring};

/// What a file held before phasewall, as far as taking our entries out would not bring it back.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    written: Vec<Entry>,
    /// The person's own values, which ours replaced or repeated.
    displaced: Vec<Entry>,
    /// Tables and lists that were there, and empty.
    empty: Vec<Vec<String>>,
    file_existed: bool,
    pub(super) folders_made: Vec<PathBuf>,
    /// The hash of the file as it was left, and its former text, if the editor cannot restore its layout.
    layout: Option<(String, String)>,
}

pub(crate) fn hash(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// The text with our entries in it. `kept` is the receipt of an earlier installation.
pub(super) fn wired(
    wiring: &Wiring,
    text: Option<&str>,
    kept: Option<Receipt>,
) -> Result<(Option<String>, Receipt), String> {
    let kept = kept.filter(|_| text.is_some());
    let folders_made = kept.as_ref().map(|kept| kept.folders_made.clone()).unwrap_or_default();
    let entries = match &wiring.content {
        Content::Whole(_) if text.is_some_and(|text| !text.contains(HOOK_BINARY)) => {
            return Err("it is in the way, and phasewall did not write it".into());
        }
        Content::Whole(ours) | Content::Link(ours) => {
            return Ok((Some(ours.clone()), Receipt { folders_made, ..Receipt::default() }));
        }
        Content::Entries(entries) => entries,
    };
    let original = unwired(wiring, text, kept.as_ref())?;
    let former = document::parse(&wiring.file, original.as_deref().unwrap_or_default())?;
    let displaced = |entry: &Entry| match entry.in_list {
        true => document::holds(&*former, entry).then(|| entry.clone()),
        false => former.get(&entry.path).map(|value| Entry { value, ..entry.clone() }),
    };
    let empty = entries.iter().flat_map(|entry| document::parents(&entry.path));
    let empty = empty.filter(|path| former.get(path).as_ref().is_some_and(document::is_empty));
    let mut receipt = Receipt {
        written: entries.clone(),
        displaced: entries.iter().filter_map(displaced).collect(),
        empty: empty.map(<[_]>::to_vec).collect(),
        file_existed: original.is_some(),
        folders_made,
        layout: None,
    };
    let after = edited(wiring, text.unwrap_or_default(), |document| {
        let superseded = |old: &&Entry| !entries.iter().any(|new| new.path == old.path);
        for old in kept.iter().flat_map(|kept| &kept.written).filter(superseded) {
            document::take_out(document, old, &receipt.empty);
        }
        entries.iter().try_for_each(|entry| document::add(document, entry))
    })?;
    if unwired(wiring, Some(&after), Some(&receipt))? != original {
        receipt.layout = original.map(|original| (hash(&after), original));
    }
    Ok((Some(after), receipt))
}

/// The text without our entries, or `None` if nothing else is left of a file that we made.
pub(super) fn unwired(
    wiring: &Wiring,
    text: Option<&str>,
    receipt: Option<&Receipt>,
) -> Result<Option<String>, String> {
    let Some(text) = text else { return Ok(None) };
    let Content::Entries(entries) = &wiring.content else {
        let is_ours = matches!(wiring.content, Content::Link(_)) || text.contains(HOOK_BINARY);
        return Ok((!is_ours).then(|| text.to_owned()));
    };
    let none = Receipt::default();
    let Receipt { written, displaced, empty, file_existed, layout, .. } = receipt.unwrap_or(&none);
    if let Some((_, original)) = layout.as_ref().filter(|(left, _)| *left == hash(text)) {
        return Ok(Some(original.clone()));
    }
    // With no receipt, a permission or a switch may well be the person's own.
    let surely_ours = |entry: &&Entry| {
        receipt.is_some()
            || text.contains(HOOK_BINARY)
            || (!entry.in_list && !entry.value.is_boolean() && !is_preamble(entry))
    };
    let after = edited(wiring, text, |document| {
        for entry in entries.iter().chain(written).filter(surely_ours).rev() {
            let members = document.get(&[]).and_then(|all| Some(all.as_object()?.len()));
            if is_preamble(entry) && members > Some(1) {
                continue;
            }
            match displaced.iter().find(|old| old.path == entry.path && (!old.in_list || *old == entry)) {
                Some(old) if document::holds(document, entry) => document::add(document, old)?,
                Some(_) => {}
                None => document::take_out(document, entry, empty),
            }
        }
        shift(document, wiring)
    })?;
    let bare = after.chars().all(|c| c.is_whitespace() || "{}".contains(c));
    Ok((*file_existed || !bare || after == text).then_some(after))
}

/// A key such as `version`, which the file needs for as long as it holds anything else.
fn is_preamble(entry: &Entry) -> bool {
    !entry.in_list && entry.path.len() == 1
}

fn shift(document: &mut dyn Document, wiring: &Wiring) -> Result<(), String> {
    for (from, to) in &wiring.shifts {
        if let Some(value) = document.get(from) {
            document.remove(from);
            document.set(to, &value)?;
        }
    }
    Ok(())
}

/// An edit that changes no value gives the text back as it was.
fn edited(
    wiring: &Wiring,
    text: &str,
    edit: impl FnOnce(&mut dyn Document) -> Result<(), String>,
) -> Result<String, String> {
    let mut document = document::parse(&wiring.file, text)?;
    let before = document.get(&[]);
    edit(&mut *document)?;
    if document.get(&[]) == before {
        return Ok(text.to_owned());
    }
    let mark = text.chars().next().filter(|first| *first == BYTE_ORDER_MARK);
    Ok(mark.into_iter().chain(document.text().chars()).collect())
}
