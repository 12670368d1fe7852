//! One copy of the facts that repeat in a cluster: the containers of a DaemonSet's pods, common sidecars, and the
//! addresses of popular Services.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use crate::facts::{Call, Container, Entry, Fact};

#[derive(Debug, Default)]
pub(crate) struct Interner {
    containers: Pool<Container>,
    calls: Pool<Call>,
}

impl Interner {
    /// A copy to keep. Unlike the original it has no spare capacity, which would be nearly half of it.
    pub(crate) fn copy(&mut self, entry: &Entry) -> Entry {
        let mut entry = entry.clone();
        let pods = match &mut entry.fact {
            Fact::Pods(pods) => Some(&mut **pods),
            Fact::Claim(claim) => claim.pods.as_mut(),
            _ => None,
        };
        if let Some(pods) = pods {
            self.containers.share(&mut pods.containers);
            self.calls.share(&mut pods.calls);
        }
        entry
    }
}

#[derive(Debug)]
struct Pool<T> {
    known: HashSet<Arc<T>>,
    /// Above this many values, those that are no longer used are dropped.
    limit: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self { known: HashSet::new(), limit: 0 }
    }
}

impl<T: Clone + Eq + Hash> Pool<T> {
    fn share(&mut self, values: &mut [Arc<T>]) {
        for value in values {
            let known = self.known.get(value).cloned();
            *value = known.unwrap_or_else(|| Arc::new(T::clone(value)));
            self.known.insert(Arc::clone(value));
        }
        if self.known.len() > self.limit {
            self.known.retain(|value| Arc::strong_count(value) > 1);
            self.limit = self.known.len() * 9 / 8;
        }
    }
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;

    use super::*;
    use crate::{extract, settings::Settings};

    fn pod(port: u16) -> Entry {
        let container =
            format!("{{name: a, image: a, args: ['--cart=cart:{port}', '--port={port}']}}");
        let yaml = format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{name: a}}\nspec: {{containers: [{container}]}}"
        );
        let objects = Source::decode(SourceId(0), "", yaml.as_bytes()).unwrap().read().objects;
        extract::entries(&[&objects[0]], &Settings::default()).remove(0)
    }

    #[test]
    fn equal_containers_are_kept_once_and_only_while_they_are_used() {
        let mut interner = Interner::default();
        let kept = interner.copy(&pod(80));
        for port in 100..200 {
            assert_eq!(interner.copy(&pod(port)), pod(port));
        }
        let sizes = [interner.containers.known.len(), interner.calls.known.len()];
        assert!(sizes.iter().all(|size| (1..=3).contains(size)), "{sizes:?}");
        let [first, second] = [kept, interner.copy(&pod(80))]
            .map(|entry| Arc::clone(&entry.pods().unwrap().containers[0]));
        assert!(Arc::ptr_eq(&first, &second));
    }
}
