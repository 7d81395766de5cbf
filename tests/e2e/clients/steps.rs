//! What the scripted model does, and the tool call that each client needs for it.

use serde_json::{Value, json};

use super::Client;

#[derive(Debug, Clone)]
pub enum Step {
    Shell(String),
    Write(String, String),
    /// One of phasewall's MCP tools, with its arguments.
    Mcp(&'static str, Value),
    /// Any tool, under the client's own name for it.
    Tool(&'static str, Value),
    /// Ends the turn. Later steps wait for the next one.
    Say(&'static str),
}

impl Step {
    pub fn shell(line: &str) -> Self {
        Self::Shell(line.into())
    }

    pub fn write(path: &str, content: &str) -> Self {
        Self::Write(path.into(), content.into())
    }

    /// The tool's name and arguments, or the text that is said.
    pub(super) fn call(&self, client: Client) -> Result<(String, Value), &'static str> {
        use Client::*;
        let (name, input) = match (self, client) {
            (Self::Say(text), _) => return Err(text),
            (Self::Tool(name, input), _) => (*name, input.clone()),
            (Self::Mcp(tool, input), _) => {
                let prefix = match client {
                    Claude | Pi => "mcp__phasewall__",
                    Codex => "mcp__phasewall.",
                    Opencode => "phasewall_",
                    Gemini => "mcp_phasewall_",
                };
                return Ok((format!("{prefix}{tool}"), input.clone()));
            }
            (Self::Shell(line), Claude) => ("Bash", json!({ "command": line })),
            (Self::Shell(line), Codex) => ("exec_command", json!({ "cmd": line, "yield_time_ms": 30_000 })),
            (Self::Shell(line), Opencode | Pi) => ("bash", json!({ "command": line })),
            (Self::Shell(line), Gemini) => ("run_shell_command", json!({ "command": line })),
            (Self::Write(path, text), Claude) => ("Write", json!({ "file_path": path, "content": text })),
            (Self::Write(path, text), Opencode) => ("write", json!({ "filePath": path, "content": text })),
            (Self::Write(path, text), Pi) => ("write", json!({ "path": path, "content": text })),
            (Self::Write(path, text), Gemini) => {
                ("write_file", json!({ "file_path": path, "content": text }))
            }
            (Self::Write(path, text), Codex) => {
                let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
                (
                    "apply_patch",
                    json!(format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")),
                )
            }
        };
        Ok((name.into(), input))
    }
}
