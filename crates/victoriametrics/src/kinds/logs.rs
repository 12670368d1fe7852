//! The kinds for logs and for traces, whose programs share their storage engine and most of their flags.

mod agent;
mod cluster;
mod retention;
mod single;
mod syslog;

pub use self::{
    agent::Agent,
    cluster::{LogCluster, TraceCluster},
    single::{LogSingle, TraceSingle},
};
