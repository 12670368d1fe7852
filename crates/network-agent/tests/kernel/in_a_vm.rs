//! VLANs, bonds, SR-IOV and DPDK, which only the virtual machine's kernel and NICs have.

use portwarden_network::host_network_status;
use portwarden_network_agent::Machine;

use crate::{
    properties::{Feature, check, fresh_veths},
    sandbox::{node, reaches, sandboxed, shell, start_switch, with_real_nics},
};

/// As a process that uses DPDK does, until it is killed. It prints its id.
const OPEN_WITH_VFIO: &str = r#"/usr/bin/python3 - <<'END'
import fcntl, os, time
address = os.path.basename(os.readlink("/sys/class/net/eth0/device/virtfn1"))
container = os.open("/dev/vfio/vfio", os.O_RDWR)
group = os.open("/dev/vfio/" + os.path.basename(os.readlink(f"/sys/bus/pci/devices/{address}/iommu_group")), os.O_RDWR)
fcntl.ioctl(group, 0x3B68, container.to_bytes(4, "little"))
fcntl.ioctl(container, 0x3B66, 1)
fcntl.ioctl(group, 0x3B6A, bytearray(address.encode() + b"\0"))
if child := os.fork():
    print(child)
else:
    os.closerange(0, 3)
    time.sleep(600)
END"#;

