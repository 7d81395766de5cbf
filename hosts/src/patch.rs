//! The `apply_patch` format, read for its paths and the size of each change.

use phasewall_workflows::call::{Action, Change};

use crate::payload::PayloadError;
use crate::tool_use::{self, ToolUse};

/// One file's part of a patch.
struct Section<'a> {
    path: &'a str,
    removes: bool,
    added: usize,
    dropped: usize,
}

/// The hosts forgive blanks round a header, so whatever looks like one counts as one.
fn sections(patch: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    for line in patch.lines() {
        let header = line.trim_start().strip_prefix("*** ").and_then(|header| header.split_once(':'));
        match (header, sections.last_mut()) {
            (Some((kind @ ("Add File" | "Update File" | "Delete File" | "Move to"), path)), earlier) => {
                if let Some(moved) = earlier.filter(|_| kind == "Move to") {
                    moved.removes = true;
                }
                let path = path.strip_prefix(' ').unwrap_or(path);
                sections.push(Section { path, removes: kind == "Delete File", added: 0, dropped: 0 });
            }
            (_, Some(section)) => {
                section.added += usize::from(line.starts_with('+'));
                section.dropped += usize::from(line.starts_with('-'));
            }
            (_, None) => {}
        }
    }
    sections
}

pub(crate) fn action(patch: &str, tool: &ToolUse) -> Result<Action, PayloadError> {
    let mut changes = Vec::new();
    for Section { path, removes, added, dropped } in sections(patch) {
        let lines = tool_use::size(dropped, added);
        changes.push(Change { path: tool.absolute(path.trim())?, lines, removes });
        if path != path.trim() {
            changes.push(Change { path: tool.absolute(path)?, lines: 0, removes });
        }
    }
    if changes.is_empty() {
        return Err(PayloadError::Unclear("the patch names no file".into()));
    }
    Ok(tool_use::edit(changes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_found_with_its_own_lines() {
        let patch = "*** Begin Patch\r\n*** Add File: a\r\n+1\r\n+*** Delete File: text\r\n  *** Delete File: b c\n\
                     *** Update File: d\n*** Move to: e\n@@\n same\n-1\n-2\n-3\n+4\n*** End Patch";
        let found: Vec<_> = sections(patch).iter().map(|s| (s.path, s.removes, s.added, s.dropped)).collect();
        assert_eq!(found, [("a", false, 2, 0), ("b c", true, 0, 0), ("d", true, 0, 0), ("e", false, 1, 3)]);
    }
}
