//! The daemon's life: starting, accepting connections, and ending.

mod connection;
mod crowd;
mod listener;
mod lock;
mod request;

use std::cell::RefCell;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use phasewall_protocol::{Folders, READY};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::LocalSet;

use crate::audit::export::Exporter;
use crate::disk::{FileId, file_id};
use crate::places;
use crate::service::{Service, Shared};
use crowd::Crowd;
use listener::Listener;
pub use lock::Lock;
pub use request::decode;

const HOUSEKEEPING: Duration = Duration::from_secs(1);
/// Work that is done aside gets as much stack as the main thread has.
const STACK_BYTES: usize = 8 << 20;
const MAX_MESSAGES_BYTES: u64 = 1 << 20;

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
    let result = lock_and_run(options);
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

fn lock_and_run(options: Options) -> Result<(), DaemonError> {
    if options.on_demand {
        // Out of the starter's session, so that its terminal's signals do not reach the daemon.
        rustix::process::setsid().map_err(std::io::Error::from)?;
    }
    // A daemon that was started on demand has a client to retry for it. Any other waits a moment.
    let lock = Lock::take(&options.folders, Duration::from_millis(if options.on_demand { 20 } else { 500 }))?;
    start_tracing(&options.folders, options.on_demand);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .thread_keep_alive(HOUSEKEEPING)
        .build()?;
    let result = LocalSet::new().block_on(&runtime, run(options, &lock));
    runtime.shutdown_background();
    result
}

async fn run(Options { folders, host_settings, on_demand }: Options, lock: &Lock) -> Result<(), DaemonError> {
    // Caught, so that a limit on file size fails the write and does not end the daemon.
    let _too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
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
    let mut housekeeping = tokio::time::interval_at(tokio::time::Instant::now() + HOUSEKEEPING, HOUSEKEEPING);
    housekeeping.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let (crowd, mut exporter) = (Crowd::default(), Exporter::default());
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
                exporter.follow_settings(&folders);
            }
            accepted = listener.accept() => match accepted {
                Ok(stream) => {
                    crowd.admit(|ticket| connection::serve(daemon.clone(), stream, ticket));
                    // Or a flood of new connections would push out those that have not had a turn yet.
                    tokio::task::yield_now().await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    crowd.thin_out();
                    tokio::time::sleep(Duration::from_millis(1)).await;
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
    let path = folders.daemon_messages();
    if path.metadata().is_ok_and(|found| found.len() > MAX_MESSAGES_BYTES) {
        // If this fails, the file only grows on.
        let _ = std::fs::rename(&path, path.with_extension("log.old"));
    }
    if !on_demand {
        subscriber.with_writer(std::io::stderr).init();
    } else if let Ok(file) = OpenOptions::new().create(true).append(true).mode(0o600).open(path) {
        subscriber.with_writer(Mutex::new(file)).init();
    }
}
