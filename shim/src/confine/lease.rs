//! Keeps a broker's grant up to date.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use phasewall_protocol::{
    Client, ClientError, Confine, Folders, Grant, KernelRefusal, Purpose, ReportRefusals, Ticket,
};

use super::Fault;

/// The broker serves no call while it waits for the daemon.
const REPORT_DEADLINE: Duration = Duration::from_secs(1);

pub struct Lease {
    client: Client,
    request: Confine,
    news: Option<OwnedFd>,
    /// The host's sandbox keeps the socket out of reach, so the grant lasts only as long as its ticket.
    is_cut_off: bool,
}

pub enum Renewal {
    /// No daemon runs, and without one no phase can change.
    Unchanged,
    Granted(Box<Grant>),
    /// The phase has changed, or may have, and the new one cannot be learnt.
    Lost,
}

impl Lease {
    pub fn take(client: &Client, request: Confine) -> Result<(Self, Grant), Fault> {
        let (grant, connection) = client.ask_and_hold(request.clone())?;
        Ok((Self::on(connection, client, request, &grant), grant))
    }

    /// For a grant that came over `connection`.
    pub fn on(connection: OwnedFd, client: &Client, mut request: Confine, grant: &Grant) -> Self {
        // The folder stands for the project if the run is stopped while the command lives.
        if let Some(run) = &grant.run {
            (request.caller.run, request.caller.cwd) = (Some(run.id), run.project.clone());
        }
        Self { client: client.clone(), request, news: Some(connection), is_cut_off: false }
    }

    /// Gives the ticket's line too.
    pub fn redeem(path: &Path) -> Result<(Self, String, Grant), Fault> {
        let client = Client::from_env()?;
        let unreadable = |source: io::Error| match source.kind() {
            ErrorKind::NotFound => Fault::StaleTicket,
            _ => Fault::File { path: path.into(), source },
        };
        let Ticket { line, request, grant } =
            fs::read(path).and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(unreadable)?;
        let (grant, news, is_cut_off) = match client.hold_if_running(request.clone())? {
            Some((grant, connection)) => {
                fs::remove_file(path).ok();
                (grant, connection, false)
            }
            None => (grant, watch(path).map_err(unreadable)?, true),
        };
        Ok((Self { client, request, news: Some(news), is_cut_off }, line, grant))
    }

    pub fn folders(&self) -> &Folders {
        self.client.folders()
    }

    pub fn is_for_check(&self) -> bool {
        matches!(self.request.purpose, Purpose::Check)
    }

    pub fn host_is_sandboxed(&self) -> bool {
        self.request.caller.traits.sandboxed
    }

    pub fn news(&self) -> Option<BorrowedFd<'_>> {
        self.news.as_ref().map(AsFd::as_fd)
    }

    /// A broker never starts a daemon, which would undo `phasewall daemon stop`.
    pub fn renew(&mut self) -> Renewal {
        // The old connection may have ended because the phase changed, just before the daemon died.
        let was_recalled = self.news.take().is_some_and(|old| self.is_cut_off || was_recalled(&old));
        self.is_cut_off = false;
        match self.client.hold_if_running(self.request.clone()) {
            Ok(Some((grant, connection))) => {
                self.news = Some(connection);
                Renewal::Granted(Box::new(grant))
            }
            Ok(None) if !was_recalled => Renewal::Unchanged,
            Ok(None) | Err(_) => Renewal::Lost,
        }
    }

    pub fn report(&self, line: Option<String>, refusals: Vec<KernelRefusal>) -> Result<(), ClientError> {
        let report = ReportRefusals { caller: self.request.caller.clone(), line, refusals };
        self.client.clone().with_deadline(REPORT_DEADLINE).ask_if_running(report).map(drop)
    }
}

/// The daemon sends a byte to recall a grant. A daemon that merely ends sends none.
fn was_recalled(connection: &OwnedFd) -> bool {
    rustix::net::recv(connection, &mut [0], rustix::net::RecvFlags::DONTWAIT)
        .is_ok_and(|(length, _)| length > 0)
}

/// Becomes readable when the ticket is removed.
#[cfg(target_os = "linux")]
fn watch(ticket: &Path) -> io::Result<OwnedFd> {
    use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
    let watcher = init(CreateFlags::CLOEXEC)?;
    // A change in the count of links is seen even while someone holds the file open.
    add_watch(&watcher, ticket, WatchFlags::ATTRIB | WatchFlags::DELETE_SELF)?;
    Ok(watcher)
}

#[cfg(not(target_os = "linux"))]
fn watch(_ticket: &Path) -> io::Result<OwnedFd> {
    Err(ErrorKind::Unsupported.into())
}
