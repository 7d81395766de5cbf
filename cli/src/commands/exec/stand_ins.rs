//! The links and variables that make `phasewall-sh` an agent's shell.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::Context;
use phasewall_hosts::install::on_path;
use phasewall_protocol::Folders;
use phasewall_shim::shell::{PYTHON_FOLDER, SHELL_VARIABLES};

use crate::here;

const PYTHON_START_UP: &str = include_str!("sitecustomize.py");

pub fn variables(folders: &Folders) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let wrapper = here::binary("phasewall-sh")?;
    // One folder for each installation and version, so that none changes under a running agent.
    let id = BuildHasherDefault::<DefaultHasher>::new().hash_one((&wrapper, PYTHON_START_UP));
    let links = folders.state.join(format!("exec-{id:016x}"));
    make(&links, &wrapper, folders).with_context(|| format!("cannot make {}", links.display()))?;

    // The agent moves on with `phasewall transition`.
    let binaries = wrapper.parent().filter(|_| on_path("phasewall").is_none()).map(Path::to_owned);
    let path = [links.clone()].into_iter().chain(listed("PATH")).chain(binaries);
    let python_path = [links.join(PYTHON_FOLDER)].into_iter().chain(listed("PYTHONPATH"));
    let lists = [("PATH", env::join_paths(path)?), ("PYTHONPATH", env::join_paths(python_path)?)];
    Ok(SHELL_VARIABLES.map(|name| (name, links.join("bash").into())).into_iter().chain(lists).collect())
}

fn listed(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).filter(|list| !list.is_empty()).iter().flat_map(env::split_paths).collect()
}

/// The folder appears whole, since a missing link would leave an agent with the real shell.
fn make(links: &Path, wrapper: &Path, folders: &Folders) -> io::Result<()> {
    let (shells, start_up) = (["bash", "sh"], Path::new(PYTHON_FOLDER).join("sitecustomize.py"));
    let is_whole = || shells.iter().all(|name| links.join(name).exists()) && links.join(&start_up).exists();
    if is_whole() {
        return Ok(());
    }
    Folders::make_private(&folders.state)?;
    let draft = tempfile::tempdir_in(&folders.state)?;
    shells.iter().try_for_each(|name| symlink(wrapper, draft.path().join(name)))?;
    fs::create_dir(draft.path().join(PYTHON_FOLDER))?;
    fs::write(draft.path().join(&start_up), PYTHON_START_UP)?;
    if links.exists() && !is_whole() {
        fs::remove_dir_all(links)?;
    }
    // Another `exec` may have been quicker.
    fs::rename(&draft, links).or_else(|error| if is_whole() { Ok(()) } else { Err(error) })
}