fn functions(count: u8, more: &str) -> String {
    format!("sriovConfig: [{{pfName: eth0, numVfs: {count}, {more}}}]")
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn the_properties_hold_with_vlans() {
    sandboxed(|| {
        start_switch("ovs-vswitchd", "");
        check(60, &[Feature::Vlans, Feature::Switch], fresh_veths);
    });
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn a_vlan_carries_tagged_packets_and_goes_only_when_no_pod_uses_it() {
    sandboxed(|| {
        shell(
            "ip -n far link add link wire0 name tagged up type vlan id 100; ip -n far addr add 10.0.0.1/24 dev tagged",
        );
        let (found, mut node) = (node().state(), node());
        let vlan = |mtu| {
            format!(
                "interfaceConfig: [{{name: eth0, mtu: 4000, vlan: [{{id: 100}}]}}, {{name: eth0.100, mtu: {mtu}, ipv4: {{address: [10.0.0.5/24]}}}}]"
            )
        };
        node.refuses(&vlan(9000), "its parent eth0 is 4000");
        node.apply(&vlan(2000));
        assert!(reaches("10.0.0.1"));

        shell(
            "ip link add net1 link eth0.100 type macvlan; ip netns add pod; ip link set net1 netns pod",
        );
        node.refuses("", "pods use it");
        shell("ip -n pod link del net1");
        node.apply("");
        assert_eq!(node.state(), found);

        shell("ip link add link eth0 name theirs type vlan id 100");
        node.refuses(&vlan(2000), "exists already, as theirs");
        node.refuses(
            "interfaceConfig: [{name: eth0, vlan: [{id: 7, name: theirs}]}]",
            "is not VLAN 7 of eth0",
        );
    });
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn a_bonds_ports_and_vlans_follow_its_mtu_both_ways() {
    sandboxed(|| {
        shell(
            "ip link add bond1 type bond; for n in 0 1; do ip link set eth$n master bond1; done; ip link set bond1 up; ip link add link bond1 name theirs up type vlan id 7",
        );
        let (found, mut node) = (node().state(), node());
        node.refuses("interfaceConfig: [{name: eth0, mtu: 9000}]", "set that of bond1");
        node.apply(
            "interfaceConfig: [{name: eth0, mtu: 9000}, {name: bond1, mtu: 9000, vlan: [{id: 8}]}]",
        );
        assert_eq!(
            shell("cat /sys/class/net/{eth0,eth1,bond1.8,theirs}/mtu"),
            "9000\n9000\n9000\n1500\n"
        );
        node.apply("interfaceConfig: [{name: bond1, mtu: 1400}]");
        assert_eq!(shell("cat /sys/class/net/{eth1,theirs}/mtu"), "1400\n1400\n");
        node.apply("");
        assert_eq!(node.state(), found);
    });
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn functions_are_made_rebound_and_never_taken_from_a_pod() {
    with_real_nics(|| {
        let (found, mut node) = (node().state(), node());
        node.refuses(&functions(8, ""), "at most 7");
        node.refuses("interfaceConfig: [{name: eth0, mtu: 20000}]", "its driver takes at most");
        let mtus = || shell("cat /sys/class/net/eth0/device/virtfn*/net/*/mtu");
        node.apply(&functions(1, "mtu: 4000"));
        assert_eq!(mtus(), "4000\n");
        node.apply(&functions(1, ""));
        assert_eq!(mtus(), "1500\n");
        node.apply(&functions(1, "mtu: 4000"));
        node.apply(&functions(2, "mtu: 9000"));
        assert_eq!(mtus(), "9000\n9000\n");
        shell("ip link set eth0 vf 1 mac 02:00:00:00:00:01 vlan 5 trust on");
        let nic = &host_network_status(&node.machine.observe().unwrap())["interfaceStatus"][0];
        let (function, ids) =
            (&nic["sriovStatus"]["vfs"][1], [&nic["vendorId"], &nic["deviceId"], &nic["pfDriver"]]);
        assert!(
            ids == ["8086", "10c9", "igb"]
                && nic["mtu"] == 9000
                && nic["sriovStatus"]["totalVfs"] == 7,
            "{nic:#}"
        );
        assert!(
            function["vfDriver"] == "igbvf"
                && function["mac"] == "02:00:00:00:00:01"
                && function["vlan"] == 5
                && function["trust"] == true,
            "{nic:#}"
        );
        shell("ip link set eth0 vf 1 vlan 0 trust off");

        let link = shell("ls /sys/class/net/eth0/device/virtfn0/net");
        shell(&format!("ip netns add pod; ip link set {} netns pod", link.trim()));
        for spec in [&functions(3, ""), &functions(2, "vfDriver: vfio-pci"), ""] {
            node.refuses(spec, "pods use");
        }
        shell(&format!("ip -n pod link set {} netns 1", link.trim()));
        node.apply(&functions(3, "vfDriver: vfio-pci"));
        let user = shell(OPEN_WITH_VFIO);
        node.refuses(&functions(3, ""), "pods use");
        shell(&format!(
            "kill {}; until grep -qx 0 /sys/class/net/eth0/device/virtfn1/enable; do sleep 0.1; done",
            user.trim()
        ));

        assert!(node.fails(&functions(3, "vfDriver: i40evf")).contains("iavf is not loaded"));
        assert!(node.fails(&functions(3, "vfDriver: pcieport")).contains("does not take"));
        node.apply("");
        assert_eq!(node.state(), found);
    });
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn nics_are_chosen_by_address_or_by_model() {
    with_real_nics(|| {
        let (mut node, counts) =
            (node(), || shell("cat /sys/class/net/eth[012]/device/sriov_numvfs"));
        let address = node.state().links["eth1"].device.clone().unwrap();
        node.apply(&format!("sriovConfig: [{{pciAddr: '{address}', numVfs: 1}}]"));
        assert_eq!(counts(), "0\n1\n0\n");
        node.apply("sriovConfig: [{vendorId: '8086', deviceId: 10c9, numVfs: 1, vfDriver: igbvf}]");
        assert_eq!(counts(), "1\n1\n1\n");
        node.refuses("sriovConfig: [{vendorId: '8086', deviceId: 10c9, numVfs: 1}, {pfName: eth1, numVfs: 2}]", "cannot be both 1 and 2");
        node.apply("");
        assert_eq!(counts(), "0\n0\n0\n");
    });
}

#[test]
#[ignore = "needs a virtual machine: cargo xtask vm"]
fn dpdk_takes_nics_from_the_kernel_and_gives_them_back() {
    with_real_nics(|| {
        start_switch(
            "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk",
            "other_config:dpdk-init=true other_config:per-port-memory=true",
        );
        let (found, mut node) = (node().state(), node());
        let bridge = |members| {
            format!(
                "ovsConfig: [{{bridgeName: br0, nodeInterface: '{members}', dpdk: true, params: {{mtuRequest: 1600}}}}]"
            )
        };
        node.apply(&bridge("eth1"));
        assert_eq!(
            shell("ovs-vsctl get Interface dpdk-br0 type mtu; [ ! -e /sys/class/net/eth1 ]"),
            "dpdk\n1600\n"
        );
        node.apply(&bridge("eth1,eth2"));
        assert_eq!(shell("ovs-vsctl list-ifaces br0"), "br0-dpdk0\nbr0-dpdk1\n");
        node.apply("");
        assert_eq!(node.state(), found);
    });
}
