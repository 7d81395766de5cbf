//! The `phasewall` command.
//!
//! `commands` reads the arguments and prints. It calls on the other modules, and none of them on it.

mod commands;
mod executor;
mod exit;
mod gate;
mod here;
mod history;
mod mcp;
mod person;
mod service;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// Holds a coding agent to the phase of its workflow.
#[derive(Parser)]
#[command(
    name = "phasewall",
    version,
    after_help = "Exit codes: 0 success, 1 a refusal or a finding, 2 wrong usage or a failure."
)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

pub fn main() -> ExitCode {
    Cli::parse().command.run().unwrap_or_else(|error| exit::report(&error))
}
