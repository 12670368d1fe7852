//! What the real kernel does besides what it is asked.

use crate::sandbox::{node, reaches, sandboxed, shell};

#[test]
#[ignore = "needs root: cargo xtask test"]
fn removing_our_primary_address_spares_the_others_and_their_routes() {
    sandboxed(|| {
        let mut node = node();
        shell("echo 0 | tee /proc/sys/net/ipv4/conf/{all,eth0}/promote_secondaries");
        node.apply("interfaceConfig: [{name: eth0, ipv4: {address: [10.0.0.5/24]}}]");
        shell(
            "ip addr add 10.0.0.6/24 dev eth0 label eth0:vip; ip route add default via 10.0.0.1 mtu 1400 initcwnd 20; ip route add 10.9.0.0/16 via 10.0.0.1 table 1000",
        );
        let routes = shell("ip route show table all | grep via");
        node.apply("");
        assert_eq!(shell("ip route show table all | grep via"), routes);
        let addresses = shell("ip -4 addr show eth0");
        assert!(
            addresses.contains("10.0.0.6/24 scope global eth0:vip")
                && !addresses.contains("10.0.0.5"),
            "{addresses}"
        );
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn setting_a_link_down_again_keeps_the_ipv6_address_that_it_had() {
    sandboxed(|| {
        shell("ip addr add fd00::1/64 dev eth0");
        node().apply("interfaceConfig: [{name: eth0, ipv4: {address: [10.0.0.5/24]}}]");
        assert!(shell("ip -6 addr show eth0").contains("fd00::1/64"));
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn an_mtu_that_would_drop_ipv6_is_refused() {
    sandboxed(|| {
        shell("ip link set eth0 up; ip addr add fd00::1/64 dev eth0");
        node().refuses("interfaceConfig: [{name: eth0, mtu: 1200}]", "drops its IPv6 addresses");
        node().apply("interfaceConfig: [{name: eth1, mtu: 1200}]");
        shell("echo 1 >/proc/sys/net/ipv6/conf/eth2/disable_ipv6");
        node().refuses("interfaceConfig: [{name: eth2, mtu: 1200}]", "forgets its IPv6 settings");
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_child_gets_its_mtu_back_with_its_parent() {
    sandboxed(|| {
        shell("ip link add mv0 link eth0 type macvlan");
        let (found, mut node) = (node().state(), node());
        node.refuses("interfaceConfig: [{name: mv0, mtu: 9000}]", "its parent eth0 is 1500");
        let steps = node.apply("interfaceConfig: [{name: eth0, mtu: 1400}]");
        assert_eq!(
            steps,
            ["set the MTU of mv0 from 1500 to 1400", "set the MTU of eth0 from 1500 to 1400"]
        );
        node.apply("");
        assert_eq!(node.state(), found);
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn what_was_found_stays_and_what_was_replaced_comes_back() {
    sandboxed(|| {
        shell(
            "ip link set eth0 up mtu 9000; ip addr add 10.0.0.5/24 dev eth0; ip route add default via 10.0.0.1",
        );
        let (found, mut node) = (node().state(), node());
        node.refuses(
            "interfaceConfig: [{name: eth0, ipv4: {address: [10.0.0.1/24]}}]",
            "it is the gateway to 0.0.0.0/0",
        );
        let steps = node.apply("{interfaceConfig: [{name: eth0, mtu: 9000, ipv4: {address: [10.0.0.5/24]}}], routes: {ipv4: [{dst: default, gw: 10.0.0.2, dev: eth0}]}}",
        );
        assert_eq!(
            steps,
            [
                "remove route 0.0.0.0/0 via 10.0.0.1 dev eth0",
                "add route 0.0.0.0/0 via 10.0.0.2 dev eth0"
            ]
        );
        node.apply("");
        assert_eq!(node.state(), found);
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn what_could_not_be_put_back_is_never_removed() {
    sandboxed(|| {
        let mut node = node();
        node.apply("interfaceConfig: [{name: eth0, ipv4: {address: [10.0.0.5/24]}}]");
        shell("ip route add default nexthop via 10.0.0.1 nexthop via 10.0.0.2");
        node.refuses("", "could not be put back");
        shell(
            "ip route del default; ip addr add 10.0.0.77/24 dev eth0 valid_lft 600 preferred_lft 600",
        );
        node.refuses("", "it is leased");
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn an_ipv6_address_is_tested_for_a_duplicate_before_it_is_used() {
    sandboxed(|| {
        shell(
            "echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_dad; ip link set eth0 up; ip -n far addr add fd00::1/64 dev wire0 nodad",
        );
        let error =
            node().fails("interfaceConfig: [{name: eth0, ipv6: {address: ['fd00::1/64']}}]");
        assert_eq!(error, "another host on that network has it");
        node().apply(
            "{interfaceConfig: [{name: eth0, ipv6: {address: ['fd00::2/64']}}], routes: {ipv6: [{dst: default, gw: 'fd00::1', src: 'fd00::2', dev: eth0}]}}",
        );
        assert!(reaches("fd00::1"));
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_link_that_we_set_up_stays_up_under_a_pod_and_not_for_a_routers_address() {
    sandboxed(|| {
        let mut node = node();
        node.apply("interfaceConfig: [{name: eth0, ipv4: {address: [10.0.0.5/24]}}, {name: eth1, ipv4: {address: [10.1.0.5/24]}}]");
        shell(
            "ip link add net1 link eth0 type macvlan; ip link set net1 netns far; ip addr add fd00::5/64 dev eth1 valid_lft 600 preferred_lft 600",
        );
        let steps: Vec<_> = node.plan("").unwrap().steps.iter().map(ToString::to_string).collect();
        assert_eq!(
            steps,
            [
                "remove address 10.1.0.5/24 on eth1",
                "remove address 10.0.0.5/24 on eth0",
                "set eth1 down"
            ]
        );
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn an_overlay_keeps_the_mtu_that_it_needs() {
    sandboxed(|| {
        shell("ip link add flannel.1 type vxlan id 1 dev eth0 dstport 8472");
        node().refuses(
            "interfaceConfig: [{name: eth0, mtu: 1480}]",
            "the tunnel flannel.1 has an MTU of 1450",
        );
        let mut node = node();
        node.apply("interfaceConfig: [{name: eth0, mtu: 9000}]");
        node.apply("");
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_route_never_fights_one_that_a_router_advertises() {
    sandboxed(|| {
        shell(
            "ip link set eth0 up; ip -6 route add default via fe80::1 dev eth0 proto ra expires 1800",
        );
        let route = |more| format!("routes: {{ipv6: [{{dst: default, dev: eth0, {more}}}]}}");
        assert_eq!(node().apply(&route("gw: 'fe80::1'")), [""; 0]);
        node().refuses(&route("gw: 'fe80::2'"), "give the route another");
        node().apply(&route("gw: 'fe80::2', metric: 100"));
    });
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn an_ipv6_address_waits_for_a_slow_carrier() {
    sandboxed(|| {
        shell("echo 1 >/proc/sys/net/ipv6/conf/eth0/accept_dad; ip -n far link set wire0 down
            (until ip addr show eth0 | grep -q fd00::2; do sleep 0.05; done; ip -n far link set wire0 up) >/dev/null 2>&1 &");
        node().apply("{interfaceConfig: [{name: eth0, ipv6: {address: ['fd00::2/64']}}], routes: {ipv6: [{dst: 'fd01::/64', src: 'fd00::2', dev: eth0}]}}");
    });
}
