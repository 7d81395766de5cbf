//! `phasewall-sh` as Claude Code's shell. The hook has judged each line already.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use phasewall_hosts::claude_shell::{self, Request};
use phasewall_protocol::{Caller, Client};

use super::{Fault, Job, replace_with, report, try_launch};

/// Serves the call if this program was started through a host's link to it.
pub fn serve_host() -> Option<ExitCode> {
    let mut words = env::args_os();
    let real = claude_shell::real_shell(&PathBuf::from(words.next()?))?;
    let arguments: Vec<_> = words.collect();
    let mut shell = Command::new(&real);
    shell.args(&arguments).env("SHELL", &real);
    Some(report(match claude_shell::request(&arguments) {
        Request::StartUp => Err(replace_with(shell)),
        Request::Command(line) => Client::from_env()
            .map_err(Fault::from)
            .and_then(|client| try_launch(&client, caller(), shell, Job::Line(&line))),
    }))
}

/// The conversation's id finds its run, wherever the agent has gone.
fn caller() -> Caller {
    let (host, session) = phasewall_hosts::agent_shell().unzip();
    let cwd = env::current_dir().unwrap_or_else(|_| "/".into());
    Caller { host, session: session.flatten(), ..Caller::at(cwd) }
}
