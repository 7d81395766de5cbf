//! Script files. One is read once, and bash is handed that text, so a later change to it changes nothing.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use phasewall_protocol::{HeldBy, RunView};

use super::arguments::Arguments;
use super::judge::Judge;
use super::{Fault, MAX_COMMAND_BYTES, real, tell};

/// Linux takes no single argument of 128 KiB.
const PIECE_BYTES: usize = 120 << 10;
/// Bash's own `BASH_SOURCE` cannot be assigned, but one that came from the environment can.
const NAME_THE_SOURCE: &str = "BASH_SOURCE[0]=$0; ";

pub fn run_file(
    name: &str,
    arguments: &Arguments,
    file: &OsStr,
    parameters: &[OsString],
) -> Result<ExitCode, Fault> {
    let path = locate(file);
    let mut bytes = Vec::new();
    let limit = MAX_COMMAND_BYTES as u64 + 1;
    if let Err(error) = File::open(&path).and_then(|opened| opened.take(limit).read_to_end(&mut bytes)) {
        return Ok(cannot_read(name, file, &error));
    }
    if finds_shell_on_path(&bytes).is_some() && is_installed(&path)? {
        let mut bash = Command::new(real::bash_path());
        return Err(bash
            .arg0(name)
            .args(arguments.options())
            .arg("--")
            .args(arguments.operands)
            .exec()
            .into());
    }
    if bytes.len() > MAX_COMMAND_BYTES {
        return Err(Fault::TooLong);
    }
    let text = String::from_utf8(bytes).map_err(|_| Fault::NotText)?;
    let mut bash = real::bash(name);
    bash.args(arguments.options()).args(["-c", "--"]);
    let mut code = text.clone();
    if text.contains("BASH_SOURCE") {
        bash.env("BASH_SOURCE", file);
        code.insert_str(0, NAME_THE_SOURCE);
    }
    if code.len() <= PIECE_BYTES {
        bash.arg(code).arg(file);
    } else {
        let pieces: Vec<_> = code.as_bytes().chunks(PIECE_BYTES).map(OsStr::from_bytes).collect();
        let joined: String = (1..=pieces.len()).map(|number| format!("${{{number}}}")).collect();
        bash.arg(format!("eval \"shift {}; {joined}\"", pieces.len())).arg(file).args(pieces);
    }
    bash.args(parameters);
    super::run(&text, parameters, bash)
}

/// Bash looks for a bare name in the current folder, and then on `PATH`.
fn locate(file: &OsStr) -> PathBuf {
    let is_searched = !file.as_bytes().contains(&b'/') && !Path::new(file).exists();
    let found = file.to_str().filter(|_| is_searched).and_then(phasewall_hosts::install::on_path);
    found.unwrap_or_else(|| file.into())
}

fn cannot_read(name: &str, file: &OsStr, error: &io::Error) -> ExitCode {
    let cause = error.to_string();
    tell(&format!("{name}: {}: {}", file.display(), cause.split(" (os error").next().unwrap_or_default()));
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// The shell that a script's `#!/usr/bin/env` line asks for, which under `phasewall exec` is the wrapper.
pub fn finds_shell_on_path(script: &[u8]) -> Option<&'static str> {
    let line = script.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let mut words = str::from_utf8(line).ok()?.split_whitespace();
    let shell = words.next().filter(|program| program.ends_with("/env")).and(words.next())?;
    ["bash", "sh"].into_iter().find(|name| *name == shell)
}

/// Whether this is a program that the agent's own process has started, such as a version manager's shim.
/// It is if it is executable, and lies where an agent in this run cannot have written it.
fn is_installed(script: &Path) -> Result<bool, Fault> {
    let called_by_link = env::args_os().next().is_some_and(|name| name == "bash" || name == "sh");
    let Ok(script) = script.canonicalize() else { return Ok(false) };
    if !called_by_link || script.metadata()?.mode() & 0o111 == 0 {
        return Ok(false);
    }
    let judge = Judge::here(None)?;
    match judge.client.ask(HeldBy { caller: judge.caller.clone() })?.filter(RunView::binds) {
        Some(_) => judge.is_out_of_reach(&script),
        None => Ok(!script.starts_with(&judge.caller.cwd) && !script.starts_with(env::temp_dir())),
    }
}
