//! What a client may ask, and what it gets back.

mod agent;
mod confine;
mod control;
mod drive;
mod log;

pub use agent::*;
pub use confine::*;
pub use control::*;
pub use drive::*;
pub use log::*;

use std::path::PathBuf;

use phasewall_workflows::call::Traits;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{RunId, RunView};

/// Raised whenever a message changes, so that a newer client restarts an older daemon.
pub const VERSION: u32 = 2;

/// The longest line that either side reads.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

pub trait Message: Into<Request> {
    type Reply: Serialize + DeserializeOwned;
}

macro_rules! requests {
    ($($name:ident -> $reply:ty,)*) => {
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[allow(clippy::large_enum_variant, reason = "one request is alive at a time")]
        pub enum Request {
            $($name($name),)*
        }
        $(
            impl From<$name> for Request {
                fn from(message: $name) -> Self {
                    Self::$name(message)
                }
            }
            impl Message for $name {
                type Reply = $reply;
            }
        )*
    };
}

requests! {
    Judge -> Ruling,
    JudgeProxied -> Option<Ruling>,
    Observe -> Guidance,
    Status -> Option<RunView>,
    Subscribe -> RunView,
    Transition -> Moved,
    TakeBranch -> RunView,
    Definition -> Option<Source>,
    Start -> RunView,
    Control -> Controlled,
    ReadLog -> LogPage,
    HeldBy -> Option<RunView>,
    Confine -> Grant,
    Admit -> Admission,
    IssueTicket -> Option<PathBuf>,
    ReportRefusals -> (),
    Drive -> (),
    Job -> (RunView, serde_json::Value),
    Spend -> bool,
    Ping -> DaemonInfo,
    Shutdown -> DaemonInfo,
}

/// `request` stays unread until `version` is known to match.
#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope<R> {
    pub version: u32,
    pub request: R,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    /// The request was understood, and the answer is no. Exit code 1.
    #[error("{0}")]
    Refused(String),
    /// The request was wrong, or the daemon could not serve it. Exit code 2.
    #[error("{0}")]
    Broken(String),
    /// The daemon has made way for a newer one, which the client should start.
    #[error("the daemon is older than this program")]
    Outdated,
}

/// Who is asking, as far as the client can tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    pub cwd: PathBuf,
    /// The agent's host, or `None` for a person at a terminal.
    pub host: Option<String>,
    /// The host's id for the conversation, which its subagents share.
    pub session: Option<String>,
    pub subagent: Option<String>,
    /// The folder in which the conversation began.
    pub origin: Option<PathBuf>,
    /// The run that the caller is pinned to, from [`RUN_VARIABLE`].
    pub run: Option<RunId>,
    pub traits: Traits,
    pub delivery: Option<Delivery>,
}

/// Tells a second report of one call, by a hook that is installed twice, from a second call.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub call_id: String,
    /// Differs between the user's hook, the project's and the plugin's.
    pub wiring: String,
}

/// Set by `phasewall run` and `phasewall exec` for everything that they start.
pub const RUN_VARIABLE: &str = "PHASEWALL_RUN";

impl Caller {
    /// A caller in `cwd`, pinned to the run that this process's environment names.
    pub fn at(cwd: PathBuf) -> Self {
        let run = std::env::var(RUN_VARIABLE).ok().and_then(|id| id.parse().ok());
        Self { cwd, run, ..Self::default() }
    }
}
