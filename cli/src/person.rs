//! Tells a person's terminal from an agent's shell.

use phasewall_protocol::Caller;

use crate::exit::Refusal;

/// Whoever runs this command, as far as the environment shows. `host` is `None` for a person.
pub fn caller() -> anyhow::Result<Caller> {
    let here = Caller::at(crate::here::folder()?);
    Ok(match phasewall_hosts::agent_shell() {
        Some((host, session)) => Caller { host: Some(host), session, ..here },
        None => here,
    })
}

/// Refuses `phasewall COMMAND` in an agent's shell.
pub fn require(command: &str) -> Result<(), Refusal> {
    match phasewall_hosts::agent_shell() {
        None => Ok(()),
        Some((host, _)) => Err(Refusal(format!(
            "`phasewall {command}` is a person's command, and this shell belongs to an agent ({host}). \
             A person can run it in a terminal of their own."
        ))),
    }
}
