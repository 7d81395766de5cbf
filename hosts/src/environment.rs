//! What environment variables tell about the agent around this process.

use std::path::PathBuf;
use std::{env, fs};

use crate::HOSTS;

/// Names the agent that `phasewall exec` or `phasewall run` has started.
pub const AGENT_VARIABLE: &str = "PHASEWALL_AGENT";

/// The variables that a host sets for its agent's commands.
pub struct ShellMarks {
    /// Each of these shows the agent's shell.
    pub any_of: &'static [&'static str],
    /// Holds the conversation's id.
    pub session: Option<&'static str>,
}

/// The host and conversation whose agent started this process, if one did.
pub fn agent_shell() -> Option<(String, Option<String>)> {
    let marked = HOSTS.iter().find_map(|host| {
        let marks = host.shell_marks();
        marks.any_of.iter().find_map(|name| variable(name))?;
        Some((host.name().to_owned(), marks.session.and_then(variable)))
    });
    marked.or_else(|| Some((variable(AGENT_VARIABLE)?, None)))
}

/// Whether the client that calls this hook was itself started by an agent or by the executor.
pub(crate) fn started_by_agent() -> bool {
    // A client sets its own marks for its hooks too, so only what it inherited tells.
    let inherited = client_environment().unwrap_or_default();
    let mut names =
        inherited.split(|byte| *byte == 0).filter_map(|pair| pair.split(|byte| *byte == b'=').next());
    let is_mark = |name: &[u8]| {
        let mut marks = HOSTS.iter().flat_map(|host| host.shell_marks().any_of);
        marks.any(|mark| mark.as_bytes() == name && variable(mark).is_some())
    };
    variable(AGENT_VARIABLE).is_some() || names.any(is_mark)
}

/// What the client was started with, where `/proc` tells. A shell may stand between it and the hook.
fn client_environment() -> Option<Vec<u8>> {
    let mut process = std::os::unix::process::parent_id().to_string();
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let field = |name| status.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    if matches!(field("Name:")?, "sh" | "dash" | "bash" | "zsh") {
        process = field("PPid:")?.into();
    }
    fs::read(format!("/proc/{process}/environ")).ok()
}

pub(crate) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// The absolute path that a variable holds.
pub(crate) fn folder(name: &str) -> Option<PathBuf> {
    env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

pub(crate) fn home() -> Option<PathBuf> {
    folder("HOME")
}
