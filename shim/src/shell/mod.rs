//! `phasewall-sh`: takes bash's arguments, and runs a line as the caller's run allows.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitCode};

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{Caller, Client, ClientError, Judge};
use phasewall_workflows::call::Traits;
use phasewall_workflows::verdict::Decision;

use crate::confine::{self, Job, NOT_RUN};

pub fn main() -> ExitCode {
    if let Some(code) = confine::serve_host() {
        return code;
    }
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let mut bash = Command::new("bash");
    match arguments.as_slice() {
        [flag, ticket] if flag == "--ticket" => {
            bash.arg("-c");
            confine::launch_ticket(Path::new(ticket), bash)
        }
        [flag, line, ..] if flag == "-c" => {
            bash.args(&arguments);
            run_line(line, bash).unwrap_or_else(|error| refuse(&format!("phasewall: {error}")))
        }
        _ => refuse("usage: phasewall-sh -c LINE"),
    }
}

fn run_line(line: &str, bash: Command) -> Result<ExitCode, ClientError> {
    let client = Client::from_env()?;
    let traits = Traits { shell_only: true, confinable: true, ..Traits::default() };
    let caller = Caller { traits, ..Caller::at(env::current_dir()?) };
    let call = confine::parse(line, &caller.cwd);
    let ruling = client.ask(Judge { caller: caller.clone(), call, dry_run: false })?;
    Ok(match ruling.verdict.decision {
        Decision::Pass => confine::launch(&client, caller, bash, Job::Line(line)),
        Decision::Ask | Decision::Deny => refuse(&wording::denial(&ruling, Way::Shell)),
    })
}

fn refuse(words: &str) -> ExitCode {
    _ = writeln!(io::stderr(), "{words}");
    ExitCode::from(NOT_RUN)
}
