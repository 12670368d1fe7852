//! One YAML or JSON document.

use std::fmt;
use std::sync::Arc;

use crate::tree::{Place, Slot, Tree, Value};
use crate::{Node, ParseError, stream};

/// A tree of values. Cheap to clone.
#[derive(Clone)]
pub struct Document {
    pub(crate) tree: Arc<Tree>,
    pub(crate) root: Slot,
}

impl Document {
    /// Reads the first document of a config file that is embedded in a manifest, such as a ConfigMap's value.
    ///
    /// Its nodes have no [`Node::span`]. Their [`Node::range`] and [`Node::range_of`] are offsets into `text`,
    /// which the outer node's [`Node::span_of`] turns into a span.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let text = Arc::from(text);
        let first = stream::sections(None, &text).find_map(|section| section.documents().next());
        first.unwrap_or_else(|| {
            Ok(Self {
                tree: Arc::default(),
                root: Slot { value: Value::Null, place: Place::Nowhere },
            })
        })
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
