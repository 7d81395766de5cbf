use std::process::ExitCode;

use clap::Parser;
use phasewall_protocol::Folders;

/// Keeps each run's phase and gives the verdicts. The other programs start it when they need it.
#[derive(Parser)]
#[command(name = "phasewalld", version)]
struct Arguments {
    /// Leave the terminal, and tell the starter on stdout when ready
    #[arg(long, hide = true)]
    on_demand: bool,
}

fn serve(Arguments { on_demand }: Arguments) -> anyhow::Result<()> {
    let folders = Folders::from_env()?;
    let host_settings = phasewall_hosts::protected_paths(&folders.home);
    Ok(phasewall_daemon::serve(phasewall_daemon::Options { folders, host_settings, on_demand })?)
}

fn main() -> ExitCode {
    serve(Arguments::parse()).map_or_else(
        |error| {
            eprintln!("phasewalld: {error}");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}
