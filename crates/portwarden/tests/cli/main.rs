//! Tests of the real binary.

#![cfg(test)]

mod check;
mod fix;
mod formats;
mod gitops;
mod ignores;
mod ports;
mod reloader;
mod rendered;
mod secrets;
mod support;
