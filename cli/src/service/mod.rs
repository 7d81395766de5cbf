//! The daemon as a process: ending it, and having systemd start it.

pub mod systemd;

use std::time::{Duration, Instant};

use phasewall_daemon::Lock;
use phasewall_protocol::{Client, Ping, Shutdown};
use rustix::process::{Signal, kill_process};

use crate::exit::Refusal;

/// How long a daemon gets to stop by itself.
const GRACE: Duration = Duration::from_secs(2);

/// Stops the daemon and waits until it has let go of its files. False if none was running.
pub fn stop(client: &Client) -> anyhow::Result<bool> {
    let folders = client.folders();
    let Some(pid) = Lock::holder(folders) else {
        // One that runs in another container can only be asked.
        let answers = client.ask_if_running(Ping)?.is_some();
        return Ok(answers && client.ask_if_running(Shutdown { proof: client.proof()? })?.is_some());
    };
    let ends_within = |patience| {
        let deadline = Instant::now() + patience;
        while Lock::holder(folders) == Some(pid) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        Lock::holder(folders) != Some(pid)
    };
    for (signal, patience) in [(Signal::TERM, GRACE), (Signal::KILL, 5 * GRACE)] {
        match kill_process(pid, signal) {
            Ok(()) | Err(rustix::io::Errno::SRCH) if ends_within(patience) => return Ok(true),
            Ok(()) => {}
            Err(error) => {
                return Err(Refusal(format!("This process may not stop the daemon: {error}.")).into());
            }
        }
    }
    anyhow::bail!("the daemon, process {}, does not end; its disk may be stuck", pid.as_raw_nonzero())
}
