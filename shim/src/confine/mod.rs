//! From a run's phase to a command that the kernel holds to it.

mod caches;
mod claude;
mod explain;
mod lease;
mod rights;
mod warden;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use phasewall_hosts::Machine;
use phasewall_parsers::Analysis;
use phasewall_protocol::{Caller, Client, ClientError, Confine, Folders, Grant, HeldBy, Purpose, RunView};
use phasewall_sandbox::{self as sandbox, Confinement, last_words};
use phasewall_workflows::call::{Action, Call};
use phasewall_workflows::definition::Rules;
use phasewall_workflows::policy;

use crate::hook::{PARSER_BUDGET, STEP_DEADLINE};
pub use claude::serve_host;
pub(crate) use lease::Lease;
use warden::PhaseWarden;

/// The shell's codes for a command that it cannot run, and for one that it cannot find.
pub const NOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// What a command is started for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Job<'a> {
    /// To run this line of the agent's, which has been judged. Refusals are explained when it ends.
    Line(&'a str),
    /// To run many lines. It keeps IP sockets and its environment, and each refusal is explained as it happens.
    Shell,
    /// As [`Job::Shell`], but it is confined in any run, is never ended for a
    /// file that it holds, and may always write these files and folders of its own.
    Agent(&'a [PathBuf]),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0}. To repair, a person can run: phasewall doctor")]
    Daemon(#[from] ClientError),
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error("the phase has changed since this command was judged, so run it again")]
    StaleTicket,
    #[error("{}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
}

/// Runs `command` as the caller's run demands: in the phase's environment, and confined if the run
/// is hardened. This process becomes the command or ends as it does, so it returns only on a failure.
pub fn launch(client: &Client, caller: Caller, command: Command, job: Job) -> ExitCode {
    report(try_launch(client, caller, command, job))
}

/// As [`launch`], for the line that a ticket holds. `shell` is given the line as its last argument.
pub fn launch_ticket(ticket: &Path, mut shell: Command) -> ExitCode {
    report(Lease::redeem(ticket).and_then(|(lease, line, grant)| {
        shell.arg(&line);
        use_grant(lease, grant, shell, &line)
    }))
}

/// As [`launch`], for a line that the daemon has admitted, with a grant if it is to be wrapped.
pub(crate) fn launch_admitted(terms: Option<(Lease, Grant)>, command: Command, line: &str) -> ExitCode {
    report(match terms {
        Some((lease, grant)) => use_grant(lease, grant, command, line),
        None => Err(replace_with(command)),
    })
}

/// A plain run gives grants too, for a phase that sets the environment.
fn use_grant(lease: Lease, grant: Grant, mut command: Command, line: &str) -> Result<Never, Fault> {
    if let Some(run) = &grant.run {
        set_environment(&mut command, &run.rules);
        if !run.hardened && !lease.is_for_check() {
            return Err(replace_with(command));
        }
    }
    confine(lease, grant, command, Job::Line(line))
}

fn try_launch(client: &Client, caller: Caller, mut command: Command, job: Job) -> Result<Never, Fault> {
    if !matches!(job, Job::Agent(_)) {
        let binding = client.ask(HeldBy { caller: caller.clone() })?.filter(RunView::binds);
        if let Some(run) = binding.as_ref().filter(|_| job != Job::Shell) {
            set_environment(&mut command, &run.rules);
        }
        if !binding.is_some_and(|run| run.hardened) {
            return Err(replace_with(command));
        }
    }
    let purpose = match job {
        Job::Line(line) => Purpose::Line(parse(line, &caller.cwd)),
        Job::Shell | Job::Agent(_) => Purpose::Lasting,
    };
    let (lease, grant) = Lease::take(client, Confine { caller, purpose })?;
    confine(lease, grant, command, job)
}

type Never = std::convert::Infallible;

fn confine(lease: Lease, grant: Grant, command: Command, job: Job) -> Result<Never, Fault> {
    if sandbox::is_confined() {
        if !grant.network {
            sandbox::forbid_network()?;
        }
        return Err(replace_with(command));
    }
    let folders = lease.folders();
    let confinement = Confinement {
        network: grant.network,
        sockets: grant.sockets.iter().cloned().chain(daemon_folder(folders)).collect(),
        roster: folders.roster(),
        // A command that could end a check could make it fail at will.
        family: grant
            .boundary
            .projects()
            .first()
            .filter(|_| !lease.is_for_check())
            .map(|project| family(project)),
        is_agent: matches!(job, Job::Agent(_)),
        newest_abi: None,
    };
    let status = sandbox::run(command, &confinement, &mut PhaseWarden::new(lease, grant, job))?;
    sandbox::exit_as(status)
}

/// The folder is opened and not the socket in it, which a restart makes anew.
fn daemon_folder(folders: &Folders) -> Option<PathBuf> {
    Some(std::fs::read_link(folders.socket_pointer()).ok()?.parent()?.to_owned())
}

fn family(project: &Path) -> u32 {
    let mut hasher = DefaultHasher::new();
    project.hash(&mut hasher);
    hasher.finish() as u32
}

/// The call for a line, parsed under the watchdog.
fn parse(line: &str, cwd: &Path) -> Call {
    shell_call(line, cwd, watched(|| phasewall_parsers::analyze(line, &Machine::at(cwd))))
}

pub(crate) fn shell_call(line: &str, cwd: &Path, analysis: Analysis) -> Call {
    Call { tool: "Bash".into(), cwd: cwd.into(), action: Action::Shell { line: line.into(), analysis } }
}

/// Runs the parser. If it crashes or takes too long, this process ends with [`NOT_RUN`].
pub fn watched<T>(read: impl FnOnce() -> T) -> T {
    let words =
        "phasewall: the command was not run, because the parser crashed on it or outran its watchdog.\n";
    last_words::arm(words, NOT_RUN.into(), STEP_DEADLINE);
    last_words::limit_cpu(PARSER_BUDGET);
    let result = read();
    last_words::disarm();
    result
}

fn set_environment(command: &mut Command, rules: &Rules) {
    let names = std::env::vars_os().map(|(name, _)| name);
    for name in names.filter(|name| policy::blocks_variable(rules, &name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.envs(&rules.env_overrides);
}

fn replace_with(mut command: Command) -> Fault {
    Fault::File { source: command.exec(), path: command.get_program().into() }
}

fn report(Err(fault): Result<Never, Fault>) -> ExitCode {
    _ = writeln!(io::stderr(), "phasewall: the command was not run: {fault}");
    let missing = matches!(&fault, Fault::File { source, .. } if source.kind() == io::ErrorKind::NotFound);
    ExitCode::from(if missing { NOT_FOUND } else { NOT_RUN })
}
