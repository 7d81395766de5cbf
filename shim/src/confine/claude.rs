//! `phasewall-sh` as Claude Code's shell. The hook has judged each line already.

use std::env;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use phasewall_hosts::claude_shell::{self, Request};
use phasewall_protocol::{Caller, Client, Found, Grant, Ticket};

use super::{Fault, Job, Lease, Never, replace_with, report, try_launch, use_grant};

/// Serves the call if this program was started through a host's link to it.
pub fn serve_host() -> Option<ExitCode> {
    let mut words = env::args_os();
    let real = claude_shell::real_shell(&PathBuf::from(words.next()?))?;
    let arguments: Vec<_> = words.collect();
    let mut shell = Command::new(&real);
    shell.args(&arguments).env("SHELL", &real);
    Some(report(match claude_shell::request(&arguments) {
        Request::Preparation => Err(replace_with(shell)),
        Request::Command(line) => run(shell, &line),
    }))
}

fn run(shell: Command, line: &str) -> Result<Never, Fault> {
    let (client, caller) = (Client::from_env()?, caller());
    if !claude_shell::is_in_own_sandbox() {
        return try_launch(&client, caller, shell, Job::Line(line));
    }
    let (ticket, is_own) = match Ticket::find(client.folders(), &caller.session.unwrap_or_default(), line) {
        Found::Free => return Err(replace_with(shell)),
        Found::Recalled => return Err(Fault::StaleTicket),
        Found::Own(ticket) => (ticket, true),
        Found::Other(ticket) => (ticket, false),
    };
    let (lease, _, grant) = Lease::redeem(&ticket)?;
    let grant = if is_own { grant } else { Grant { unproven: true, network: false, git: false, ..grant } };
    use_grant(lease, grant, shell, line)
}

/// The conversation's id finds its run, wherever the agent has gone.
fn caller() -> Caller {
    let (host, session) = phasewall_hosts::agent_shell().unzip();
    let cwd = env::current_dir().unwrap_or_else(|_| "/".into());
    Caller { host, session: session.flatten(), ..Caller::at(cwd) }
}
