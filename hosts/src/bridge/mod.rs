//! Hosts that load JavaScript in place of running hooks get one file, which calls the hook for them.

use std::path::PathBuf;

use serde_json::json;

use crate::Host;
use crate::hook::{Moment, TIMEOUT};
use crate::install::{Site, Wiring};

pub(crate) const EVENTS: &[(&str, Moment)] = &[
    ("PreToolUse", Moment::BeforeTool),
    ("PostToolUse", Moment::AfterTool),
    ("UserPromptSubmit", Moment::Prompt),
    ("Stop", Moment::Stop),
];

/// The start of the line that holds what `install` found out.
pub(crate) const SETUP_LINE: &str = "const SETUP = ";

/// Joins the host's own script and the shared one, since these hosts run every export of every file.
pub(crate) fn wiring(host: &dyn Host, site: &Site, file: PathBuf, script: &str) -> Wiring {
    let setup = json!({
        "command": site.hook_line(host, Moment::BeforeTool),
        "timeout": TIMEOUT.as_millis(),
        "phasewall": site.binary("phasewall"),
    });
    let shared = include_str!("bridge.js").lines().map(|line| line.strip_prefix("export ").unwrap_or(line));
    let shared = shared.map(|line| match line.starts_with(SETUP_LINE) {
        true => format!("{SETUP_LINE}{setup};\n"),
        false => format!("{line}\n"),
    });
    let own = script.lines().filter(|line| !line.ends_with("/bridge.js\";")).map(|line| format!("{line}\n"));
    Wiring::whole(file, shared.chain(own).collect())
}
