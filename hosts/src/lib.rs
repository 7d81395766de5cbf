//! One module for each agent host: its payloads, tool names, protected files and installation.
//!
//! A host turns its hook's payload into a [`Call`] or an event, and words the daemon's answer.
//! To add one, implement [`Host`] and [`install::Installer`], and name it in [`HOSTS`].

#![forbid(unsafe_code)]

mod bridge;
mod claude;
mod codex;
mod cursor;
mod environment;
mod gemini;
pub mod hook;
pub mod install;
pub mod launch;
mod opencode;
mod patch;
mod payload;
mod pi;
mod surroundings;
mod tool_use;
mod transcript;
pub mod wording;

use std::path::{Path, PathBuf};

use phasewall_protocol::Caller;
use phasewall_workflows::call::{Action, Call};
use serde_json::Value;

pub use claude::shell as claude_shell;
pub use environment::{AGENT_VARIABLE, ShellMarks, agent_shell};
use hook::{Moment, Reply};
pub use payload::{Fields, PayloadError};
pub use surroundings::Machine;
pub use tool_use::{MCP_SERVER, ToolUse};
pub use transcript::Transcript;

pub static HOSTS: &[&dyn Host] =
    &[&claude::Claude, &codex::Codex, &opencode::Opencode, &pi::Pi, &gemini::Gemini, &cursor::Cursor];

pub trait Host: install::Installer + Sync {
    /// The name on phasewall's command lines and in the log.
    fn name(&self) -> &'static str;

    /// The hook events that phasewall listens to, under the host's names.
    fn events(&self) -> &'static [(&'static str, Moment)];

    /// What one of the host's tools does.
    fn action(&self, tool: &ToolUse) -> Result<Action, PayloadError>;

    /// Who sent a payload, and how the host behaves.
    fn caller(&self, payload: &Fields) -> Result<Caller, PayloadError>;

    /// The files that decide which hooks, plugins, servers and rules the host loads.
    /// A relative path is protected below any folder.
    fn protected(&self, home: &Path) -> Vec<PathBuf>;

    fn shell_marks(&self) -> ShellMarks;

    /// How the executor starts this host, if it can.
    fn launcher(&self) -> Option<&dyn launch::Launcher> {
        None
    }

    /// The shell tool whose `command` the hook rewrites to start through `phasewall-sh`.
    fn rewritten_tool(&self) -> Option<&'static str> {
        None
    }

    /// The line to run in place of a call's own, if the host might hand that to a shell that would read
    /// it otherwise than it was judged.
    fn held_to_bash(&self, _call: &Call) -> Option<String> {
        None
    }

    /// The JSON for the hook's standard output.
    fn answer(&self, payload: &Fields, reply: Reply) -> Option<Value> {
        hook::answer(payload, reply)
    }

    /// A reader for the host's records of past conversations.
    fn transcript(&self) -> Option<Box<dyn Transcript>> {
        None
    }

    /// Whether a payload is this host's, even though it came to another host's hook.
    fn recognises(&self, _payload: &Fields) -> bool {
        false
    }

    /// Why a change of settings must not take effect, if it must not.
    fn objection_to_settings(&self, _payload: &Fields) -> Option<String> {
        None
    }

    /// `None` for an event that phasewall does not listen to.
    fn moment(&self, payload: &Fields) -> Result<Option<Moment>, PayloadError> {
        let event: String = payload.require("hook_event_name")?;
        Ok(self.events().iter().find(|(name, _)| *name == event).map(|(_, moment)| *moment))
    }

    /// The call that a [`Moment::BeforeTool`] payload announces.
    fn announced(&self, payload: &Fields, cwd: &Path) -> Result<Call, PayloadError> {
        self.call(&payload.require::<String>("tool_name")?, payload.tool_input(), cwd)
    }

    /// The call that a tool's name and arguments stand for, whether from a hook or a transcript.
    fn call(&self, name: &str, input: &Fields, cwd: &Path) -> Result<Call, PayloadError> {
        let action = self.action(&ToolUse { name, input, cwd })?;
        Ok(Call { tool: name.into(), cwd: cwd.into(), action })
    }
}

pub fn named(name: &str) -> Option<&'static dyn Host> {
    HOSTS.iter().copied().find(|host| host.name() == name)
}

/// The host that sent a payload to the hook of `named`. Cursor also runs Claude Code's hooks.
pub fn sender(named: &'static dyn Host, payload: &Fields) -> &'static dyn Host {
    HOSTS.iter().copied().find(|host| host.recognises(payload)).unwrap_or(named)
}

/// The protected files of every host, since one agent could loosen another's.
pub fn protected_paths(home: &Path) -> Vec<PathBuf> {
    HOSTS.iter().flat_map(|host| host.protected(home)).collect()
}
