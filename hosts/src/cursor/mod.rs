//! Cursor, written from its documentation.

mod launch;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::{Action, Call, Change};
use serde_json::{Value, json};

use crate::hook::{self, Moment, Reply, TIMEOUT};
use crate::install::{Entry, Installer, Site, Wiring};
use crate::launch::Launcher;
use crate::tool_use::{self, replaced};
use crate::{Fields, Host, MCP_SERVER, PayloadError, ShellMarks, ToolUse};

pub(crate) struct Cursor;

/// `preToolUse` covers these, so they are not installed, but they are judged if someone wires them.
const NARROW_EVENTS: [&str; 3] = ["beforeShellExecution", "beforeMCPExecution", "beforeReadFile"];

impl Host for Cursor {
    fn name(&self) -> &'static str {
        "cursor"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("preToolUse", Moment::BeforeTool),
            ("postToolUse", Moment::AfterTool),
            ("sessionStart", Moment::Start),
            ("beforeSubmitPrompt", Moment::Prompt),
            ("stop", Moment::Stop),
        ]
    }

    fn recognises(&self, payload: &Fields) -> bool {
        payload.raw("cursor_version").is_some() || payload.raw("workspace_roots").is_some()
    }

    fn moment(&self, payload: &Fields) -> Result<Option<Moment>, PayloadError> {
        let event: String = payload.require("hook_event_name")?;
        // Claude Code's hooks may be called under Claude Code's names, which differ in case alone.
        let listed = self.events().iter().find(|(name, _)| name.eq_ignore_ascii_case(&event));
        let narrow = NARROW_EVENTS.contains(&event.as_str()).then_some(Moment::BeforeTool);
        // A turn that the person broke off is not to be resumed.
        let broken_off = matches!(payload.text("status").as_deref(), Some("aborted" | "error"));
        Ok(listed
            .map(|(_, moment)| *moment)
            .or(narrow)
            .filter(|moment| *moment != Moment::Stop || !broken_off))
    }

    fn announced(&self, payload: &Fields, cwd: &Path) -> Result<Call, PayloadError> {
        let name = || payload.require::<String>("tool_name");
        match payload.text("hook_event_name").as_deref() {
            Some("beforeShellExecution") => self.call("Shell", payload, cwd),
            Some("beforeReadFile") => self.call("Read", payload, cwd),
            Some("beforeMCPExecution") => {
                let ours = payload.text("command").is_some_and(|line| line.ends_with("phasewall mcp"));
                let server = payload.text("mcp_server_name").or(ours.then(|| MCP_SERVER.into()));
                self.call(
                    &format!("mcp__{}__{}", server.unwrap_or_default(), name()?),
                    payload.tool_input(),
                    cwd,
                )
            }
            _ => self.call(&name()?, payload.tool_input(), cwd),
        }
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        let input = tool.input;
        let either = |first, second| if input.raw(first).is_some() { first } else { second };
        let path = either("file_path", "path");
        match tool.name {
            "Shell" | "Bash" => tool.lasting_shell_in("command", either("working_directory", "cwd")),
            "Read" => tool.read(path, &["offset", "limit"]),
            "Grep" => tool.search(path, "glob"),
            "Glob" | "LS" | "List" | "SemanticSearch" | "ReadLints" => {
                tool.list(either("target_directory", path))
            }
            "Write" | "Edit" | "StrReplace" => {
                let written = input.lines(either("content", "contents"));
                tool.edit(path, written.max(replaced(input, "old_string", "new_string")))
            }
            "EditNotebook" => tool.edit("target_notebook", replaced(input, "old_string", "new_string")),
            "Delete" => Ok(tool_use::edit([Change { path: tool.file(path)?, lines: 0, removes: true }])),
            "WebFetch" => Ok(Action::WebFetch),
            "WebSearch" => Ok(Action::WebSearch),
            "Task" => Ok(Action::Delegate),
            "TodoWrite" | "AskQuestion" | "CreatePlan" | "SwitchMode" => Ok(Action::Bookkeeping),
            // This form does not say which server the tool belongs to.
            name => {
                name.strip_prefix("MCP:").map_or_else(|| tool.mcp_or_unknown(), |name| tool.mcp("", name))
            }
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let origin = payload.get::<Vec<PathBuf>>("workspace_roots").into_iter().flatten().next();
        let cwd = origin.clone().unwrap_or_default().join(payload.text("cwd").unwrap_or_default());
        if !cwd.is_absolute() {
            return Err(PayloadError::Field("cwd"));
        }
        let session = payload.text("conversation_id").or_else(|| payload.text("session_id"));
        Ok(Caller {
            host: Some(self.name().into()),
            session,
            origin,
            delivery: hook::delivery(payload),
            ..Caller::at(cwd.components().collect())
        })
    }

    fn protected(&self, _: &Path) -> Vec<PathBuf> {
        let files =
            ["hooks.json", "hooks", "mcp.json", "cli.json", "cli-config.json", "sandbox.json", "plugins"];
        files.iter().map(|name| Path::new(".cursor").join(name)).chain(["/etc/cursor".into()]).collect()
    }

    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["CURSOR_AGENT"], session: None }
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }

    /// Under `failClosed` no output is a failure, so there is always an answer.
    fn answer(&self, payload: &Fields, reply: Reply) -> Option<Value> {
        Some(match reply {
            Reply::Pass { .. } => json!({ "permission": "allow" }),
            Reply::Deny(reason) | Reply::Ask { reason, .. } => {
                json!({ "permission": "deny", "user_message": reason, "agent_message": reason })
            }
            Reply::EndTurn => json!({}),
            Reply::Block(reason) => json!({ "followup_message": reason }),
            Reply::Tell { .. } if payload.raw("prompt").is_some() => json!({ "continue": true }),
            Reply::Tell { for_agent, .. } => {
                for_agent.map(|text| ("additional_context", text)).into_iter().collect()
            }
        })
    }
}

impl Installer for Cursor {
    fn program(&self) -> &'static str {
        "cursor-agent"
    }

    fn wiring(&self, site: &Site) -> Vec<Wiring> {
        let hooks = self.events().iter().map(|(event, moment)| {
            // Cursor does not promise to start a hook through a shell.
            let command = site.hook_call(self);
            let closed = *moment == Moment::BeforeTool;
            let handler = json!({ "command": command, "timeout": TIMEOUT.as_secs(), "failClosed": closed });
            Entry::item(&["hooks", event], handler)
        });
        let file = site.folder(".cursor", site.home.join(".cursor")).join("hooks.json");
        vec![Wiring::new(file, [Entry::member(&["version"], 1)].into_iter().chain(hooks).collect())]
    }

    fn notes(&self, _: &Site) -> Vec<&'static str> {
        vec![
            "Support for Cursor follows its documentation and has not been run.",
            "Hardened mode cannot reach Cursor's shell, so the commands that it would confine are denied.",
        ]
    }
}
