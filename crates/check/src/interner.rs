//! One copy of the facts that repeat in a cluster: the containers of a DaemonSet's pods, common sidecars, and the
//! addresses of popular Services.

use std::{collections::HashSet, hash::Hash, sync::Arc};

use crate::facts::{Call, Container, Entry, Fact};

#[derive(Debug, Default)]
pub(crate) struct Interner {
    containers: HashSet<Arc<Container>>,
    calls: HashSet<Arc<Call>>,
    /// Above this many containers, what is no longer used is dropped.
    limit: usize,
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
        for container in pods.into_iter().flat_map(|pods| &mut pods.containers) {
            let mut copy = Container::clone(container);
            for call in &mut copy.calls {
                *call = intern(&mut self.calls, Call::clone(call));
            }
            *container = intern(&mut self.containers, copy);
        }
        if self.containers.len() > self.limit {
            self.containers.retain(|container| Arc::strong_count(container) > 1);
            self.calls.retain(|call| Arc::strong_count(call) > 1);
            self.limit = self.containers.len() * 9 / 8;
        }
        entry
    }
}

fn intern<T: Eq + Hash>(known: &mut HashSet<Arc<T>>, value: T) -> Arc<T> {
    known.get(&value).cloned().unwrap_or_else(|| {
        let value = Arc::new(value);
        known.insert(Arc::clone(&value));
        value
    })
}

#[cfg(test)]
mod tests {
    use portwarden_manifest::Source;
    use portwarden_model::SourceId;

    use super::*;
    use crate::{extract, settings::Settings};

    fn pod(port: u16) -> Entry {
        let container = format!("{{name: a, image: a, args: ['--cart=cart:{port}']}}");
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
        assert!(interner.containers.len() <= 3 && (1..=3).contains(&interner.calls.len()));
        let [first, second] = [kept, interner.copy(&pod(80))]
            .map(|entry| Arc::clone(&entry.pods().unwrap().containers[0]));
        assert!(Arc::ptr_eq(&first, &second));
    }
}
