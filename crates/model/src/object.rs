use std::{fmt, ops::Deref, sync::Arc};

/// Names a Kubernetes object. Displays as `Kind/namespace/name`, or `Kind/name`.
///
/// Clones share their text, as an index of a cluster holds each name many times.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef(Arc<ObjectName>);

/// The parts of an [`ObjectRef`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// The object's `kind`.
    pub kind: String,
    /// Absent for a cluster-scoped object, and for a manifest that leaves it to `kubectl`.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl ObjectRef {
    /// A reference from its parts.
    pub fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self(Arc::new(ObjectName {
            kind: kind.to_owned(),
            namespace: namespace.map(str::to_owned),
            name: name.to_owned(),
        }))
    }

    /// Another object in the same namespace.
    #[must_use]
    pub fn sibling(&self, kind: &str, name: &str) -> Self {
        Self::new(kind, self.namespace.as_deref(), name)
    }

    /// The object of another kind with the same namespace and name.
    #[must_use]
    pub fn with_kind(&self, kind: &str) -> Self {
        self.sibling(kind, &self.name)
    }
}

impl Deref for ObjectRef {
    type Target = ObjectName;

    fn deref(&self) -> &ObjectName {
        &self.0
    }
}

impl fmt::Debug for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}
