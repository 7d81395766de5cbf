//! `phasewall completions` and `phasewall man-pages`, both made from the definitions of the commands.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;

use crate::Cli;

#[derive(clap::Subcommand)]
pub enum Manual {
    /// Print the script with which a shell completes phasewall's commands
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
}

impl Manual {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions { shell } => {
                // The generator panics if its reader goes away, so it writes to memory.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "phasewall", &mut script);
                io::stdout().write_all(&script)?;
            }
            Self::ManPages { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("cannot write man pages into {}", folder.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
