//! `phasewall start`

use std::process::ExitCode;

use phasewall_daemon::library::Asker;
use phasewall_daemon::settings;
use phasewall_hosts::HOSTS;
use phasewall_hosts::install::Wired;
use phasewall_hosts::wording::{self, Way};
use phasewall_protocol::{Client, StartOptions};

use crate::terminal::{note, say};
use crate::{here, person};

#[derive(clap::Args)]
pub struct Start {
    /// A name from `phasewall list`, or a workflow file
    #[arg(value_name = "NAME|FILE")]
    workflow: String,
    /// Have the kernel hold the agent's commands to the phase too (Linux)
    #[arg(long, conflicts_with = "observe")]
    hardened: bool,
    /// The command behind @test, for this run
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    test: Option<String>,
    /// Log what would be denied, and block nothing
    #[arg(long)]
    observe: bool,
}

impl Start {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.test.is_some() || self.observe {
            person::require(if self.observe { "start --observe" } else { "start --test" })?;
        }
        let (client, caller) = (Client::from_env()?, person::caller()?);
        let by_person = caller.host.is_none();
        let asker = if by_person { Asker::Person } else { Asker::Agent };
        let sources = here::sources(&self.workflow, asker)?;
        let options = StartOptions {
            hardened: self.hardened,
            observed: self.observe,
            test: self.test,
            replace: by_person,
            ..StartOptions::default()
        };
        let (proof, environment) = (client.proof()?, here::environment());
        let run = client.ask(phasewall_protocol::Start { caller, proof, sources, options, environment })?;

        let mode = match (run.hardened, run.observed) {
            (true, _) => ", hardened",
            (_, true) => ", observing only",
            _ => "",
        };
        say(format!("Started '{}' in {}{mode}.", run.workflow, run.project.display()))?;
        for warning in &settings::load(client.folders(), Some(&run.project))?.warnings {
            say(format!("Warning: {warning}"))?;
        }
        for line in &run.checks {
            say(format!("Pinned check: {line}"))?;
        }
        say(wording::briefing(&run, Way::Shell, !by_person))?;
        if by_person && !any_host_is_wired()? {
            note(
                "no agent is wired here, so this run holds none yet. Run `phasewall install`, or start an agent \
                 that has no hooks with `phasewall exec`.",
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn any_host_is_wired() -> anyhow::Result<bool> {
    let sites = [here::users_site()?, here::projects_site()?];
    Ok(sites.iter().any(|site| HOSTS.iter().any(|host| Wired::find(*host, site).is_some())))
}
