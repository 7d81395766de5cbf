//! `phasewall-sh`: takes bash's arguments, judges each command, and has the real bash run what passes.

mod arguments;
mod judge;
mod real;
mod script;
mod session;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitCode};
use std::{env, panic};

use phasewall_parsers::{Earlier, quote};
use phasewall_protocol::ClientError;

use crate::confine::{self, NOT_RUN};
use arguments::{Arguments, Source};
use judge::Judge;
pub use real::{PYTHON_FOLDER, SHELL_VARIABLES, bash_path};
pub use script::finds_shell_on_path;

const MAX_COMMAND_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("{0}.\nTo repair, a person can run: phasewall doctor")]
    Daemon(#[from] ClientError),
    #[error("{0}.")]
    Io(#[from] io::Error),
    #[error("it is not UTF-8 text. Write other bytes as $'\\xff'.")]
    NotText,
    #[error("it is longer than the limit of {} MiB.", MAX_COMMAND_BYTES >> 20)]
    TooLong,
    #[error("it was typed before the prompt, and the terminal may have cut it short. Type it again.")]
    Cut,
}

impl Fault {
    fn report(&self) {
        tell(&format!("Blocked by phasewall, which could not judge this command: {self}"));
    }
}

fn tell(words: &str) {
    _ = writeln!(io::stderr(), "{words}");
}

pub fn main() -> ExitCode {
    // The handler that `last_words` installs turns the abort into the right message and code.
    panic::set_hook(Box::new(|info| {
        tell(&info.to_string());
        process::abort()
    }));
    if let Some(code) = confine::serve_host() {
        return code;
    }
    let mut words = env::args_os();
    let name = real::name_for(&words.next().unwrap_or_default());
    let words: Vec<OsString> = words.collect();
    let served = match (words.first().and_then(|word| word.to_str()), words.get(1..).unwrap_or_default()) {
        (Some("--ticket"), [ticket]) => {
            let mut bash = real::bash(name);
            bash.arg("-c");
            Ok(confine::launch_ticket(Path::new(ticket), bash))
        }
        (Some(session::INTERACT), [name, rest @ ..]) => session::interact(name, rest),
        (Some(session::FEED), []) => session::feed(),
        (Some(session::HOLD_TERMINAL), []) => Ok(session::hold_terminal()),
        (Some(session::NEXT), [origin]) => session::next(origin.into()),
        _ => stand_in(name, &words),
    };
    served.unwrap_or_else(|fault| {
        fault.report();
        ExitCode::from(NOT_RUN)
    })
}

fn stand_in(name: &str, words: &[OsString]) -> Result<ExitCode, Fault> {
    let arguments = Arguments::parse(words);
    let mut bash = real::bash(name);
    match (arguments.source(), arguments.operands) {
        (Source::Nothing, _) => Err(bash.args(words).exec().into()),
        (Source::Line, [line, parameters @ ..]) => {
            let line = line.to_str().ok_or(Fault::NotText)?;
            bash.args(words);
            run(line, parameters.get(1..).unwrap_or_default(), bash)
        }
        (Source::File, [file, parameters @ ..]) => script::run_file(name, &arguments, file, parameters),
        _ => session::start(name, &arguments),
    }
}

/// Judges `text`, and if it passes becomes `bash`, which has been given that very text.
fn run(text: &str, parameters: &[OsString], bash: process::Command) -> Result<ExitCode, Fault> {
    let judge = Judge::here(env::var_os("PWD").as_deref())?;
    let quoted: Option<Vec<String>> = parameters.iter().map(|word| word.to_str().map(quote)).collect();
    let definitions = Vec::from_iter(quoted.map(|words| format!("set -- {}", words.join(" "))));
    judge.launch(text, Earlier { definitions: &definitions, ..Earlier::default() }, bash)
}
