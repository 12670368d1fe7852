//! The addresses of all pods: what to annotate them with, and what to report.

use std::collections::BTreeMap;

use super::{
    Exposure, Replica, Route, Site, advertised_annotations,
    lookup::{Lookup, Unresolved},
};
use crate::{AddressStatus, MAX_EXPOSED_REPLICAS, ReplicaAddress};

const BOOTSTRAP_ADDRESSES: usize = 3;

/// What follows from an [`Exposure`] in a [`Site`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Addresses {
    /// For `status.addresses`.
    pub status: Vec<AddressStatus>,
    /// The annotations that pods are waiting for, by pod. An existing one is never changed, as the pod runs with it.
    pub pending_annotations: BTreeMap<String, BTreeMap<String, String>>,
    /// The least `status.addressRevision` that replaces every pod whose address has changed.
    pub revision: i64,
    /// Why some address is not known.
    pub missing: Option<String>,
    /// A pod that advertises an address which is no longer its own.
    pub outdated: Option<String>,
}

impl Exposure {
    /// Finds every address that can be known.
    pub fn addresses(&self, site: &Site) -> Addresses {
        let revision = site.pods.values().filter_map(|pod| pod.revision).max().unwrap_or_default();
        let mut addresses = Addresses { revision, ..Addresses::default() };
        for route in &self.routes {
            let status = addresses.add(route, &self.lookups(site, route), site);
            addresses.status.push(status);
        }
        addresses
    }

    /// One for each pod that is meant to stay, by ordinal.
    fn lookups<'a>(&self, site: &'a Site, route: &'a Route) -> Vec<Lookup<'a>> {
        let lookup = |(name, pod): (&'a String, &'a Replica)| {
            let ordinal = self.replicas.and_then(|_| name.rsplit_once('-')?.1.parse().ok());
            let stays = ordinal.zip(self.replicas).is_none_or(|(own, replicas)| own < replicas);
            let node = pod.node.as_deref();
            stays.then_some(Lookup { site, route, pod: Some(name), ordinal, node })
        };
        let mut lookups: Vec<_> = site.pods.iter().filter_map(lookup).collect();
        lookups.sort_by_key(|lookup| lookup.ordinal);
        lookups
    }
}

impl Addresses {
    fn add(&mut self, route: &Route, pods: &[Lookup], site: &Site) -> AddressStatus {
        let mut replicas = Vec::new();
        for (lookup, endpoint) in pods.iter().filter_map(|pod| Some((pod, route.replica.as_ref()?)))
        {
            let found = self.known(route, lookup.address(endpoint));
            let Some((pod, (host, port))) = lookup.pod.zip(found) else { continue };
            replicas
                .push(ReplicaAddress { pod: pod.to_owned(), address: format!("{host}:{port}") });
            if let Some(replica) = site.pods.get(pod).filter(|_| route.advertised) {
                self.compare(route, pod, replica, &[host, port.to_string()]);
            }
        }
        replicas.truncate(MAX_EXPOSED_REPLICAS);

        let candidates: Vec<_> = match &route.bootstrap {
            None => replicas.iter().map(|replica| replica.address.clone()).collect(),
            Some(endpoint) => {
                let anyone = Lookup { site, route, pod: None, ordinal: None, node: None };
                let lookups = [&anyone].into_iter().chain(pods);
                let found =
                    lookups.filter_map(|lookup| self.known(route, lookup.address(endpoint)));
                found.map(|(host, port)| format!("{host}:{port}")).collect()
            }
        };
        let mut bootstrap = Vec::new();
        for candidate in candidates {
            if bootstrap.len() < BOOTSTRAP_ADDRESSES && !bootstrap.contains(&candidate) {
                bootstrap.push(candidate);
            }
        }
        AddressStatus { listener: route.listener.clone(), bootstrap, replicas }
    }

    fn known<T>(&mut self, route: &Route, found: Result<T, Unresolved>) -> Option<T> {
        if let Err(Unresolved::Other(why)) = &found {
            self.missing.get_or_insert_with(|| format!("listener {}: {why}", route.listener));
        }
        found.ok()
    }

    fn compare(&mut self, route: &Route, name: &str, pod: &Replica, address: &[String; 2]) {
        let Some(revision) = pod.revision else { return };
        for (key, value) in advertised_annotations(&route.listener).into_iter().zip(address) {
            match pod.advertised.get(&key) {
                None => {
                    let pending = self.pending_annotations.entry(name.into()).or_default();
                    pending.insert(key, value.clone());
                }
                Some(current) if current == value => {}
                Some(_) => {
                    self.revision = self.revision.max(revision.saturating_add(1));
                    self.outdated.get_or_insert_with(|| {
                        let (listener, address) = (&route.listener, address.join(":"));
                        format!("pod {name} must be replaced to advertise {listener} at {address}")
                    });
                }
            }
        }
    }
}
