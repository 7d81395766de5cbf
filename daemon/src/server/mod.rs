//! The daemon's life: starting, accepting connections, and ending.

mod connection;
mod listener;

use std::cell::RefCell;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use phasewall_protocol::{Folders, READY};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::LocalSet;

use crate::places;
use crate::service::{Service, Shared};
use listener::Listener;

const HOUSEKEEPING: Duration = Duration::from_secs(2);

pub struct Options {
    pub folders: Folders,
    /// The hosts' settings and hook files, which the policy protects.
    pub host_settings: Vec<PathBuf>,
    /// A client started this daemon, and waits for a line on stdout.
    pub on_demand: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum DaemonError {
    #[error("cannot {doing} {}: {source}", path.display())]
    File { doing: &'static str, path: PathBuf, source: std::io::Error },
    #[error("another daemon already serves {}", .0.display())]
    AlreadyRunning(PathBuf),
    #[error(transparent)]
    Service(#[from] phasewall_protocol::Failure),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// What connections share, beside the service.
struct Daemon {
    service: Shared,
    folders: Folders,
    shutdown: Notify,
    binary: Option<(PathBuf, Option<FileId>)>,
}

type FileId = (u64, u64);

fn file_id(path: &Path) -> Option<FileId> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

fn cannot(doing: &'static str, path: &Path) -> impl FnOnce(std::io::Error) -> DaemonError {
    let path = path.to_path_buf();
    move |source| DaemonError::File { doing, path, source }
}

impl Daemon {
    /// An upgrade may keep the version number, but it replaces the file.
    fn was_replaced(&self) -> bool {
        self.binary.as_ref().is_some_and(|(path, id)| file_id(path) != *id)
    }
}

/// Serves until it is told to stop.
pub fn serve(options: Options) -> Result<(), DaemonError> {
    let on_demand = options.on_demand;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = LocalSet::new().block_on(&runtime, run(options));
    match &result {
        // The client will find the daemon that won.
        Err(DaemonError::AlreadyRunning(_)) if on_demand => tell_starter(""),
        Err(error) if on_demand => tell_starter(&error.to_string().replace('\n', " ")),
        _ => {}
    }
    result
}

fn tell_starter(line: &str) {
    // The starter may have given up and gone.
    let _ = writeln!(std::io::stdout(), "{line}");
}

async fn run(Options { folders, host_settings, on_demand }: Options) -> Result<(), DaemonError> {
    if on_demand {
        // Out of the starter's session, so that its terminal's signals do not reach the daemon.
        rustix::process::setsid().map_err(std::io::Error::from)?;
    }
    Folders::make_private(&folders.state).map_err(cannot("use", &folders.state))?;
    let lock = listener::Lock::take(&folders, on_demand).await?;
    start_tracing(&folders, on_demand);
    let places = places::find(&folders, host_settings, std::process::id());
    let service = Rc::new(RefCell::new(Service::open(folders.clone(), places)?));
    let binary = std::env::current_exe().ok().map(|path| (path.clone(), file_id(&path)));
    let daemon = Rc::new(Daemon { service, folders: folders.clone(), shutdown: Notify::new(), binary });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut listener = Listener::open(&folders)?;

    tracing::info!(pid = std::process::id(), "listening");
    if on_demand {
        tell_starter(READY);
    }
    sd_notify::notify(&[sd_notify::NotifyState::Ready])?;
    let mut housekeeping = tokio::time::interval(HOUSEKEEPING);
    loop {
        tokio::select! {
            biased;
            () = daemon.shutdown.notified() => break,
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = housekeeping.tick() => {
                if !lock.is_in_place() {
                    tracing::warn!("the state folder is gone");
                    return Ok(());
                }
                listener.repair(&folders)?;
                daemon.service.borrow_mut().keep_house();
            }
            accepted = listener.accept() => match accepted {
                Ok(stream) => drop(tokio::task::spawn_local(connection::serve(daemon.clone(), stream))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            },
        }
    }
    daemon.service.borrow_mut().keep_house();
    tracing::info!("stopping");
    Ok(())
}

/// Under a service manager, stderr is the journal.
fn start_tracing(folders: &Folders, on_demand: bool) {
    let level = std::env::var("PHASEWALL_LOG").ok().and_then(|level| level.parse().ok());
    let subscriber =
        tracing_subscriber::fmt().with_max_level(level.unwrap_or(tracing::Level::INFO)).with_target(false);
    if !on_demand {
        subscriber.with_writer(std::io::stderr).init();
    } else if let Ok(file) =
        OpenOptions::new().create(true).append(true).mode(0o600).open(folders.daemon_messages())
    {
        subscriber.with_writer(Mutex::new(file)).init();
    }
}
