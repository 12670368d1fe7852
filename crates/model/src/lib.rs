//! Addresses, sockets, node sets and findings.
