//! What is read, and what is refused by name.

use serde_json::json;

use crate::world::{World, template};

/// On a node that has none of its interfaces.
fn refusal(spec: &str) -> Option<String> {
    let mut world = World::new(1);
    world.apply("t", spec);
    Some(world.ready("t")).filter(|ready| {
        ready.starts_with("Invalid") || ready.contains("cannot be") || ready.contains("needs")
    })
}

#[test]
fn what_hostplumber_reads_is_accepted() {
    for spec in [
        "null",
        "{nodeSelector: null, interfaceConfig: null, ovsConfig: []}",
        "interfaceConfig: [{name: eth0, mtu: 0, ipv4: {}, ipv6: {address: []}, vlan: [{id: 7, name: null}]}]",
        "sriovConfig: [{pciAddr: '3B:00.0', numVfs: 0, pfDriver: i40e}, {vendorId: '0x8086', deviceId: 158B, vfDriver: i40evf}]",
        "ovsConfig: [{bridgeName: a, nodeInterface: 'eth0, eth1', dpdk: false, params: {lacp: '', bondMode: balance-tcp}}]",
        "routes: {ipv4: [{dst: 10.0.0.1, dev: a}], ipv6: [{dst: default, gw: 'fe80::1', dev: a}]}",
        "interfaceConfig: [{name: a, mtu: 9000}, {name: a, mtu: 9000}]",
    ] {
        assert_eq!(refusal(spec), None, "{spec}");
    }
}

#[test]
fn a_fault_is_named_with_its_field() {
    let table = "
        nodeSelecter: {a: b} => unknown field `nodeSelecter`
        nodeSelector: {sriov: true} => expected a string (t, spec.nodeSelector.sriov)
        nodeSelector: {sriov: null} => expected a string
        interfaceConfig: [{name: a, ipv4: {address: [10.0.0.255/24]}}] => the broadcast address
        interfaceConfig: [{name: a, bond: {}}] => unknown field `bond`
        interfaceConfig: [{mtu: 1500}] => missing field `name`
        interfaceConfig: [{name: a, mtu: 12}] => 12 is not an MTU from 576 to 65536 (t, spec.interfaceConfig[0].mtu)
        interfaceConfig: [{name: ../../etc}] => cannot be the name of an interface
        interfaceConfig: [{name: a234567890123456}] => is longer than
        interfaceConfig: [{name: a, vlan: [{id: 4095}]}] => 4095 is not a VLAN id
        interfaceConfig: [{name: enx0123456789ab, vlan: [{id: 7}]}] => give the VLAN a name
        interfaceConfig: [{name: a, vlan: [{id: 7}, {id: 7, name: b}]}] => cannot be both a.7 and b
        interfaceConfig: [{name: a, mtu: 1500, vlan: [{id: 7}]}, {name: a.7, mtu: 9000}] => its parent a is 1500
        interfaceConfig: [{name: a, ipv4: {address: [10.0.0.5]}}] => with a prefix
        interfaceConfig: [{name: a, ipv4: {address: ['fd00::1/64']}}] => is not an IPv4 address (t, spec.interfaceConfig[0].ipv4.address[0])
        interfaceConfig: [{name: a, ipv4: {address: [224.0.0.1/24]}}] => not a unicast address
        interfaceConfig: [{name: a, mtu: 1200, ipv6: {address: ['fd00::1/64']}}] => IPv6 needs an MTU of 1280
        routes: {ipv4: [{dst: 10.0.0.5/8, dev: a}]} => write 10.0.0.0/8
        routes: {ipv6: [{dst: default, gw: 10.0.0.1, dev: a}]} => is not an IPv6 address
        sriovConfig: [{vendorId: '8086', numVfs: 4}] => chooses no NIC
        sriovConfig: [{pfName: a, numVfs: -1}] => spec.sriovConfig[0].numVfs
        sriovConfig: [{pfName: a, vfDriver: ../a}] => cannot be the name of a driver
        ovsConfig: [{bridgeName: a, nodeInterface: 'b,c,d'}] => more than the two
        ovsConfig: [{bridgeName: a, nodeInterface: 'b,c', params: {lacp: fast}}] => is not one of active, passive, off
        ovsConfig: [{bridgeName: a, nodeInterface: c}, {bridgeName: b, nodeInterface: c}] => cannot be both";
    for (spec, words) in table.trim().lines().map(|line| line.trim().split_once(" => ").unwrap()) {
        let refusal = refusal(spec).unwrap_or_default();
        assert!(refusal.contains(words), "{spec}: {refusal}");
    }
    let vlans: Vec<_> = (1..1100).map(|id| json!({"id": id})).collect();
    assert!(
        refusal(&json!({"interfaceConfig": [{"name": "a", "vlan": vlans}]}).to_string())
            .unwrap()
            .contains("more than 1024")
    );
    assert!(
        template("t", "{}", &json!({"portwarden.dev/max-unavailable": "0"})).refusal().is_some()
    );
}
