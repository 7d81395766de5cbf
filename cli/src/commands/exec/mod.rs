//! `phasewall exec`

mod own_files;
mod stand_ins;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::Context;
use phasewall_hosts::AGENT_VARIABLE;
use phasewall_hosts::install::on_path;
use phasewall_protocol::{Caller, Client, RUN_VARIABLE, Status};
use phasewall_shim::confine::{self, Job};
use phasewall_shim::shell::{bash_path, finds_shell_on_path};

use crate::exit::Refusal;
use crate::person;
use crate::terminal::note;

const START_ONE: &str = "Start one with `phasewall start NAME`; see `phasewall list`.";

#[derive(clap::Args)]
pub struct Exec {
    /// Have the kernel hold the agent's own process to the phase too (Linux)
    #[arg(long)]
    hardened: bool,
    /// A file or folder of the agent's own, such as its log, that it may write in every phase
    #[arg(long, value_name = "PATH", requires = "hardened")]
    keep: Vec<PathBuf>,
    /// The agent's program and its arguments
    #[arg(value_name = "AGENT", required = true, trailing_var_arg = true)]
    agent: Vec<OsString>,
}

impl Exec {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (program, arguments) = self.agent.split_first().context("no agent is named")?;
        let name = Path::new(program).file_name().unwrap_or(program).to_string_lossy();
        let mut agent = command_for(program)?;
        let (client, caller) = (Client::from_env()?, person::caller()?);
        agent.args(arguments).env(AGENT_VARIABLE, &*name).envs(stand_ins::variables(client.folders())?);

        let Some(run) = client.ask(Status { caller: caller.clone() })? else {
            if self.hardened {
                return Err(Refusal(format!(
                    "No run holds this folder, so there is no phase to hold {name} to. {START_ONE}"
                ))
                .into());
            }
            note(&format!(
                "no run holds this folder, so only the rules for no run apply to {name}. {START_ONE}"
            ));
            return Err(agent.exec()).with_context(|| format!("cannot start {name}"));
        };
        agent.env(RUN_VARIABLE, run.id.to_string());
        let hardened = if self.hardened { ", hardened" } else { "" };
        note(&format!("{name} is held to '{}', now in '{}'{hardened}.", run.workflow, run.phase));
        if !self.hardened {
            if run.hardened {
                note(
                    "its commands are confined, but its own process is only with `phasewall exec --hardened`.",
                );
            }
            return Err(agent.exec()).with_context(|| format!("cannot start {name}"));
        }
        phasewall_sandbox::probe()?;
        let own = own_files::of(&self.agent, &self.keep, client.folders(), &run.project)?;
        let caller = Caller { host: Some(name.into_owned()), run: Some(run.id), ..caller };
        Ok(confine::launch(&client, caller, agent, Job::Agent(&own)))
    }
}

/// The agent itself is the person's choice, so it is found on their `PATH` and never run by the wrapper.
fn command_for(program: &OsString) -> anyhow::Result<Command> {
    let file = match program.to_str().filter(|name| !name.contains('/')) {
        Some(name) => on_path(name).with_context(|| format!("{name} is not on PATH"))?,
        None => program.into(),
    };
    let mut start = Vec::new();
    // A file that cannot be read may still be run, and if not, that says why.
    _ = File::open(&file).and_then(|opened| opened.take(256).read_to_end(&mut start));
    let mut command;
    if let Some(shell) = finds_shell_on_path(&start) {
        command = Command::new(bash_path());
        command.arg0(shell).arg("--").arg(file);
    } else {
        command = Command::new(file);
        command.arg0(program);
    }
    Ok(command)
}
