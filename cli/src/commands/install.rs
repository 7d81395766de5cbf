//! `phasewall install` and `phasewall uninstall`

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use phasewall_hosts::install::{Change, Fault, Plan, Site, on_path};
use phasewall_hosts::{HOSTS, Host};

use crate::exit::Refusal;
use crate::service::systemd;
use crate::terminal::say;
use crate::{here, person};

#[derive(clap::Args)]
pub struct Install {
    /// With none, every host that is found
    #[arg(value_name = "HOST", value_parser = host_parser())]
    hosts: Vec<&'static dyn Host>,
    /// This project's settings, and not the user's
    #[arg(long)]
    project: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn host_parser() -> impl TypedValueParser<Value = &'static dyn Host> {
    PossibleValuesParser::new(HOSTS.iter().map(|host| host.name()))
        .try_map(|name| phasewall_hosts::named(&name).ok_or("no such host"))
}

pub fn path_advice(site: &Site) -> Option<String> {
    let advice =
        format!("Add {} to PATH, so that an agent can run `phasewall transition`.", site.binaries.display());
    on_path("phasewall").is_none().then_some(advice)
}

impl Install {
    pub fn install(self) -> anyhow::Result<ExitCode> {
        let site = self.site()?;
        here::binary("phasewall-hook")?;
        let hosts = self.chosen(|host| site.has(host));
        if hosts.is_empty() {
            let names = HOSTS.iter().map(|host| host.name()).collect::<Vec<_>>().join(", ");
            return Err(Refusal(format!("No agent host was found. Name the one to wire: {names}.")).into());
        }
        // Every file is read first, so that one which cannot be parsed leaves all as they were.
        let plans = hosts.iter().map(|host| Plan::install(*host, &site)).collect::<Result<Vec<_>, _>>()?;
        for (host, plan) in hosts.iter().zip(plans) {
            self.carry_out(host.name(), &plan, "already wired")?;
            for note in host.notes(&site) {
                say(format!("  {note}"))?;
            }
            if !self.dry_run {
                for Fault { what, fix } in host.faults(&site, &here::project()?) {
                    say(format!("  WARNING: {what}. Fix: {fix}."))?;
                }
            }
        }
        if !self.project {
            // The hooks work without the service, since the daemon also starts on demand.
            let enabled = systemd::enable(self.dry_run)
                .unwrap_or_else(|error| Some(format!("The systemd service is not enabled: {error:#}")));
            enabled.map_or(Ok(()), say)?;
        }
        path_advice(&site).map_or(Ok(()), say)?;
        if !self.dry_run {
            say("Restart the agents that are running. `phasewall doctor` checks the wiring.")?;
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn uninstall(self) -> anyhow::Result<ExitCode> {
        person::require("uninstall")?;
        let site = self.site()?;
        let hosts = self.chosen(|_| true);
        let plans = hosts.iter().map(|host| Plan::uninstall(*host, &site)).collect::<Result<Vec<_>, _>>()?;
        for (host, plan) in hosts.iter().zip(plans) {
            self.carry_out(host.name(), &plan, "not wired")?;
        }
        let stays_wired = |host: &&dyn Host| {
            hosts.iter().all(|gone| gone.name() != host.name())
                && Plan::uninstall(*host, &site).is_ok_and(|plan| plan.changes().next().is_some())
        };
        if !self.project && !HOSTS.iter().any(stays_wired) {
            systemd::disable(self.dry_run)?.map_or(Ok(()), say)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn site(&self) -> anyhow::Result<Site> {
        if self.project { here::projects_site() } else { here::users_site() }
    }

    fn chosen(&self, by_default: impl Fn(&dyn Host) -> bool) -> Vec<&'static dyn Host> {
        let named = |host: &dyn Host| self.hosts.iter().any(|named| named.name() == host.name());
        let wanted = |host: &&dyn Host| if self.hosts.is_empty() { by_default(*host) } else { named(*host) };
        HOSTS.iter().copied().filter(wanted).collect()
    }

    fn carry_out(&self, host: &str, plan: &Plan, if_nothing: &str) -> anyhow::Result<()> {
        if !self.dry_run {
            plan.apply()?;
        }
        if plan.changes().next().is_none() {
            say(format!("{host}: {if_nothing}"))?;
        }
        for change in plan.changes() {
            let (would, did) = match (&change.before, &change.after) {
                (None, _) => ("would create", "created"),
                (_, None) => ("would remove", "removed"),
                _ => ("would change", "changed"),
            };
            say(format!("{host}: {} {}", if self.dry_run { would } else { did }, change.file.display()))?;
            if self.dry_run {
                differing_lines(change).iter().try_for_each(say)?;
            }
        }
        Ok(())
    }
}

/// The lines that one side has and the other lacks. The rest may hold secrets, and is not shown.
fn differing_lines(change: &Change) -> Vec<String> {
    let only_in = |one: &Option<String>, other: &Option<String>, sign: char| {
        let bare = |line: &str| line.trim().trim_end_matches(',').to_owned();
        let mut others: Vec<_> = other.iter().flat_map(|text| text.lines()).map(bare).collect();
        let unmatched = one.iter().flat_map(|text| text.lines()).filter(|line| {
            let line = bare(line);
            others.iter().position(|other| *other == line).map(|at| others.remove(at)).is_none()
        });
        unmatched.map(|line| format!("  {sign} {line}")).collect::<Vec<_>>()
    };
    [only_in(&change.before, &change.after, '-'), only_in(&change.after, &change.before, '+')].concat()
}
