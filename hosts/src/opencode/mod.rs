//! opencode, through a plugin that speaks to the hook.

mod launch;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::Action;

use crate::hook::{self, Moment};
use crate::install::{Installer, Site, Wiring};
use crate::launch::Launcher;
use crate::tool_use::replaced;
use crate::{Fields, Host, MCP_SERVER, PayloadError, ShellMarks, ToolUse, bridge, environment, patch};

pub(crate) struct Opencode;

fn config_folder(home: &Path) -> PathBuf {
    environment::folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("opencode")
}

impl Host for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        bridge::EVENTS
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        let input = tool.input;
        match tool.name {
            "bash" => tool.shell_in("command", "workdir"),
            "read" => tool.read("filePath", &["offset", "limit"]),
            "grep" => tool.search("path", "include"),
            "glob" | "list" => tool.list("path"),
            "lsp" => tool.list("filePath"),
            "write" => tool.edit("filePath", input.lines("content")),
            "edit" => tool.edit("filePath", replaced(input, "oldString", "newString")),
            "multiedit" => tool.edits("filePath", "oldString", "newString"),
            "apply_patch" | "patch" => patch::action(&input.require::<String>("patchText")?, tool),
            "webfetch" => Ok(Action::WebFetch),
            "websearch" | "codesearch" => Ok(Action::WebSearch),
            "task" => Ok(Action::Delegate),
            "todowrite" | "todoread" | "question" | "skill" | "plan_enter" | "plan_exit" | "invalid" => {
                Ok(Action::Bookkeeping)
            }
            // An MCP tool is named `SERVER_TOOL`, which nothing tells from a plugin's own tool.
            name => match name.split_once('_') {
                Some((MCP_SERVER, name)) => tool.mcp(MCP_SERVER, name),
                _ => tool.unknown(),
            },
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let mut caller = hook::caller(self.name(), payload)?;
        caller.traits.notebooks.push(caller.cwd.join(".opencode/plans"));
        caller.traits.settings = hook::moved_settings(self, "OPENCODE_CONFIG_DIR");
        Ok(caller)
    }

    fn protected(&self, home: &Path) -> Vec<PathBuf> {
        const SETTINGS: [&str; 2] = ["opencode.json", "opencode.jsonc"];
        const CODE: [&str; 6] = ["plugin", "plugins", "tool", "tools", "package.json", "node_modules"];
        let folders = [PathBuf::from(".opencode"), config_folder(home)];
        let chosen = environment::folder("OPENCODE_CONFIG_DIR");
        let inside = |folder: PathBuf| SETTINGS.iter().chain(&CODE).map(move |name| folder.join(name));
        let files = folders.into_iter().chain(chosen).flat_map(inside).chain(SETTINGS.map(PathBuf::from));
        files.chain([config_folder(home).join("config.json"), "/etc/opencode".into()]).collect()
    }

    /// The plugin sets the second variable.
    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["OPENCODE"], session: Some("PHASEWALL_OPENCODE_SESSION") }
    }

    fn rewritten_tool(&self) -> Option<&'static str> {
        Some("bash")
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }
}

impl Installer for Opencode {
    fn program(&self) -> &'static str {
        "opencode"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let file = site.folder(".opencode", config_folder(&site.home)).join("plugins/phasewall.js");
        vec![bridge::wiring(self, site, file, include_str!("plugin.js"))]
    }

    fn notes(&self, _: &Site) -> Vec<&'static str> {
        vec!["No plugin runs under `opencode --pure`."]
    }

    fn probe(&self) -> (&'static str, &'static str) {
        ("write", "filePath")
    }
}
