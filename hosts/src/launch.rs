//! Starting a host for the executor, with no earlier `install`, and reading what it prints.

use std::io;
use std::path::Path;
use std::process::Command;

use phasewall_protocol::Tokens;
use phasewall_workflows::policy::Capability;
use serde_json::Value;

use crate::Host;
use crate::install::{Content, Entry, Plan, Site};

/// The model names that every host can be asked for, cheapest first.
pub const TIERS: [&str; 3] = ["small", "medium", "large"];

pub trait Launcher {
    /// The host's own model for each of [`TIERS`], if it has models of its own.
    fn tiers(&self) -> Option<[&'static str; 3]> {
        None
    }

    /// The name under which the host knows a model.
    fn own_name<'a>(&self, model: &'a str) -> &'a str {
        model
    }

    /// Whether a model's name can pick its provider too.
    fn switches_provider(&self) -> bool {
        false
    }

    /// Whether the host ends its turn when its hook says so. Otherwise the hook waits to be interrupted.
    fn ends_turn_when_told(&self) -> bool {
        true
    }

    /// Whether an answer's tokens are reported only once the tools that it called have run.
    fn reports_after_tools(&self) -> bool {
        false
    }

    /// Adds the flags for one leg. The prompt comes on stdin.
    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()>;

    fn reader(&self, site: &Site) -> Box<dyn Reader>;
}

pub struct Launch<'a> {
    pub site: &'a Site,
    /// For files that the host must be given. The agent cannot write there.
    pub folder: &'a Path,
    /// The conversation to resume.
    pub session: Option<&'a str>,
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
    pub tools: &'a [Capability],
    /// The phase's list of tools, which may name the host's own.
    pub listed: Option<&'a [String]>,
}

/// Follows one leg.
pub trait Reader {
    /// What one JSON line of the host's output tells.
    fn read(&mut self, line: &Value) -> Vec<Sign>;

    /// What the host has recorded elsewhere since this was last called.
    fn catch_up(&mut self) -> Vec<Sign> {
        Vec::new()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Sign {
    Session(String),
    Said(String),
    /// The tokens of one answer from the model.
    Answer {
        model: Option<String>,
        tokens: Tokens,
    },
    /// All that the conversation has used of a model, earlier legs and subagents included.
    Total {
        model: String,
        tokens: Tokens,
    },
    Error(String),
}

impl Launch<'_> {
    /// Of a host's tools, those that the phase has or lacks. Every phase has the shell, for reads and transitions.
    pub(crate) fn tools_among<'a>(&self, all: &[(&'a str, Capability)], offered: bool) -> Vec<&'a str> {
        let has =
            |capability: &Capability| *capability == Capability::Shell || self.tools.contains(capability);
        all.iter().filter(|(_, capability)| has(capability) == offered).map(|(name, _)| *name).collect()
    }

    /// Adds each flag whose value is known.
    pub(crate) fn pass(&self, command: &mut Command, [session, model, effort]: [&str; 3]) {
        for (flag, value) in [(session, self.session), (model, self.model), (effort, self.effort)] {
            if let Some(value) = value.filter(|_| !flag.is_empty()) {
                command.args([flag, value]);
            }
        }
    }

    /// Wiring it twice would judge each call twice.
    pub(crate) fn is_installed(&self, host: &dyn Host) -> bool {
        Plan::install(host, self.site).is_ok_and(|plan| plan.changes().next().is_none())
    }

    /// Writes the script that `install` would, unless it has.
    pub(crate) fn script(&self, host: &dyn Host) -> io::Result<Option<std::path::PathBuf>> {
        for wiring in host.wiring(self.site) {
            if let Content::Whole(text) = wiring.content
                && std::fs::read_to_string(&wiring.file).ok().as_ref() != Some(&text)
            {
                let file = self.folder.join("phasewall.js");
                std::fs::write(&file, text)?;
                return Ok(Some(file));
            }
        }
        Ok(None)
    }
}

/// The settings that these entries would make in an empty file.
pub(crate) fn settings_of(entries: impl IntoIterator<Item = Entry>) -> Value {
    let mut settings = Value::Null;
    for Entry { path, value, in_list } in entries {
        let place = path.iter().fold(&mut settings, |table, key| &mut table[key]);
        match place.as_array_mut() {
            Some(list) if in_list => list.push(value),
            _ => *place = if in_list { Value::Array(vec![value]) } else { value },
        }
    }
    settings
}

/// For a host with one provider, which takes a model's name without it.
pub(crate) fn without_provider(model: &str) -> &str {
    ["anthropic/", "openai/"].iter().find_map(|provider| model.strip_prefix(provider)).unwrap_or(model)
}

/// The string that tells what kind of line or item this is, or nothing.
pub(crate) fn kind<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub(crate) fn text(value: &Value, pointer: &str) -> Option<String> {
    Some(kind(value, pointer)).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The text in a message's content.
pub(crate) fn said(line: &Value) -> impl Iterator<Item = Sign> {
    items(line, "/message/content").filter_map(|part| text(part, "/text")).map(Sign::Said)
}

fn items<'a>(value: &'a Value, pointer: &str) -> impl Iterator<Item = &'a Value> {
    value.pointer(pointer).and_then(Value::as_array).into_iter().flatten()
}

/// Where a host's record of usage keeps each figure. Several are added up.
pub(crate) struct Figures {
    pub input: &'static [&'static str],
    pub cached: &'static str,
    pub output: &'static [&'static str],
    pub cost: Option<&'static str>,
}

impl Figures {
    pub fn tokens(&self, usage: &Value) -> Tokens {
        let count = |pointer: &&str| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        Tokens {
            input_tokens: self.input.iter().map(count).sum(),
            cached_tokens: count(&self.cached),
            output_tokens: self.output.iter().map(count).sum(),
            // Hosts give a cost of zero for a model whose price they do not know.
            cost_usd: self
                .cost
                .and_then(|pointer| usage.pointer(pointer)?.as_f64())
                .filter(|cost| *cost > 0.0),
        }
    }
}
