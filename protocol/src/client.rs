//! A blocking client, small enough for the hook.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::proof::Proof;
use crate::{
    Control, Envelope, Failure, Folders, FoldersError, MAX_MESSAGE_BYTES, Message, Order, Request, RunId,
    RunView, Shutdown, Subscribe, VERSION, launch,
};

const DEFAULT_DEADLINE: Duration = Duration::from_secs(8);
/// For the requests that may have the daemon read every source file of a project.
const SEARCH_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(transparent)]
    Daemon(#[from] Failure),
    #[error(transparent)]
    Folders(#[from] FoldersError),
    #[error("the daemon will not start: {0}")]
    NoDaemon(String),
    #[error(
        "the daemon did not answer in time; if it hangs, a person can end it with `phasewall daemon stop`"
    )]
    TimedOut,
    #[error("the connection to the daemon failed: {0}")]
    Connection(io::Error),
    #[error("the daemon's answer cannot be read: {0}")]
    Garbled(#[from] serde_json::Error),
    #[error("the request is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("this is a person's command, and this process cannot write phasewall's state folder: {0}")]
    Confined(io::Error),
}

impl From<io::Error> for ClientError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => Self::TimedOut,
            _ => Self::Connection(error),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Client {
    folders: Folders,
    deadline: Duration,
}

impl Client {
    pub fn from_env() -> Result<Self, ClientError> {
        Ok(Self { folders: Folders::from_env()?, deadline: DEFAULT_DEADLINE })
    }

    /// How long one request may take, starting the daemon included.
    #[must_use]
    pub fn with_deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    pub fn folders(&self) -> &Folders {
        &self.folders
    }

    pub fn proof(&self) -> Result<Proof, ClientError> {
        Proof::new(&self.folders).map_err(ClientError::Confined)
    }

    /// Sends one request. A daemon that is missing, outdated or dies meanwhile is started again.
    pub fn ask<M: Message>(&self, message: M) -> Result<M::Reply, ClientError> {
        self.knock().ask(message)
    }

    /// Connects ahead of a request, so that the daemon wakes while the request is worked out.
    pub fn knock(&self) -> Knock<'_> {
        Knock { client: self, stream: launch::connect(&self.folders).ok() }
    }

    /// As [`Self::ask`], but gives `None` instead of starting a daemon.
    pub fn ask_if_running<M: Message>(&self, message: M) -> Result<Option<M::Reply>, ClientError> {
        Ok(self.hold_if_running(message)?.map(|(reply, _)| reply))
    }

    /// As [`Self::ask`], and gives the connection, for a request that the daemon follows up.
    pub fn ask_and_hold<M: Message>(&self, message: M) -> Result<(M::Reply, OwnedFd), ClientError> {
        self.knock().ask_and_hold(message)
    }

    /// As [`Self::ask_and_hold`], but gives `None` instead of starting a daemon.
    pub fn hold_if_running<M: Message>(
        &self,
        message: M,
    ) -> Result<Option<(M::Reply, OwnedFd)>, ClientError> {
        let Ok(stream) = launch::connect(&self.folders) else { return Ok(None) };
        match exchange(stream, &encode(message.into())?, self.deadline) {
            Ok((reply, replies)) => Ok(Some((reply, replies.into_inner().into()))),
            Err(ClientError::Connection(_) | ClientError::Daemon(Failure::Outdated)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn subscribe(&self, run: RunId) -> Subscription {
        Subscription { client: self.clone(), run, replies: None }
    }

    fn open<T: DeserializeOwned>(
        &self,
        request: Request,
        mut ready: Option<UnixStream>,
    ) -> Result<(T, Replies), ClientError> {
        let may_search = matches!(
            request,
            Request::Start(_)
                | Request::Control(Control { order: Order::Approve(_) | Order::Force { .. }, .. })
        );
        let line = encode(request)?;
        let deadline =
            Instant::now() + if may_search { self.deadline.max(SEARCH_DEADLINE) } else { self.deadline };
        loop {
            let connect = || launch::connect_or_start(&self.folders, deadline).map_err(ClientError::NoDaemon);
            let stream = ready.take().map_or_else(connect, Ok)?;
            match exchange(stream, &line, launch::time_left(deadline)) {
                Err(ClientError::Daemon(Failure::Outdated)) if Instant::now() < deadline => {
                    // With a proof, so that a request which only claims to be newer restarts nothing.
                    let proof = self.proof()?;
                    let asked = self.ask_if_running(Shutdown { proof: proof.clone() });
                    proof.redeem(&self.folders);
                    asked?;
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(ClientError::Connection(_)) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }
}

/// A request that is about to be made.
pub struct Knock<'a> {
    client: &'a Client,
    stream: Option<UnixStream>,
}

impl Knock<'_> {
    pub fn ask<M: Message>(self, message: M) -> Result<M::Reply, ClientError> {
        self.ask_and_hold(message).map(|(reply, _)| reply)
    }

    pub fn ask_and_hold<M: Message>(self, message: M) -> Result<(M::Reply, OwnedFd), ClientError> {
        let (reply, replies) = self.client.open(message.into(), self.stream)?;
        Ok((reply, replies.into_inner().into()))
    }
}

/// A run's changes as they happen. It outlives a restart of the daemon.
pub struct Subscription {
    client: Client,
    run: RunId,
    replies: Option<Replies>,
}

impl Subscription {
    /// Blocks until the run changes. The first call, and the first after a restart, returns at once.
    pub fn next_view(&mut self) -> Result<RunView, ClientError> {
        if let Some(Ok(view)) = self.replies.as_mut().map(receive) {
            return Ok(view);
        }
        let (view, replies) = self.client.open(Subscribe { run: self.run }.into(), None)?;
        replies.get_ref().set_read_timeout(None)?;
        self.replies = Some(replies);
        Ok(view)
    }
}

type Replies = BufReader<UnixStream>;

pub(crate) fn encode(request: Request) -> Result<Vec<u8>, ClientError> {
    let mut line = serde_json::to_vec(&Envelope { version: VERSION, request })?;
    line.push(b'\n');
    if line.len() > MAX_MESSAGE_BYTES { Err(ClientError::TooLarge) } else { Ok(line) }
}

pub(crate) fn exchange<T: DeserializeOwned>(
    mut stream: UnixStream,
    line: &[u8],
    patience: Duration,
) -> Result<(T, Replies), ClientError> {
    stream.set_write_timeout(Some(patience))?;
    stream.set_read_timeout(Some(patience))?;
    stream.write_all(line)?;
    let mut replies = BufReader::new(stream);
    Ok((receive(&mut replies)?, replies))
}

fn receive<T: DeserializeOwned>(replies: &mut Replies) -> Result<T, ClientError> {
    let mut line = Vec::new();
    replies.take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    Ok(serde_json::from_slice::<Result<T, Failure>>(&line)??)
}
