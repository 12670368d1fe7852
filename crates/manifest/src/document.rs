//! One YAML or JSON document.

use std::fmt;
use std::sync::Arc;

use crate::Node;
use crate::tree::{Place, Slot, Tree, Value};

/// A tree of values. Cheap to clone.
#[derive(Clone)]
pub struct Document {
    pub(crate) tree: Arc<Tree>,
    pub(crate) root: Slot,
}

impl Document {
    pub(crate) fn empty() -> Self {
        Self { tree: Arc::default(), root: Slot { value: Value::Null, place: Place::Nowhere } }
    }

    /// The top value.
    pub fn root(&self) -> Node<'_> {
        Node::new(&self.tree, &self.root)
    }
}

// Without the values, which may be a Secret's.
impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Document").field("range", &self.root().range()).finish_non_exhaustive()
    }
}
