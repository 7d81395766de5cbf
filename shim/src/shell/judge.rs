//! Gets the verdict on a command, and tells the agent.

use std::env;
use std::ffi::OsStr;
use std::path::{Component, Path};
use std::process::{Command, ExitCode};

use phasewall_hosts::Machine;
use phasewall_hosts::wording::{self, Way};
use phasewall_parsers::{Analysis, Earlier, EffectKind, analyze_after, quote};
use phasewall_protocol::{self as protocol, Admission, Admit, Caller, Client, Confine, Purpose, Ruling};
use phasewall_workflows::call::Traits;
use phasewall_workflows::policy::Code;
use phasewall_workflows::verdict::Decision;

use super::real::is_same_file;
use super::{Fault, tell};
use crate::confine::{Lease, NOT_RUN, launch_admitted, shell_call, watched};

pub struct Judge {
    pub client: Client,
    pub caller: Caller,
}

impl Judge {
    /// `logical` is the folder as the shell names it, which decides where `cd ..` leads.
    pub fn here(logical: Option<&OsStr>) -> Result<Self, Fault> {
        let is_true = |folder: &&Path| {
            folder.is_absolute()
                && folder.components().all(|part| part != Component::ParentDir)
                && is_same_file(folder, Path::new("."))
        };
        let cwd = match logical.map(Path::new).filter(is_true) {
            Some(folder) => folder.to_owned(),
            // In a folder that was removed a relative path means nothing, but `cd` must still work.
            None => env::current_dir().or_else(|error| logical.map(Into::into).ok_or(error))?,
        };
        let host = phasewall_hosts::agent_shell().map_or_else(|| "shell".to_owned(), |(host, _)| host);
        let traits = Traits { shell_only: true, confinable: true, ..Traits::default() };
        Ok(Self {
            client: Client::from_env()?,
            caller: Caller { host: Some(host), traits, ..Caller::at(cwd) },
        })
    }

    pub fn passes(&self, line: &str, earlier: Earlier) -> Result<bool, Fault> {
        Ok(announce(&self.ask(line, self.analyze(line, earlier), false)?))
    }

    /// If the line passes, this process becomes `bash` or ends as it does.
    pub fn launch(self, line: &str, earlier: Earlier, bash: Command) -> Result<ExitCode, Fault> {
        let knock = self.client.knock();
        let call = shell_call(line, &self.caller.cwd, self.analyze(line, earlier));
        let (Admission { ruling, grant }, connection) =
            knock.ask_and_hold(Admit { caller: self.caller.clone(), call: call.clone() })?;
        if !announce(&ruling) {
            return Ok(ExitCode::from(NOT_RUN));
        }
        let request = Confine { caller: self.caller, purpose: Purpose::Line(call) };
        let terms = grant.map(|grant| (Lease::on(connection, &self.client, request, &grant), grant));
        Ok(launch_admitted(terms, bash, line))
    }

    /// As [`Self::passes`], but nothing is said, logged or counted.
    pub fn would_pass(&self, line: &str, earlier: Earlier) -> Result<bool, Fault> {
        let analysis = self.analyze(line, earlier);
        Ok(analysis.effects().next().is_none()
            || self.ask(line, analysis, true)?.verdict.decision == Decision::Pass)
    }

    /// How many things in the line cannot be proven.
    pub fn doubts(&self, line: &str, earlier: Earlier) -> usize {
        self.analyze(line, earlier)
            .effects()
            .filter(|effect| matches!(effect.kind, EffectKind::Unproven(_)))
            .count()
    }

    /// Whether no phase of the caller's run could write this file.
    pub fn is_out_of_reach(&self, file: &Path) -> Result<bool, Fault> {
        let write = format!(": >{}", quote(&file.to_string_lossy()));
        let ruling = self.ask(&write, self.analyze(&write, Earlier::default()), true)?;
        Ok(ruling.verdict.findings.iter().any(|finding| finding.code == Code::Outside.name()))
    }

    fn analyze(&self, line: &str, earlier: Earlier) -> Analysis {
        watched(|| analyze_after(earlier, line, &Machine::at(&self.caller.cwd)))
    }

    fn ask(&self, line: &str, analysis: Analysis, dry_run: bool) -> Result<Ruling, Fault> {
        let call = shell_call(line, &self.caller.cwd, analysis);
        Ok(self.client.ask(protocol::Judge { caller: self.caller.clone(), call, dry_run })?)
    }
}

/// Tells the agent of a denial, or of advice that comes with a pass. True for a pass.
fn announce(ruling: &Ruling) -> bool {
    let passes = ruling.verdict.decision == Decision::Pass;
    if passes {
        ruling.verdict.notices.iter().for_each(|notice| tell(notice));
    } else {
        tell(&wording::denial(ruling, Way::Shell));
    }
    passes
}
