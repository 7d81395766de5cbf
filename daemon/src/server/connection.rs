//! Reads one request and sends its reply.

use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::Duration;

use phasewall_protocol::{
    Confine, Envelope, Failure, LogPage, MAX_MESSAGE_BYTES, ReadLog, Request, RunId, RunStatus, VERSION,
};
use serde::Serialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::Daemon;
use crate::service;
use crate::store::Archive;

/// How long a client may take to send its request, or to take a reply.
const STALL: Duration = Duration::from_secs(10);

pub async fn serve(daemon: Rc<Daemon>, mut stream: UnixStream) {
    if let Err(error) = exchange(&daemon, &mut stream).await {
        tracing::debug!(%error, "a connection ended early");
    }
}

async fn exchange(daemon: &Daemon, stream: &mut UnixStream) -> io::Result<()> {
    let mut line = Vec::new();
    let mut reader = BufReader::new((&mut *stream).take(MAX_MESSAGE_BYTES as u64));
    timeout(STALL, reader.read_until(b'\n', &mut line)).await??;
    let request = match decode(daemon, &line) {
        Ok(request) => request,
        Err(failure) => {
            if failure == Failure::Outdated {
                daemon.shutdown.notify_one();
            }
            return send(stream, Err::<(), _>(failure)).await;
        }
    };
    drop(line);

    let service = &daemon.service;
    let reply = match request {
        Request::Judge(request) => encode(service.borrow_mut().judge(request)),
        Request::Observe(request) => encode(service.borrow_mut().observe(request)),
        Request::Status(request) => encode(service.borrow_mut().status(request.caller)),
        Request::Definition(request) => encode(service.borrow_mut().definition(request.caller)),
        Request::TakeBranch(request) => encode(service.borrow_mut().take_branch(request)),
        Request::Start(request) => encode(service.borrow_mut().start(request)),
        Request::Control(request) => encode(service.borrow_mut().control(request)),
        Request::HeldBy(request) => encode(service.borrow_mut().held_by(&request.caller)),
        Request::IssueTicket(request) => encode(service.borrow_mut().issue_ticket(request)),
        Request::ReportRefusals(request) => encode(service.borrow_mut().log_refusals(request)),
        Request::Confine(request) => return lease(daemon, &request, stream).await,
        Request::Ping(_) => encode(Ok(service.borrow().info())),
        Request::Transition(request) => encode(service::transition(service, request).await),
        Request::ReadLog(query) => encode(read_log(daemon, query).await),
        Request::Subscribe(request) => return follow(daemon, request.run, stream).await,
        Request::Shutdown(request) => {
            let service = service.borrow();
            encode(service.require_unconfined(&request.proof).map(|()| {
                daemon.shutdown.notify_one();
                service.info()
            }))
        }
    };
    write(stream, &reply?).await
}

fn decode(daemon: &Daemon, line: &[u8]) -> Result<Request, Failure> {
    let garbled = |error| Failure::Broken(format!("the daemon cannot read the request: {error}"));
    let envelope: Envelope<&RawValue> = serde_json::from_slice(line).map_err(garbled)?;
    if envelope.version > VERSION || daemon.was_replaced() {
        return Err(Failure::Outdated);
    }
    if envelope.version < VERSION {
        return Err(Failure::Broken(
            "this program is older than the daemon; restart it, or install one version".into(),
        ));
    }
    serde_json::from_str(envelope.request.get()).map_err(garbled)
}

/// A filter may have to look through the whole log, so this has a thread and a connection of its own.
async fn read_log(daemon: &Daemon, query: ReadLog) -> Result<LogPage, Failure> {
    let path = daemon.folders.database();
    let read = move || Archive::open(&path)?.map_or_else(|| Ok(LogPage::default()), |log| log.page(&query));
    let page = tokio::task::spawn_blocking(read).await.map_err(|error| Failure::Broken(error.to_string()))?;
    page.map_err(|error| service::store_failure(&daemon.folders, &error))
}

/// Sends a grant, and keeps the connection for as long as the broker does, so that it can be recalled.
async fn lease(daemon: &Daemon, request: &Confine, stream: &mut UnixStream) -> io::Result<()> {
    let connection = Rc::new(stream.as_fd().try_clone_to_owned()?);
    let grant = daemon.service.borrow_mut().confine(request, &connection);
    send(stream, grant).await?;
    stream.read(&mut [0]).await.map(drop)
}

/// Sends each change to a run. A subscriber that falls behind is dropped, and its client starts afresh.
async fn follow(daemon: &Daemon, id: RunId, stream: &mut UnixStream) -> io::Result<()> {
    let subscription = daemon.service.borrow().subscribe(id);
    let (mut view, mut changes) = match subscription {
        Ok(subscription) => subscription,
        Err(failure) => return send(stream, Err::<(), _>(failure)).await,
    };
    loop {
        if view.id == id {
            send(stream, Ok(&view)).await?;
        }
        let stopped = view.id == id && view.status == RunStatus::Stopped;
        tokio::select! {
            change = changes.recv(), if !stopped => view = change.map_err(io::Error::other)?,
            _ = stream.read_u8() => return Ok(()),
        }
    }
}

fn encode(reply: Result<impl Serialize, Failure>) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&reply).or_else(|error| {
        serde_json::to_vec(&Err::<(), _>(Failure::Broken(format!(
            "the daemon cannot write its answer: {error}"
        ))))
    })?;
    line.push(b'\n');
    Ok(line)
}

async fn send(stream: &mut UnixStream, reply: Result<impl Serialize, Failure>) -> io::Result<()> {
    write(stream, &encode(reply)?).await
}

async fn write(stream: &mut UnixStream, line: &[u8]) -> io::Result<()> {
    timeout(STALL, stream.write_all(line)).await?
}
