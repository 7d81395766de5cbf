//! Reads one request and sends its reply.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::rc::Rc;
use std::time::Duration;

use phasewall_protocol::{Failure, LogPage, ReadLog, Request, RunId, RunStatus};
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::timeout;

use super::Daemon;
use super::crowd::{SMALL_BYTES, Stage, Ticket};
use super::request::{decode, read_line};
use crate::aside::aside;
use crate::service;
use crate::store::Archive;

/// How long a client may take to send its request, or to take a reply.
const STALL: Duration = Duration::from_secs(10);

pub async fn serve(daemon: Rc<Daemon>, mut stream: UnixStream, ticket: Ticket) {
    if let Err(error) = exchange(&daemon, &mut stream, &ticket).await {
        tracing::debug!(%error, "a connection ended early");
    }
}

async fn exchange(daemon: &Daemon, stream: &mut UnixStream, ticket: &Ticket) -> io::Result<()> {
    let line = timeout(STALL, read_line(stream, ticket)).await??;
    ticket.move_on(Stage::Served);
    if daemon.was_replaced() {
        daemon.shutdown.notify_one();
        return send(stream, Err::<(), _>(Failure::Outdated)).await;
    }
    let request =
        if line.len() <= SMALL_BYTES { decode(&line) } else { aside(move || decode(&line)).await.flatten() };
    let request = match request {
        Ok(request) => request,
        Err(failure) => return send(stream, Err::<(), _>(failure)).await,
    };

    let service = &daemon.service;
    let reply = match request {
        Request::Judge(request) => encode(service::judge(service, request).await),
        Request::JudgeProxied(request) => encode(service::judge_proxied(service, request).await),
        Request::Observe(request) => encode(service::observe(service, request).await),
        Request::Status(request) => encode(service.borrow_mut().status(request.caller)),
        Request::Definition(request) => encode(service.borrow_mut().definition(request.caller)),
        Request::TakeBranch(request) => encode(service.borrow_mut().take_branch(request)),
        Request::Start(request) => encode(service::start(service, request).await),
        Request::Control(request) => encode(service::control(service, request).await),
        Request::HeldBy(request) => encode(service.borrow_mut().held_by(&request.caller)),
        Request::IssueTicket(request) => encode(service::issue_ticket(service, request).await),
        Request::ReportRefusals(request) => encode(service.borrow_mut().log_refusals(request)),
        Request::Confine(request) => {
            return lease(stream, ticket, async |line| service::confine(service, request, line).await).await;
        }
        Request::Admit(request) => {
            return lease(stream, ticket, async |line| service::admit(service, request, line).await).await;
        }
        Request::Drive(request) => encode(service.borrow_mut().drive(request)),
        Request::Job(request) => encode(service.borrow_mut().job(request)),
        Request::Spend(request) => encode(service.borrow_mut().spend(request)),
        Request::Ping(_) => encode(Ok(service.borrow().info())),
        // If the client gives up, its check goes on, and the run moves when somebody asks again.
        Request::Transition(request) => tokio::select! {
            biased;
            moved = service::transition(service, request) => encode(moved),
            _ = stream.read_u8() => return Ok(()),
        },
        Request::ReadLog(query) => encode(read_log(daemon, query).await),
        Request::Subscribe(request) => {
            ticket.move_on(Stage::Listening);
            return follow(daemon, request.run, stream).await;
        }
        Request::Shutdown(request) => {
            let service = service.borrow();
            encode(service.require_unconfined(&request.proof).map(|()| {
                daemon.shutdown.notify_one();
                service.info()
            }))
        }
    };
    let reply = reply?;
    // Below this the socket's buffer takes it at once.
    if reply.len() > 8 * SMALL_BYTES {
        timeout(STALL, ticket.hold(reply.len())).await?;
    }
    write(stream, &reply).await
}

/// A filter may have to look through the whole log, so this has a thread and a connection of its own.
async fn read_log(daemon: &Daemon, query: ReadLog) -> Result<LogPage, Failure> {
    let path = daemon.folders.database();
    let read = move || Archive::open(&path)?.map_or_else(|| Ok(LogPage::default()), |log| log.page(&query));
    aside(read).await?.map_err(|error| error.explained(&daemon.folders))
}

/// Sends a grant, and keeps the connection for as long as the broker does, so that it can be recalled.
async fn lease<T: Serialize>(
    stream: &mut UnixStream,
    ticket: &Ticket,
    grant: impl AsyncFnOnce(&Rc<OwnedFd>) -> Result<T, Failure>,
) -> io::Result<()> {
    let connection = Rc::new(stream.as_fd().try_clone_to_owned()?);
    send(stream, grant(&connection).await).await?;
    ticket.move_on(Stage::Listening);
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
