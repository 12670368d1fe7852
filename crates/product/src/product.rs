//! The trait that every product implements.

use crate::{Documents, Expansion};

/// The behaviour of a product. No method does I/O.
pub trait Product: Send {
    /// Adds what its resources among the documents stand for, or why they are refused.
    fn expand(&self, documents: &Documents, expansion: &mut Expansion);
}
