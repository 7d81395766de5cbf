//! One module for each command, or family of commands.

mod authoring;
mod branch;
mod check;
mod controls;
mod daemon;
mod demo;
mod doctor;
mod exec;
mod install;
mod log;
mod manual;
mod replay;
mod report;
mod run;
mod start;
mod status;
mod transition;
mod trust;
mod watch;

use std::process::ExitCode;

use phasewall_workflows::definition::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a run of a workflow in this project
    Start(start::Start),
    /// Show the run's phase, what it allows, and the ways on
    Status(status::Status),
    /// Send an event, to move to the next phase
    Transition(transition::Transition),
    /// Explain the verdict on a shell line, and run nothing
    Check(check::Check),
    /// Put the calling subagent on one branch of a fork
    Branch(branch::Branch),
    #[command(flatten)]
    Control(controls::Control),
    #[command(flatten)]
    Authoring(authoring::Authoring),
    /// Trust the project's workflows and settings as they are now, and show what they do
    Trust(trust::Trust),
    /// Serve MCP on standard input and output
    Mcp,
    /// Wire phasewall into agent hosts
    Install(install::Install),
    /// Take phasewall out of agent hosts again
    Uninstall(install::Install),
    /// Prove that each host is wired, and name the fix for each fault
    Doctor(doctor::Doctor),
    /// Show the audit log, or verify it
    Log(log::Log),
    /// Carry a task to a final state unattended, each phase on its own model
    Run(run::Run),
    /// Watch the run live, and answer its gates and denied calls
    Watch(watch::Watch),
    /// Write one self-contained HTML page about a run
    Report(report::Report),
    /// Show what a workflow or settings would have done to a past run or a transcript
    Replay(replay::Replay),
    /// Show phasewall judging an agent's calls, in a temporary folder
    Demo(demo::Demo),
    /// Start an agent that has no hooks, with phasewall-sh as its shell
    Exec(exec::Exec),
    #[command(flatten)]
    Manual(manual::Manual),
    /// Show or stop the daemon
    #[command(subcommand)]
    Daemon(daemon::Daemon),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Start(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Transition(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Branch(command) => command.run(),
            Self::Control(command) => command.run(),
            Self::Authoring(command) => command.run(),
            Self::Trust(command) => command.run(),
            Self::Mcp => crate::mcp::serve(),
            Self::Install(command) => command.install(),
            Self::Uninstall(command) => command.uninstall(),
            Self::Doctor(command) => command.run(),
            Self::Log(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::Watch(command) => command.run(),
            Self::Report(command) => command.run(),
            Self::Replay(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Exec(command) => command.run(),
            Self::Manual(command) => command.run(),
            Self::Daemon(command) => command.run(),
        }
    }
}

fn json_object(text: &str) -> Result<Context, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("expected a JSON object, such as {{\"ready\": true}}: {error}"))
}
