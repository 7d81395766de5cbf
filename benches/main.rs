//! Times phasewall's programs as whole processes, in turns with an empty program. See `docs/benchmarks.md`.

mod calls;
mod race;
mod rig;
mod scale;
mod shells;

use std::path::PathBuf;

use clap::Parser;

type Group = fn(&Options) -> anyhow::Result<()>;

const GROUPS: [(&str, Group); 11] = [
    ("commands", calls::real_commands),
    ("hosts", calls::hosts),
    ("large", calls::large_inputs),
    ("cli", calls::command_line),
    ("mcp", calls::mcp),
    ("shell", shells::launches),
    ("build", shells::cargo_build),
    ("cold", scale::cold_daemon),
    ("agents", scale::many_agents),
    ("big", scale::big_workflow_and_repository),
    ("log", scale::long_log),
];

#[derive(Parser)]
pub struct Options {
    /// The groups to run, or with none all of them
    #[arg(value_parser = GROUPS.map(|(name, _)| name))]
    groups: Vec<String>,
    /// A peer's Claude Code hook to time beside ours, as NAME=COMMAND LINE
    #[arg(long)]
    peer: Vec<String>,
    /// JSON Lines with a `command` field. They are judged, never run
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus/commands.jsonl"))]
    commands: PathBuf,
    /// How often each of the quick cases is timed
    #[arg(long, default_value_t = 1000)]
    rounds: usize,
    /// The folder of the binaries to time
    #[arg(long, default_value_os_t = PathBuf::from(env!("CARGO_BIN_EXE_phasewall")).with_file_name(""))]
    binaries: PathBuf,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let mut options = Options::parse();
    options.binaries = options.binaries.canonicalize()?;
    for (name, group) in GROUPS {
        if options.groups.is_empty() || options.groups.iter().any(|wanted| wanted == name) {
            println!("\n## {name}\n");
            group(&options)?;
        }
    }
    Ok(())
}
