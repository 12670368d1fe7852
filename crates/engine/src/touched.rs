//! Whether an update of the cluster may lift a refusal.

use std::collections::BTreeSet;

use portwarden_check::Topic;
use portwarden_model::ObjectRef;

/// What an update of a [`Cluster`](crate::Cluster) changed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Touched(BTreeSet<Topic>);

/// What the blocking findings of a verdict depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies(pub(crate) BTreeSet<Topic>);

impl Touched {
    /// If not, judging the same change again would still block it.
    pub fn may_lift(&self, refusal: &Dependencies) -> bool {
        !self.0.is_disjoint(&refusal.0)
    }

    /// Whether no verdict can have changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds what another update changed.
    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// The objects that changed, and the port holders whose nodes did.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.0.iter().filter_map(|topic| match topic {
            Topic::Object(object) => Some(object),
            _ => None,
        })
    }
}

impl From<BTreeSet<Topic>> for Touched {
    fn from(topics: BTreeSet<Topic>) -> Self {
        Self(topics)
    }
}

impl From<Topic> for Touched {
    fn from(topic: Topic) -> Self {
        Self([topic].into())
    }
}

impl FromIterator<Self> for Touched {
    fn from_iter<I: IntoIterator<Item = Self>>(updates: I) -> Self {
        Self(updates.into_iter().flat_map(|touched| touched.0).collect())
    }
}
