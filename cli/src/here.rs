//! Where this command runs: its project, its variables, and the settings that a host would read there.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use phasewall_daemon::git;
use phasewall_daemon::library::{self, Asker};
use phasewall_hosts::install::Site;
use phasewall_protocol::{Folders, Source, sibling_binary};
use phasewall_workflows::definition::{self, Workflow};

pub fn folder() -> anyhow::Result<PathBuf> {
    env::current_dir().context("cannot tell the current folder")
}

pub fn project() -> anyhow::Result<PathBuf> {
    Ok(git::project_of(&folder()?))
}

/// The files of the workflow with this name or path: its own, then those that it invokes.
pub fn sources(workflow: &str, asker: Asker) -> anyhow::Result<Vec<Source>> {
    Ok(library::find(&Folders::from_env()?, &project()?, workflow, asker)?)
}

pub fn root_of(sources: &[Source]) -> anyhow::Result<(&str, Workflow)> {
    let Source { name, text, .. } = sources.first().context("no workflow was found")?;
    Ok((name, definition::load(name, text)?))
}

/// This process's variables, in which a run's checks will run.
pub fn environment() -> BTreeMap<String, String> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

pub fn users_site() -> anyhow::Result<Site> {
    let Folders { home, state, .. } = Folders::from_env()?;
    let mut binaries = env::current_exe().context("cannot tell where phasewall is installed")?;
    binaries.pop();
    Ok(Site { home, project: None, binaries, state })
}

pub fn projects_site() -> anyhow::Result<Site> {
    Ok(Site { project: Some(project()?), ..users_site()? })
}

/// One of phasewall's other programs.
pub fn binary(name: &str) -> anyhow::Result<PathBuf> {
    let path = sibling_binary(name)?;
    ensure!(
        path.is_file(),
        "{} is missing: build or install all of phasewall's binaries together",
        path.display()
    );
    Ok(path)
}
