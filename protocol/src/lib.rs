//! The daemon's messages, the socket's place and a blocking client.
