//! Turns a command's error into its message and exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use phasewall_daemon::library::LibraryError;
use phasewall_protocol::{ClientError, Failure};

use crate::terminal;

/// A refusal or a finding.
pub const NO: u8 = 1;
const FAILURE: u8 = 2;

/// The command was understood, and the answer is no.
#[derive(Debug)]
pub struct Refusal(pub String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

pub fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever reads our output has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let refused = error.is::<Refusal>()
        || error.downcast_ref().is_some_and(LibraryError::is_refusal)
        || matches!(
            error.downcast_ref(),
            Some(ClientError::Daemon(Failure::Refused(_)) | ClientError::Confined(_))
        );
    let (prefix, code) = if refused { ("", NO) } else { ("phasewall: ", FAILURE) };
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{prefix}{}", terminal::plain(&format!("{error:#}")));
    ExitCode::from(code)
}
