//! The interfaces of the agent's network namespace, which is the host's.

use std::{collections::BTreeMap, fs, io};

use crate::Interface;

/// In IPVS mode kube-proxy puts every Service's address there, so each new Service would make every agent write.
const SERVICE_INTERFACE: &str = "kube-ipvs0";

/// By name.
pub(super) fn read() -> io::Result<Vec<Interface>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for entry in if_addrs::get_if_addrs()? {
        // An address may have a label such as `eth0:1`.
        let name = entry.name.split(':').next().unwrap_or_default();
        by_name.entry(name.to_owned()).or_default().push(entry.ip());
    }
    by_name.remove(SERVICE_INTERFACE);
    let interfaces = by_name.into_iter().map(|(name, mut addresses)| {
        addresses.sort_unstable();
        let mtu = fs::read_to_string(format!("/sys/class/net/{name}/mtu"));
        Interface { mtu: mtu.ok().and_then(|mtu| mtu.trim().parse().ok()), name, addresses }
    });
    Ok(interfaces.collect())
}
