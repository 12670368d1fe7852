//! Suggests a port that nobody holds.

use std::collections::HashSet;

use anyhow::Context;
use portwarden_check::Settings;
use portwarden_model::Port;

use super::listing::Listing;

/// Above the defaults of most programs, and below the ports that Linux gives to outgoing connections.
const FIRST_HOST_PORT: u16 = 20000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    Host,
    Node,
}

/// The lowest that is free in every cluster, for every protocol.
pub fn suggest(
    kind: Kind,
    from: Option<Port>,
    listings: &[Listing<'_>],
    settings: &Settings,
) -> anyhow::Result<u16> {
    let rows = listings.iter().flat_map(|listing| &listing.rows);
    let mut held: HashSet<_> = settings.reserved().iter().map(|reserved| reserved.port).collect();
    held.extend(rows.filter(|row| row.scope.is_of_nodes()).map(|row| row.port));
    let (default_start, is_node_port) = match kind {
        Kind::Host => (FIRST_HOST_PORT, false),
        Kind::Node => (1, true),
    };
    let start = from.map_or(default_start, Port::get);
    let fits = |port: u16| settings.node_port_range.contains(port.into()) == is_node_port;
    (start..=u16::MAX)
        .find(|&port| fits(port) && !held.contains(&port))
        .context("no such port is free")
}
