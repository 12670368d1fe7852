//! A fact with its object.

use std::fmt;

use portwarden_model::ObjectRef;

/// A fact with the object that it is about. Displays as `Kind name`.
pub(crate) struct Named<'a, T> {
    pub object: &'a ObjectRef,
    pub namespace: &'a str,
    pub fact: &'a T,
}

impl<'a, T> Named<'a, T> {
    /// Another fact about the same object.
    pub(crate) fn with<U>(self, fact: &'a U) -> Named<'a, U> {
        Named { object: self.object, namespace: self.namespace, fact }
    }

    pub(crate) fn is(self, other: Self) -> bool {
        std::ptr::eq(self.fact, other.fact)
    }
}

impl<T> Clone for Named<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Named<'_, T> {}

impl<T> std::ops::Deref for Named<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.fact
    }
}

impl<T> fmt::Display for Named<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.object.kind, self.object.name)
    }
}
