//! The daemon's messages, the socket's place and a small blocking client.
//!
//! A connection carries one request and its reply, each a line of JSON. After a subscription the
//! daemon keeps sending replies.

#![forbid(unsafe_code)]

mod client;
mod folders;
mod launch;
mod messages;
pub mod proof;
mod view;

pub use client::{Client, ClientError, Knock, Subscription};
pub use folders::{Folders, FoldersError};
pub use launch::{READY, sibling_binary};
pub use messages::*;
pub use view::*;
