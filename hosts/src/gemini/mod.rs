//! Gemini CLI.

mod wiring;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::Action;
use serde_json::{Value, json};

use crate::hook::{self, Moment, Reply};
use crate::tool_use::replaced;
use crate::{Fields, Host, PayloadError, ShellMarks, ToolUse, environment};

pub(crate) struct Gemini;

fn config_folder(home: &Path) -> PathBuf {
    environment::folder("GEMINI_CLI_HOME").as_deref().unwrap_or(home).join(".gemini")
}

impl Host for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn events(&self) -> &'static [(&'static str, Moment)] {
        &[
            ("BeforeTool", Moment::BeforeTool),
            ("AfterTool", Moment::AfterTool),
            ("SessionStart", Moment::Start),
            ("BeforeAgent", Moment::Prompt),
            ("AfterAgent", Moment::Stop),
        ]
    }

    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError> {
        let input = tool.input;
        refuse_guessed_paths(tool)?;
        match tool.name {
            "run_shell_command" => tool.shell_in("command", "dir_path"),
            "read_file" => tool.read("file_path", &["start_line", "end_line"]),
            "read_many_files" => tool.read_all(&input.require::<Vec<String>>("include")?),
            "grep_search" | "search_file_content" => tool.search("dir_path", "include_pattern"),
            "glob" | "list_directory" => tool.list("dir_path"),
            "write_file" => tool.edit("file_path", input.lines("content")),
            "replace" => tool.edit("file_path", replaced(input, "old_string", "new_string")),
            "web_fetch" => Ok(Action::WebFetch),
            "google_web_search" => Ok(Action::WebSearch),
            "invoke_agent" => Ok(Action::Delegate),
            "write_todos"
            | "ask_user"
            | "activate_skill"
            | "get_internal_docs"
            | "enter_plan_mode"
            | "exit_plan_mode"
            | "complete_task"
            | "update_topic"
            | "list_background_processes"
            | "read_background_output"
            | "list_mcp_resources" => Ok(Action::Bookkeeping),
            name if name.starts_with("tracker_") => Ok(Action::Bookkeeping),
            name => match name.strip_prefix("mcp_").and_then(|name| name.split_once('_')) {
                Some((server, name)) => tool.mcp(server, name),
                None => tool.unknown(),
            },
        }
    }

    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError> {
        let mut caller = hook::caller(self.name(), payload)?;
        caller.traits.notebooks.extend(environment::folder("GEMINI_PLANS_DIR"));
        caller.traits.settings = hook::moved_settings(self, "GEMINI_CLI_HOME");
        Ok(caller)
    }

    fn protected(&self, home: &Path) -> Vec<PathBuf> {
        const FILES: [&str; 7] = [
            "settings.json",
            "trustedFolders.json",
            "trusted_hooks.json",
            ".env",
            "hooks",
            "extensions",
            "policies",
        ];
        let folders = [PathBuf::from(".gemini"), config_folder(home)];
        let files = folders.iter().flat_map(|folder| FILES.map(|name| folder.join(name)));
        files.chain(["/etc/gemini-cli".into()]).collect()
    }

    fn shell_marks(&self) -> ShellMarks {
        ShellMarks { any_of: &["GEMINI_CLI"], session: None }
    }

    fn rewritten_tool(&self) -> Option<&'static str> {
        Some("run_shell_command")
    }

    fn answer(&self, payload: &Fields, reply: Reply) -> Option<Value> {
        match reply {
            Reply::Deny(reason) | Reply::Ask { reason, .. } | Reply::Block(reason) => {
                Some(json!({ "decision": "deny", "reason": reason }))
            }
            Reply::Pass { command, .. } => command.map(|line| {
                json!({ "hookSpecificOutput": { "hookEventName": "BeforeTool", "tool_input": { "command": line } } })
            }),
            told @ (Reply::Tell { .. } | Reply::EndTurn) => hook::answer(payload, told),
        }
    }
}

/// Gemini CLI decodes `%2e`, drops a leading `@`, and searches the project for a file to edit that is not
/// where the path says. Each would have it touch another file than the one that was judged.
fn refuse_guessed_paths(tool: &ToolUse) -> Result<(), PayloadError> {
    let Some(path) = tool.input.text("file_path").or_else(|| tool.input.text("dir_path")) else {
        return Ok(());
    };
    let missing = |path: &str| !tool.cwd.join(path).exists();
    let hex = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let guessed = path.split('%').skip(1).any(hex)
        || (path.starts_with('@') && path.split('/').next().is_some_and(missing))
        || (tool.name == "replace" && !path.starts_with('/') && missing(&path));
    if guessed { Err(PayloadError::vague_path(&path)) } else { Ok(()) }
}
