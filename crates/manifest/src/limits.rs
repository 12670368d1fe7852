//! What no input may exceed.

/// The largest input that is read.
pub const MAX_SOURCE_BYTES: usize = 512 << 20;

/// How deep mappings and sequences may nest, aliases included.
pub const MAX_DEPTH: usize = 200;

/// How much content the aliases of one document may repeat. A value counts as 16 bytes plus its text.
pub const MAX_ALIAS_BYTES: usize = 16 << 20;
