//! `phasewall trust`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use phasewall_daemon::library::{Entry, Library, Origin};
use phasewall_daemon::trust;
use phasewall_protocol::Folders;
use phasewall_workflows::definition::printable;
use phasewall_workflows::yaml;

use crate::terminal::say;
use crate::{exit, here, person};

#[derive(clap::Args)]
pub struct Trust {
    /// Workflows or settings files. The default is all that are in the project's .phasewall/
    #[arg(value_name = "NAME|FILE")]
    files: Vec<PathBuf>,
    /// Show what would be trusted, and trust nothing
    #[arg(long, conflicts_with = "revoke")]
    dry_run: bool,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

impl Trust {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if !self.dry_run {
            person::require("trust")?;
        }
        let (folders, project) = (Folders::from_env()?, here::project()?);
        let library = Library::open(&folders, &project);
        let settings = trust::settings_path(&project);
        let mut paths: Vec<_> = self.files.iter().map(|file| file_called(&library, file)).collect();
        if paths.is_empty() {
            let own = library.entries().iter().filter(|entry| entry.origin == Origin::Project);
            paths.extend(
                settings
                    .is_file()
                    .then(|| settings.clone())
                    .into_iter()
                    .chain(own.filter_map(|entry| entry.path.clone())),
            );
        }
        if paths.is_empty() {
            say(format!("There is nothing to trust in {}.", project.join(".phasewall").display()))?;
        }
        let mut code = ExitCode::SUCCESS;
        for path in paths {
            match self.handle(&folders, &library, &path) {
                Ok(report) => say(report)?,
                Err(error) => code = exit::report(&error),
            }
        }
        Ok(code)
    }

    fn handle(&self, folders: &Folders, library: &Library, path: &Path) -> anyhow::Result<String> {
        let name = printable(&path.to_string_lossy());
        if self.revoke {
            let was_trusted =
                trust::revoke(folders, path).with_context(|| format!("cannot revoke {name}"))?;
            return Ok(if was_trusted {
                format!("No longer trusting {name}.")
            } else {
                format!("{name} was not trusted.")
            });
        }
        let (text, powers) = if path.ends_with(trust::settings_path(Path::new(""))) {
            let text = trust::read(path).with_context(|| format!("cannot read {name}"))?;
            let settings = yaml::parse(&text).with_context(|| format!("cannot read {name}"))?;
            let set = settings
                .entries()
                .iter()
                .map(|entry| printable(&format!("sets {}: {}", entry.key, entry.node.to_json())));
            (text, set.collect())
        } else {
            let entry = Entry::at(path.to_owned(), Origin::Path);
            let (text, workflow) = entry.load()?;
            (text, library.powers(&entry, &workflow))
        };
        let verb = match (trust::is_trusted(folders, path, &text), self.dry_run) {
            (true, _) => "Already trusted:",
            (false, true) => "Would trust",
            (false, false) => {
                trust::grant(folders, path, &text)
                    .with_context(|| format!("cannot record that {name} is trusted"))?;
                "Trusted"
            }
        };
        let what = if powers.is_empty() {
            " only restricts the agent.".to_owned()
        } else {
            format!(":\n  {}", powers.join("\n  "))
        };
        Ok(format!("{verb} {name}, which{what}"))
    }
}

fn file_called(library: &Library, name_or_path: &Path) -> PathBuf {
    let named =
        name_or_path.to_str().filter(|_| !name_or_path.is_file()).and_then(|name| library.named(name));
    named.and_then(|entry| entry.path.clone()).unwrap_or_else(|| name_or_path.to_owned())
}
