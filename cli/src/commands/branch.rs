//! `phasewall branch`

use std::process::ExitCode;

use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{Client, TakeBranch};

use crate::person;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Branch {
    name: String,
}

impl Branch {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let run = Client::from_env()?.ask(TakeBranch { caller: person::caller()?, branch: self.name })?;
        say(wording::briefing(&run, Way::Shell, true))?;
        Ok(ExitCode::SUCCESS)
    }
}
