//! Tests of the real binary.

#![cfg(test)]

mod agent;
mod check;
mod connection;
mod coverage;
mod fetch;
mod fingerprints;
mod fix;
mod fix_reach;
mod formats;
mod gitops;
mod ignores;
mod install;
mod integrations;
mod manual;
mod map;
mod network;
mod newcomers;
mod plugins;
mod ports;
mod redpanda;
mod reloader;
mod render;
mod rendered;
mod schemas;
mod secrets;
mod since;
mod support;
mod unchecked;
mod vary;
