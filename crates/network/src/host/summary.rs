//! What is reported of a node. It must stay small, and the same while pods come and go.

use std::collections::BTreeSet;

use super::{Host, Link, MAIN_TABLE};
use crate::{Item, Step};

/// Some CNIs add a route for each other node.
const MAX_ROUTES: usize = 256;
/// In IPVS mode, kube-proxy puts every Service's address there.
const SERVICE_LINK: &str = "kube-ipvs0";

impl Host {
    /// Leaves out the links of pods and Services, and all but the widest routes. What we have `done` stays.
    #[must_use]
    pub fn summary(mut self, done: &[Step]) -> Self {
        let of_pods = self.links.extract_if(.., |name, link| is_a_pods(name, link));
        let of_pods: BTreeSet<_> = of_pods.map(|(name, _)| name).collect();
        self.links.remove(SERVICE_LINK);
        let links = &mut self.links;
        self.addresses.retain(|address| links.contains_key(&address.link));
        if let Some(switch) = &mut self.switch {
            let ports = switch.ports.extract_if(.., |name, _| of_pods.contains(name));
            for (_, port) in ports {
                links.entry(port.bridge).and_modify(|bridge| bridge.is_used_by_pods = true);
            }
        }

        let ours: BTreeSet<_> = (done.iter())
            .filter_map(
                |step| if let Step::Add(Item::Route(route)) = step { Some(route) } else { None },
            )
            .collect();
        let mut routes: Vec<_> = self.routes.into_iter().collect();
        routes.retain(|route| links.contains_key(&route.link));
        routes.sort_by_key(|route| {
            (!ours.contains(route), route.table != MAIN_TABLE, route.destination.prefix_len())
        });
        self.routes = routes.into_iter().take(ours.len() + MAX_ROUTES).collect();
        self
    }
}

/// Every CNI ends the name of a pod's link with a hash: `veth1a2b3c4d`, `cali…`, `lxc…`, `web-1a2b3c`, `…_h`.
fn is_a_pods(name: &str, link: &Link) -> bool {
    let digits = name.trim_end_matches("_h").chars().rev().take_while(char::is_ascii_hexdigit);
    matches!(&*link.kind, "veth" | "netkit" | "tun") && digits.count() >= 6
}
