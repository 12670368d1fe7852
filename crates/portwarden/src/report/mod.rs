//! Findings, as people and programs read them.

pub mod inert;
pub mod text;
