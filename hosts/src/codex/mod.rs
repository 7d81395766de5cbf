//! Codex, and so Oh-My-Codex.

mod faults;
mod launch;
mod shell;
mod transcript;
mod wiring;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::{Action, Call};
use serde_json::Value;

use crate::hook::{self, Moment, Reply};
use crate::install::Site;
use crate::launch::Launcher;
use crate::{Fields, Host, PayloadError, ShellMarks, ToolUse, Transcript, environment, patch};

pub(crate) struct Codex;

fn config_folder(home: &Path) -> PathBuf {
    environment::folder("CODEX_HOME").unwrap_or_else(|| home.join(".codex"))
}

impl Host for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("PreToolUse", Moment::BeforeTool),
            ("PostToolUse", Moment::AfterTool),
            ("SessionStart", Moment::Start),
            ("SubagentStart", Moment::Start),
            ("UserPromptSubmit", Moment::Prompt),
            ("Stop", Moment::Stop),
        ]
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        match tool.name.strip_prefix("collaboration").unwrap_or(tool.name) {
            "Bash" => shell::action(tool.input.require("command")?, tool),
            // A transcript holds the model's own call, which the hook sees as `Bash`.
            "exec_command" => {
                shell::action(tool.input.require("cmd")?, &ToolUse { cwd: &tool.folder("workdir")?, ..*tool })
            }
            "apply_patch" => patch::action(&tool.input.require::<String>("command")?, tool),
            "view_image" => tool.read("path", &[]),
            "web_search" => Ok(Action::WebSearch),
            "spawn_agent" | "followup_task" | "send_message" | "send_input" | "resume_agent" => {
                Ok(Action::Delegate)
            }
            "write_stdin" => Ok(tool.input.text("chars").map_or(Action::Bookkeeping, |typed| {
                crate::tool_use::unproven(typed, tool.name, "types into a running program")
            })),
            "update_plan"
            | "tool_search"
            | "request_user_input"
            | "request_user_input_async"
            | "send_message_to_user_async"
            | "list_agent_models"
            | "list_agents"
            | "wait_agent"
            | "wait"
            | "interrupt_agent"
            | "close_agent"
            | "clocksleep"
            | "clockcurr_time"
            | "get_goal"
            | "update_goal"
            | "list_mcp_resources"
            | "list_mcp_resource_templates" => Ok(Action::Bookkeeping),
            _ => tool.mcp_or_unknown(),
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let mut caller = hook::caller(self.name(), payload)?;
        caller.traits.sandboxed = true;
        caller.traits.settings = hook::moved_settings(self, "CODEX_HOME");
        Ok(caller)
    }

    fn protected(&self, home: &Path) -> Vec<PathBuf> {
        const FILES: [&str; 7] = [
            "config.toml",
            "managed_config.toml",
            "hooks.json",
            "hooks",
            "rules",
            "plugins",
            "shell_snapshots",
        ];
        let folders = [PathBuf::from(".codex"), config_folder(home)];
        let files = folders.iter().flat_map(|folder| FILES.map(|name| folder.join(name)));
        files.chain([config_folder(home).join(".env"), ".omx/hooks".into(), "/etc/codex".into()]).collect()
    }

    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["CODEX_THREAD_ID", "CODEX_SANDBOX"], session: Some("CODEX_SESSION_ID") }
    }

    fn rewritten_tool(&self) -> Option<&'static str> {
        Some("Bash")
    }

    fn transcript(&self) -> Option<Box<dyn Transcript>> {
        Some(Box::<transcript::Reader>::default())
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }

    fn held_to_bash(&self, call: &Call) -> Option<String> {
        shell::held_to_bash(call)
    }

    /// Codex takes `allow` only beside a rewritten call, where it skips no approval, and `ask` never.
    fn answer(&self, payload: &Fields, reply: Reply) -> Option<Value> {
        let reply = match reply {
            Reply::Pass { for_agent, command, .. } => {
                Reply::Pass { preapproved: command.is_some(), for_agent, command }
            }
            Reply::Ask { reason, .. } => Reply::Deny(reason),
            other => other,
        };
        hook::answer(payload, reply)
    }
}

fn folder(site: &Site) -> PathBuf {
    site.folder(".codex", config_folder(&site.home))
}

fn users_settings(site: &Site) -> PathBuf {
    config_folder(&site.home).join("config.toml")
}
