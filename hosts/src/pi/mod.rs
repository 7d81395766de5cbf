//! Pi, through an extension that speaks to the hook.

mod launch;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::Action;

use crate::hook::{self, Moment};
use crate::install::{Entry, Installer, Site, Wiring};
use crate::launch::Launcher;
use crate::tool_use::replaced;
use crate::{Fields, Host, MCP_SERVER, PayloadError, ShellMarks, ToolUse, bridge, environment};

pub(crate) struct Pi;

fn config_folder(home: &Path) -> PathBuf {
    environment::folder("PI_CODING_AGENT_DIR").unwrap_or_else(|| home.join(".pi/agent"))
}

impl Host for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        bridge::EVENTS
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        let input = tool.input;
        match tool.name {
            "bash" => tool.shell("command"),
            "read" => tool.read("path", &["offset", "limit"]),
            "grep" => tool.search("path", "glob"),
            "find" | "ls" => tool.list("path"),
            "write" => tool.edit("path", input.lines("content")),
            "edit" if input.raw("edits").is_some() => tool.edits("path", "oldText", "newText"),
            "edit" => tool.edit("path", replaced(input, "oldText", "newText")),
            // A script can only call other tools, and each of those calls is judged.
            "codemode" | "tool_search" => Ok(Action::Bookkeeping),
            _ => tool.mcp_or_unknown(),
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let mut caller = hook::caller(self.name(), payload)?;
        caller.traits.can_ask = payload.get("can_ask").unwrap_or(false);
        caller.traits.settings = hook::moved_settings(self, "PI_CODING_AGENT_DIR");
        Ok(caller)
    }

    fn protected(&self, home: &Path) -> Vec<PathBuf> {
        const FILES: [&str; 6] = ["settings.json", "mcp.json", "trust.json", "extensions", "npm", "git"];
        let folders = [PathBuf::from(".pi"), config_folder(home)];
        let files = folders.iter().flat_map(|folder| FILES.map(|name| folder.join(name)));
        // A model's key may be a command, and `bin` comes first on the shell's PATH.
        files.chain(["models.json", "bin"].map(|name| config_folder(home).join(name))).collect()
    }

    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["PI_CODING_AGENT"], session: Some("PI_SESSION_ID") }
    }

    fn rewritten_tool(&self) -> Option<&'static str> {
        Some("bash")
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }
}

impl Installer for Pi {
    fn program(&self) -> &'static str {
        "pi"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let folder = site.folder(".pi", config_folder(&site.home));
        let server = Entry::member(&["mcpServers", MCP_SERVER], site.mcp_server());
        vec![
            Wiring::new(folder.join("mcp.json"), vec![server]),
            bridge::wiring(self, site, folder.join("extensions/phasewall.js"), include_str!("extension.js")),
        ]
    }

    fn notes(&self, site: &Site) -> Vec<&'static str> {
        let trust = site.project.as_ref().map(|_| "Pi reads .pi/ only in a project that you trust.");
        ["No extension runs under `pi --no-extensions`."].into_iter().chain(trust).collect()
    }

    fn probe(&self) -> (&'static str, &'static str) {
        ("write", "path")
    }
}
