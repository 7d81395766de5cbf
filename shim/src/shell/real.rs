//! The real bash, and an environment for it from which the wrapper is gone.
//!
//! That is why the shells that an allowed command starts are not judged again. No variable says
//! "already judged", so there is none for an agent to set.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The variables from which agents take their shell.
pub const SHELL_VARIABLES: [&str; 2] = ["SHELL", "GOOSE_SHELL"];
/// The name of the folder that `phasewall exec` puts on `PYTHONPATH`.
pub const PYTHON_FOLDER: &str = "phasewall-python";

/// What bash is told that it is called, which makes it a login shell or a POSIX one.
pub fn name_for(called: &OsStr) -> &'static str {
    let is_sh = matches!(Path::new(called).file_name().map(OsStr::as_bytes), Some(b"sh" | b"-sh"));
    match (called.as_bytes().starts_with(b"-"), is_sh) {
        (false, false) => "bash",
        (false, true) => "sh",
        (true, false) => "-bash",
        (true, true) => "-sh",
    }
}

pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let id = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    id(one).is_some_and(|one| Some(one) == id(other))
}

/// Any copy counts, since the one that `phasewall exec` linked to may not be this one.
fn is_wrapper(program: &Path) -> bool {
    program.canonicalize().is_ok_and(|file| file.ends_with("phasewall-sh"))
        || env::current_exe().is_ok_and(|ours| is_same_file(&ours, program))
}

fn folders(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

/// The first bash on `PATH` that is not the wrapper, and the folders of links to the wrapper before it.
fn search() -> (PathBuf, Vec<PathBuf>) {
    let mut ours = Vec::new();
    // A relative folder lies in the project, where an agent could leave a `bash` of its own.
    for folder in folders("PATH").into_iter().filter(|folder| folder.is_absolute()) {
        let bash = folder.join("bash");
        if !bash.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0) {
            continue;
        }
        if !is_wrapper(&bash) {
            return (bash, ours);
        }
        let mut files = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        if files.all(|file| file.is_dir() || is_wrapper(&file)) {
            ours.push(folder);
        }
    }
    ("/bin/bash".into(), ours)
}

pub fn bash_path() -> PathBuf {
    search().0
}

pub fn bash(name: impl AsRef<OsStr>) -> Command {
    let (path, link_folders) = search();
    let mut bash = Command::new(&path);
    bash.arg0(name);
    take_out(&mut bash, "PATH", |folder| link_folders.contains(folder));
    take_out(&mut bash, "PYTHONPATH", |folder| folder.ends_with(PYTHON_FOLDER));
    for name in SHELL_VARIABLES {
        if env::var_os(name).is_some_and(|shell| is_wrapper(shell.as_ref())) {
            bash.env(name, &path);
        }
    }
    bash
}

fn take_out(command: &mut Command, variable: &str, is_ours: impl Fn(&PathBuf) -> bool) {
    let (ours, others): (Vec<_>, Vec<_>) = folders(variable).into_iter().partition(is_ours);
    match env::join_paths(&others) {
        _ if ours.is_empty() => {}
        Ok(list) if !others.is_empty() => drop(command.env(variable, list)),
        _ => drop(command.env_remove(variable)),
    }
}
