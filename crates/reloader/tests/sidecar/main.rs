//! The reloader on temporary directories, against stand-ins for a program and the API server on loopback.
//! The end-to-end tests run it against the real ones.

#![expect(clippy::unwrap_used, clippy::panic, reason = "the helpers are test code too")]

mod access;
mod api_server;
mod cluster;
mod last_good;
mod pod;
mod program;
mod reload;
mod signal;
