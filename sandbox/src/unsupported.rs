//! Stands in where there is no Landlock, so that plain mode builds everywhere.

use std::process::{Command, ExitStatus};

use crate::{Confinement, Error, Kernel, Warden};

fn refusal() -> Error {
    Error::Unsupported("it needs Linux on x86-64 or arm64".into())
}

pub fn probe() -> Result<Kernel, Error> {
    Err(refusal())
}

pub fn run(_: Command, _: &Confinement, _: &mut dyn Warden) -> Result<ExitStatus, Error> {
    Err(refusal())
}

pub fn is_confined() -> bool {
    false
}

pub fn forbid_network() -> Result<(), Error> {
    Err(refusal())
}
