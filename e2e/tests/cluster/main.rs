//! The end-to-end tests. They are one binary, so that they link once and can take turns on one cluster.

#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod addresses;
mod adoption;
mod agent;
mod conflicts;
mod drift;
mod external;
mod fixtures;
mod inputs;
mod installation;
mod live;
mod manual;
mod modes;
mod node_network;
mod ownership;
mod predictions;
mod redpanda;
mod refusals;
mod reloader;
mod rollout;
mod services;
mod stateful_sets;
mod test_cluster;
mod two_agents;
mod validity;
mod victoriametrics;
mod webhook;
