//! A node's network in the words of hostplumber's HostNetwork.

use portwarden_workload::drop_nulls;
use serde_json::{Value, json};

use crate::{Device, Function, Host, Link, MAIN_TABLE};

/// The `status` of a node's HostNetwork.
pub fn host_network_status(host: &Host) -> Value {
    // On a node that is itself a container, a veth is the NIC.
    let nics = host
        .links
        .iter()
        .filter(|(name, link)| matches!(&*link.kind, "" | "veth") && *name != "lo");
    let functions: Vec<_> = host.devices.values().flat_map(|device| &device.functions).collect();
    let nics = nics
        .filter(|(_, link)| functions.iter().all(|own| Some(&own.address) != link.device.as_ref()));
    let bridges = host.ports().map(|(_, port)| {
        let names: Vec<_> = port.interfaces.keys().map(String::as_str).collect();
        json!({"bridgeName": port.bridge, "nodeInterface": names.join(",")})
    });
    let mut status = json!({
        "interfaceStatus": list(nics.map(|(name, link)| interface(host, name, link))),
        "routes": {"ipv4": routes(host, false), "ipv6": routes(host, true)},
        "ovsStatus": list(bridges),
    });
    drop_nulls(&mut status);
    status
}

/// As Go does, it leaves out an empty list.
fn list(items: impl Iterator<Item = Value>) -> Option<Vec<Value>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

fn interface(host: &Host, name: &str, link: &Link) -> Value {
    let device = link.device.as_ref().and_then(|address| host.devices.get(address));
    let addresses = |is_ipv6| {
        let own = host.addresses_of(name).filter(|address| address.is_ipv6() == is_ipv6);
        list(own.map(|address| json!(address.cidr))).map(|all| json!({"address": all}))
    };
    let sriov = device.filter(|device| device.max_functions > 0).map(sriov);
    json!({
        "pfName": name,
        "mac": link.mac,
        "mtu": link.mtu,
        "pciAddr": link.device,
        "vendorId": device.map(|device| &device.vendor),
        "deviceId": device.map(|device| &device.id),
        "pfDriver": device.map(|device| &device.driver),
        "ipv4": addresses(false),
        "ipv6": addresses(true),
        "sriovEnabled": sriov.is_some(),
        "sriovStatus": sriov,
    })
}

fn sriov(device: &Device) -> Value {
    let function = |(id, own): (usize, &Function)| {
        json!({
            "id": id,
            "pciAddr": own.address,
            "vfDriver": own.driver.as_deref().unwrap_or_default(),
            "mac": own.mac,
            "vlan": own.vlan,
            "qos": own.qos,
            "spoofchk": own.checks_spoofing,
            "trust": own.is_trusted,
        })
    };
    let functions = list(device.functions.iter().enumerate().map(function));
    json!({"totalVfs": device.max_functions, "numVfs": device.functions.len(), "vfs": functions})
}

fn routes(host: &Host, is_ipv6: bool) -> Option<Vec<Value>> {
    let listed =
        host.routes.iter().filter(|route| route.table == MAIN_TABLE && route.is_ipv6() == is_ipv6);
    let listed = listed.map(|route| json!({"dst": route.destination, "gw": route.gateway, "dev": route.link, "src": route.source}));
    let addresses = host
        .addresses
        .iter()
        .filter(|own| own.is_ipv6() == is_ipv6 && !own.has_no_route && own.link != "lo");
    let subnets = addresses.map(|own| json!({"dst": own.subnet(), "dev": own.link, "src": (!is_ipv6).then(|| own.cidr.addr())}));
    list(listed.chain(subnets))
}
