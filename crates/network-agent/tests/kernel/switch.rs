//! Real Open vSwitch.

use portwarden_network::{Datapath, Item, Port, PortInterface, Step};
use portwarden_network_agent::Machine;

use crate::sandbox::{is_in_a_vm, node, node_with, reaches, sandboxed, shell, start_switch};
use crate::support::take;

const BRIDGE: &str = "ovsConfig: [{bridgeName: br0, nodeInterface: eth0}]";

#[test]
#[ignore = "needs root and Open vSwitch: cargo xtask test"]
fn a_bridge_takes_over_its_nics_addresses_and_gives_them_back() {
    sandboxed(|| {
        node().refuses(BRIDGE, "Open vSwitch does not answer");
        start_switch("ovs-vswitchd", "");
        // As NetworkManager sets a NIC up.
        shell(
            "ip link set eth0 up; ip addr add 10.0.0.5/24 dev eth0 noprefixroute; ip addr add fd00::5/64 dev eth0
            ip route add 10.0.0.0/24 dev eth0 proto kernel src 10.0.0.5 metric 100; ip route add default via 10.0.0.1 metric 100
            ip -n far addr add 10.0.0.1/24 dev wire0; ip -n far addr add 192.168.0.1/32 dev wire0",
        );
        let (routes, mut node) = (shell("ip route"), node());
        node.apply(BRIDGE);
        assert_eq!(shell("ip route"), routes.replace("eth0", "br0"));
        assert_eq!(
            shell("cat /sys/class/net/br0/address"),
            shell("cat /sys/class/net/eth0/address")
        );
        assert!(shell("ip addr show br0").contains("fd00::5/64") && reaches("192.168.0.1"));

        shell("ip link add veth0123abcd type veth; ovs-vsctl add-port br0 veth0123abcd");
        node.refuses("", "it has the port veth0123abcd");
        shell("ovs-vsctl del-port veth0123abcd");
        node.apply("");
        assert_eq!((shell("ip route"), shell("ovs-vsctl list-br")), (routes, String::new()));
        assert!(reaches("192.168.0.1"));
    });
}

#[test]
#[ignore = "needs root and Open vSwitch: cargo xtask test"]
fn a_bond_is_changed_in_place_and_a_bridge_that_was_found_stays() {
    sandboxed(|| {
        start_switch("ovs-vswitchd", "");
        shell(&format!(
            "ovs-vsctl add-br br0 -- set Bridge br0 datapath_type={}",
            if is_in_a_vm() { "system" } else { "netdev" }
        ));
        let bond = |params| {
            format!(
                "ovsConfig: [{{bridgeName: br0, nodeInterface: 'eth1,eth2', params: {params}}}]"
            )
        };
        let mut node = node();
        node.apply(&bond("{mtuRequest: 9000, bondMode: balance-tcp, lacp: active}"));
        assert!(shell("ovs-appctl bond/show bond-br0").contains("bond_mode: balance-tcp"));
        assert_eq!(shell("cat /sys/class/net/{br0,eth1,eth2}/mtu"), "9000\n".repeat(3));
        let steps = node.apply(&bond("{mtuRequest: 9000, bondMode: active-backup}"));
        assert_eq!(steps, ["change port bond-br0 of br0 with eth1 and eth2 mode active-backup"]);
        node.refuses(
            "ovsConfig: [{bridgeName: eth0, nodeInterface: eth1}]",
            "is not an OVS bridge",
        );
        node.refuses(
            "ovsConfig: [{bridgeName: br1, nodeInterface: eth0, dpdk: true}]",
            "without DPDK",
        );
        node.apply("");
        assert_eq!(
            shell("ovs-vsctl list-br; ovs-vsctl list-ports br0; cat /sys/class/net/eth1/mtu"),
            "br0\n1500\n"
        );
    });
}

#[test]
#[ignore = "needs root and Open vSwitch: cargo xtask test"]
fn what_the_database_takes_and_the_switch_cannot_do_is_an_error() {
    sandboxed(|| {
        start_switch("ovs-vswitchd", "");
        let mut node = node();
        node.apply(BRIDGE);
        let interfaces = [("gone0".to_owned(), PortInterface::default())].into();
        let port = Port { bridge: "br0".to_owned(), interfaces, ..Port::default() };
        let error = node
            .machine
            .take(&Step::Add(Item::Port { name: "gone0".to_owned(), port }))
            .unwrap_err();
        assert!(error.to_string().contains("No such device"), "{error}");

        // So the kernel's datapath is missing, whether or not this kernel has one.
        shell("ovs-vsctl del-br br0; ovs-appctl exit --cleanup; while [ -e $OVS_RUNDIR/ovs-vswitchd.pid ]; do sleep 0.1; done
            ovs-vswitchd --pidfile --detach --disable-system >/dev/null 2>&1");
        assert!(node_with(Datapath::System).fails(BRIDGE).contains("no datapath"));
    });
}

#[test]
#[ignore = "needs root and Open vSwitch: cargo xtask test"]
fn what_other_programs_keep_on_a_nic_stays_theirs() {
    sandboxed(|| {
        start_switch("ovs-vswitchd", "");
        let mut node = node();
        shell(
            "ip link set eth0 up; ip addr add 10.0.0.5/24 dev eth0; ip addr add 10.0.0.100/32 dev eth0",
        );
        node.refuses(BRIDGE, "10.0.0.100/32, which may be a virtual one");
        shell(
            "ip addr del 10.0.0.100/32 dev eth0; ip link add flannel.1 type vxlan id 1 dev eth0 dstport 8472",
        );
        node.refuses(BRIDGE, "the tunnel flannel.1 is bound to eth0");

        shell(
            "ip link del flannel.1; ip route add default via 10.0.0.1; ip route add 10.244.1.0/24 via 10.0.0.6",
        );
        node.apply(BRIDGE);
        shell(
            "ip route del default; ip route del 10.244.1.0/24; ip addr add fd00::5/64 dev br0 valid_lft 600 preferred_lft 600",
        );
        assert_eq!(node.apply(BRIDGE), ["add route 0.0.0.0/0 via 10.0.0.1 dev br0"]);
        let removal = node.plan("").unwrap();
        take(&mut node.machine, &removal.steps);
        assert_eq!(shell("ip route | grep via"), "default via 10.0.0.1 dev eth0 \n");
    });
}
