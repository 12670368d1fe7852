//! Builds, tests and demonstrates Portwarden.

fn main() {}
