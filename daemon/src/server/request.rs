//! Reads a request from a client that may stall, flood or send anything at all.

use std::io;

use phasewall_protocol::{Envelope, Failure, MAX_MESSAGE_BYTES, Request, VERSION};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;

use super::crowd::{SMALL_BYTES, Ticket};

/// Free-form JSON takes many times its size in memory, so the requests that carry some have less room.
const MAX_DATA_BYTES: usize = 1 << 20;
const MAX_ECHOED_CHARACTERS: usize = 300;

#[derive(Deserialize)]
enum MayBeLarge {
    Judge(IgnoredAny),
    Observe(IgnoredAny),
    Start(IgnoredAny),
    Confine(IgnoredAny),
    Admit(IgnoredAny),
    IssueTicket(IgnoredAny),
    ReportRefusals(IgnoredAny),
}

/// Up to the first newline, the end of the stream or the limit.
pub async fn read_line(stream: &mut UnixStream, ticket: &Ticket) -> io::Result<Vec<u8>> {
    let mut line = Vec::with_capacity(SMALL_BYTES / 4);
    while line.len() < MAX_MESSAGE_BYTES {
        let known = line.len();
        if known == line.capacity() {
            if known >= SMALL_BYTES {
                ticket.hold(known * 2).await;
            }
            line.reserve_exact(known);
        }
        let news = stream.read_buf(&mut line).await.map(|_| line.get(known..).unwrap_or_default())?;
        if news.is_empty() {
            break;
        }
        if news.contains(&b'\n') {
            line.truncate(known + news.iter().take_while(|byte| **byte != b'\n').count() + 1);
            break;
        }
    }
    Ok(line)
}

pub fn decode(line: &[u8]) -> Result<Request, Failure> {
    let too_large = |limit: usize| {
        Failure::Broken(format!("the request is larger than the limit of {} MiB", limit >> 20))
    };
    if line.len() >= MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
        return Err(too_large(MAX_MESSAGE_BYTES));
    }
    let garbled = |error: serde_json::Error| {
        Failure::Broken(format!(
            "the daemon cannot read the request: {:.MAX_ECHOED_CHARACTERS$}",
            error.to_string()
        ))
    };
    let Envelope::<&RawValue> { version, request } = serde_json::from_slice(line).map_err(garbled)?;
    if line.len() > MAX_DATA_BYTES && serde_json::from_str::<MayBeLarge>(request.get()).is_err() {
        return Err(too_large(MAX_DATA_BYTES));
    }
    match serde_json::from_str(request.get()) {
        // This one never changes, so that any version can stop any other.
        Ok(request @ Request::Shutdown(_)) => Ok(request),
        _ if version > VERSION => Err(Failure::Outdated),
        _ if version < VERSION => Err(Failure::Broken(
            "this program is older than the daemon; restart it, or install one version".into(),
        )),
        request => request.map_err(garbled),
    }
}
