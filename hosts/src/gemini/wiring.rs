//! Gemini CLI's settings.

use std::path::Path;

use serde_json::json;

use super::{Gemini, config_folder};
use crate::hook::TIMEOUT;
use crate::install::{self, AGENT_COMMANDS, AGENT_TOOLS, Entry, Fault, Installer, Site, Wiring};
use crate::{Host, MCP_SERVER};

/// The name by which Gemini CLI lists a hook, and by which its settings can switch one off.
const HOOK_NAME: &str = "phasewall";

impl Installer for Gemini {
    fn program(&self) -> &'static str {
        "gemini"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let hooks = self.events().iter().map(|(event, moment)| {
            let command = site.hook_line(self, *moment);
            let handler =
                json!({ "name": HOOK_NAME, "type": "command", "command": command, "timeout": TIMEOUT.as_millis() });
            Entry::item(&["hooks", event], json!({ "hooks": [handler] }))
        });
        let server = Entry::member(&["mcpServers", MCP_SERVER], site.mcp_server());
        let file = site.folder(".gemini", config_folder(&site.home)).join("settings.json");
        let settings = Wiring::new(file, hooks.chain([server]).collect());
        // Gemini CLI reads no policies from a project.
        let policy = config_folder(&site.home).join("policies/phasewall.toml");
        let permitted = site.project.is_none().then(|| Wiring::whole(policy, permissions()));
        [settings].into_iter().chain(permitted).collect()
    }

    fn runs_equal_hooks_once(&self) -> bool {
        true
    }

    fn notes(&self, site: &Site) -> Vec<&'static str> {
        let prompts =
            site.project.as_ref().map(|_| "It prompts for transitions unless the user is wired too.");
        ["Gemini CLI runs hooks only in a folder that you trust."].into_iter().chain(prompts).collect()
    }

    fn faults(&self, site: &Site, project: &Path) -> Vec<Fault> {
        let files =
            [config_folder(&site.home), project.join(".gemini")].map(|folder| folder.join("settings.json"));
        let switched_off = |file: &&std::path::PathBuf| {
            let setting = |name| install::setting(file, &["hooksConfig", name]);
            setting("enabled") == Some(json!(false))
                || setting("disabled").is_some_and(|names| names.to_string().contains(HOOK_NAME))
        };
        let fault = |file: &std::path::PathBuf| Fault {
            what: format!("hooksConfig in {} switches phasewall's hook off", file.display()),
            fix: "remove that setting".into(),
        };
        files.iter().filter(switched_off).map(fault).collect()
    }

    fn probe(&self) -> (&'static str, &'static str) {
        ("write_file", "file_path")
    }
}

/// A policy, because naming a command under `tools.allowed` has Gemini CLI deny every other one.
fn permissions() -> String {
    let commands = json!(AGENT_COMMANDS.map(|command| format!("phasewall {command}")));
    let tools = json!(AGENT_TOOLS.map(|tool| format!("mcp_{MCP_SERVER}_{tool}")));
    let allow = "decision = \"allow\"\npriority = 1";
    format!(
        "# Written by `phasewall install`. These calls need no prompt, and phasewall-hook still judges them.\n\
         [[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = {commands}\n{allow}\n\n\
         [[rule]]\ntoolName = {tools}\n{allow}\n"
    )
}
