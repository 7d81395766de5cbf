//! `phasewall doctor`

use std::process::ExitCode;

use phasewall_hosts::install::{self, Fault, Health, Site, Wired};
use phasewall_hosts::{HOSTS, Host};
use phasewall_protocol::{Client, Ping};

use super::install::{host_parser, path_advice};
use crate::exit::NO;
use crate::here;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Doctor {
    /// These hosts must be wired. With none, every host that is wired is checked
    #[arg(value_name = "HOST", value_parser = host_parser())]
    hosts: Vec<&'static dyn Host>,
}

#[derive(Default)]
struct Findings {
    faults: usize,
}

impl Findings {
    fn fault(&mut self, subject: &str, Fault { what, fix }: Fault) -> std::io::Result<()> {
        self.faults += 1;
        say(format!("FAULT {subject}: {what}\n      Fix: {fix}."))
    }
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut findings = Findings::default();
        let client = Client::from_env()?;
        match client.ask(Ping) {
            Ok(daemon) => say(format!("ok    daemon: version {}, process {}", daemon.version, daemon.pid))?,
            Err(error) => {
                let messages = client.folders().daemon_messages();
                let fix = format!("mend that cause; the daemon's own messages are in {}", messages.display());
                findings.fault("daemon", Fault { what: error.to_string(), fix })?;
            }
        }
        match phasewall_sandbox::probe() {
            Ok(kernel) => say(format!("ok    kernel: hardened mode is available ({kernel})"))?,
            Err(error) => say(format!("note  kernel: plain mode only. {error}"))?,
        }

        let sites = [here::users_site()?, here::projects_site()?];
        let mut any_wired = false;
        for host in if self.hosts.is_empty() { HOSTS } else { &self.hosts } {
            let wired = examine(*host, &sites, &mut findings)?;
            let fix = format!("run `phasewall install {}`", host.name());
            if !wired && !self.hosts.is_empty() {
                findings.fault(host.name(), Fault { what: "not wired".into(), fix })?;
            } else if !wired && sites[0].has(*host) {
                say(format!("note  {}: present, but not wired. To wire it, {fix}.", host.name()))?;
            }
            any_wired |= wired;
        }
        if !any_wired && self.hosts.is_empty() {
            findings.fault(
                "hosts",
                Fault { what: "none is wired".into(), fix: "run `phasewall install`".into() },
            )?;
        }
        path_advice(&sites[0]).map_or(Ok(()), |advice| say(format!("note  {advice}")))?;
        Ok(if findings.faults == 0 { ExitCode::SUCCESS } else { ExitCode::from(NO) })
    }
}

/// Reports on the user's and the project's wiring. False if there is neither.
fn examine(host: &dyn Host, sites: &[Site; 2], findings: &mut Findings) -> std::io::Result<bool> {
    let [users, projects] = sites;
    let project = projects.project.as_ref().unwrap_or(&users.home);
    let (mut is_wired, mut installed) = (false, None);
    // In the home folder itself, the project's settings are the user's.
    for site in sites.iter().take(if *project == users.home { 1 } else { 2 }) {
        let by_plugin = Wired::find(host, site) == Some(Wired::ByPlugin);
        let marks = [site.project.is_some().then_some(" (project)"), by_plugin.then_some(" (plugin)")];
        let subject: String = [host.name()].into_iter().chain(marks.into_iter().flatten()).collect();
        match install::examine(host, site, project) {
            Health::NotWired => continue,
            Health::Proven => say(format!("ok    {subject}: its hook denied a test call"))?,
            Health::Faulty(faults) => {
                faults.into_iter().try_for_each(|fault| findings.fault(&subject, fault))?
            }
        }
        is_wired = true;
        installed = Some(site).filter(|_| !by_plugin).or(installed);
    }
    for note in installed.iter().flat_map(|site| host.notes(site)) {
        say(format!("      {note}"))?;
    }
    Ok(is_wired)
}
