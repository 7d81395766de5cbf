//! The plugin's commands, such as `/phasewall:stop`, when a person types one as a prompt.
//!
//! The hook carries them out, so the model has no part in it and needs no right to do the same.

use std::path::Path;
use std::process::{Command, Stdio};

use phasewall_hosts::HOSTS;
use phasewall_parsers::split_words;
use phasewall_protocol::sibling_binary;

const COMMANDS: [&str; 5] = ["approve", "list", "start", "status", "stop"];

/// What the command printed, or `None` if the prompt is not one.
pub fn carry_out(prompt: &str, folder: &Path) -> Option<String> {
    // Claude Code's commands begin with a slash, and Codex's with a dollar sign.
    let line = prompt.trim().strip_prefix(['/', '$'])?.strip_prefix("phasewall:")?;
    let words = split_words(line)
        .filter(|words| words.first().is_some_and(|name| COMMANDS.contains(&name.as_str())))?;
    let ran = sibling_binary("phasewall").and_then(|program| {
        let mut command = Command::new(program);
        // A host marks its hooks as it marks its agent's shell.
        for mark in HOSTS.iter().flat_map(|host| host.shell_marks().any_of) {
            command.env_remove(mark);
        }
        command.args(words).current_dir(folder).stdin(Stdio::null()).output()
    });
    Some(match ran {
        Ok(output) => String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned(),
        Err(error) => format!("phasewall cannot be started: {error}"),
    })
}
