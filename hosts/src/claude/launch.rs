//! Claude Code under the executor.

use std::os::unix::fs::symlink;
use std::process::Command;
use std::{fs, io};

use phasewall_workflows::policy::Capability;
use serde_json::{Value, json};

use super::Claude;
use crate::MCP_SERVER;
use crate::install::{Content, Entry, Installer, Site};
use crate::launch::{self, Figures, Launch, Launcher, Reader, Sign, kind, said, text};

const TOOLS: [(&str, Capability); 10] = [
    ("Bash", Capability::Shell),
    ("Read", Capability::Read),
    ("Grep", Capability::Search),
    ("Glob", Capability::List),
    ("Edit", Capability::Edit),
    ("Write", Capability::Edit),
    ("NotebookEdit", Capability::Edit),
    ("WebFetch", Capability::WebFetch),
    ("WebSearch", Capability::WebSearch),
    ("Agent", Capability::Delegate),
];

/// Statewright's workflows name OpenAI's models, and its launcher maps them so.
const FAMILIES: [(&str, &str); 3] = [("luna", "haiku"), ("terra", "sonnet"), ("sol", "opus")];

const ANSWER: Figures = Figures {
    input: &["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"],
    cached: "/cache_read_input_tokens",
    output: &["/output_tokens"],
    cost: None,
};
const TOTAL: Figures = Figures {
    input: &["/inputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"],
    cached: "/cacheReadInputTokens",
    output: &["/outputTokens"],
    cost: Some("/costUSD"),
};

impl Launcher for Claude {
    fn tiers(&self) -> Option<[&'static str; 3]> {
        Some(FAMILIES.map(|(_, model)| model))
    }

    fn own_name<'a>(&self, model: &'a str) -> &'a str {
        let family = FAMILIES.iter().find(|(family, _)| model.rsplit('-').next() == Some(family));
        family.map_or(launch::without_provider(model), |(_, own)| own)
    }

    /// No permission is granted by a flag. The hook approves each call that the phase passes.
    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        // The links for hardened mode go in this leg's folder, and the first file is the settings.
        let mut entries = None;
        for wiring in self.wiring(&Site { state: launch.folder.into(), ..launch.site.clone() }) {
            match wiring.content {
                Content::Entries(found) => entries = entries.or(Some(found)),
                Content::Link(target) => {
                    wiring.file.parent().map_or(Ok(()), fs::create_dir_all)?;
                    symlink(target, wiring.file)?;
                }
                Content::Whole(_) => {}
            }
        }
        let settings = launch::settings_of(
            entries.into_iter().flatten().chain([Entry::member(&["disableAllHooks"], false)]),
        );
        let servers = json!({ "mcpServers": { MCP_SERVER: launch.site.mcp_server() } });
        command.args(["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
        command.args(["--settings", &settings.to_string(), "--mcp-config", &servers.to_string()]);
        match launch.listed {
            Some(listed) => {
                let is_known = |name: &str| TOOLS.iter().any(|(tool, _)| tool.eq_ignore_ascii_case(name));
                let others =
                    listed.iter().map(String::as_str).filter(|name| !is_known(name) && is_a_name(name));
                let tools: Vec<_> = launch.tools_among(&TOOLS, true).into_iter().chain(others).collect();
                command.arg(format!("--tools={}", tools.join(",")));
            }
            None => {
                command.args(
                    launch.tools_among(&TOOLS, false).iter().map(|tool| format!("--disallowedTools={tool}")),
                );
            }
        }

        let effort = launch.effort.map(|effort| if effort == "off" { "low" } else { effort });
        Launch { effort, ..*launch }.pass(command, ["--resume", "--model", "--effort"]);
        Ok(())
    }

    fn reader(&self, _: &Site) -> Box<dyn Reader> {
        Box::new(Stream::default())
    }
}

fn is_a_name(entry: &str) -> bool {
    entry.starts_with(char::is_uppercase) && entry.chars().all(char::is_alphanumeric)
}

/// The answer that is being streamed, whose final count of output comes with its end.
#[derive(Default)]
struct Stream {
    model: Option<String>,
    usage: serde_json::Map<String, Value>,
}

impl Reader for Stream {
    fn read(&mut self, line: &Value) -> Vec<Sign> {
        let figures = |pointer| line.pointer(pointer).and_then(Value::as_object).cloned().unwrap_or_default();
        match (kind(line, "/type"), kind(line, "/event/type")) {
            ("system", _) if kind(line, "/subtype") == "init" => {
                text(line, "/session_id").map(Sign::Session).into_iter().collect()
            }
            ("stream_event", "message_start") => {
                *self = Self {
                    model: text(line, "/event/message/model"),
                    usage: figures("/event/message/usage"),
                };
                Vec::new()
            }
            ("stream_event", "message_delta") => {
                self.usage
                    .extend(figures("/event/usage").into_iter().filter(|(_, figure)| !figure.is_null()));
                let Self { model, usage } = std::mem::take(self);
                vec![Sign::Answer { model, tokens: ANSWER.tokens(&usage.into()) }]
            }
            ("assistant", _) => said(line).collect(),
            ("result", _) => {
                let totals = figures("/modelUsage").into_iter().map(|(name, usage)| Sign::Total {
                    // A suffix such as `[1m]` is the client's own, and answers do not carry it.
                    model: name.split('[').next().unwrap_or_default().to_owned(),
                    tokens: TOTAL.tokens(&usage),
                });
                let why = || {
                    text(line, "/result")
                        .or_else(|| text(line, "/errors/0"))
                        .or_else(|| text(line, "/subtype"))
                };
                let error = line.get("is_error").filter(|failed| **failed == true).and_then(|_| why());
                totals.chain(error.map(Sign::Error)).collect()
            }
            _ => Vec::new(),
        }
    }
}
