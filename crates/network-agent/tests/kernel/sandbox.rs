//! A real kernel to change, and never this machine's own interfaces.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use portwarden_network::Datapath;
use portwarden_network_agent::Linux;

use crate::support::Node;

const MARK: &str = "PORTWARDEN_IN_SANDBOX";
const SWITCH: &str = "/run/openvswitch";

/// Runs the calling test again in namespaces of its own, where it has the veths `eth0` to `eth2`. All that it starts
/// there ends with it. In the virtual machine it has the real NICs, unless it asks for veths.
pub fn sandboxed(test: impl FnOnce()) {
    sandboxed_with(&["--net"], || {
        shell(
            "mount -t sysfs sys /sys; ip link set lo up; echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad",
        );
        make_nics();
        test();
    });
}

/// The same with the virtual machine's own network, which only the tests use.
pub fn with_real_nics(test: impl FnOnce()) {
    assert!(is_in_a_vm(), "run `cargo xtask vm`");
    sandboxed_with(&[], test);
}

pub fn is_in_a_vm() -> bool {
    env::var_os("TEST_VM").is_some()
}

fn sandboxed_with(more: &[&str], test: impl FnOnce()) {
    if env::var_os(MARK).is_some() {
        shell("mount -t tmpfs run /run");
        return test();
    }
    let mut again = Command::new("unshare");
    again.args(["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]).args(more);
    again.arg(env::current_exe().unwrap()).args([
        "--exact",
        "--ignored",
        std::thread::current().name().unwrap(),
    ]);
    let output = again.env(MARK, "1").output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
}

/// Each is joined to `wireN` in the namespace `far`.
pub fn make_nics() {
    shell(
        "[ -e /run/netns/far ] || ip netns add far
        for n in 0 1 2; do echo \"link add eth$n type veth peer name wire$n mtu 9500 netns far\"; done | ip -batch -
        for n in 0 1 2; do echo \"link set wire$n up\"; done | ip -n far -batch -",
    );
}

#[track_caller]
pub fn shell(script: &str) -> String {
    assert!(env::var_os(MARK).is_some(), "this would change the machine's own network");
    let tools = PathBuf::from(env::var("TEST_CLUSTER_TOOLS").unwrap_or("/opt/k8s".to_owned()))
        .join("openvswitch");
    let path =
        format!("{0}/bin:{0}/sbin:{0}/lib/openvswitch-switch:/usr/sbin:/usr/bin", tools.display());
    let mut shell = Command::new("bash");
    shell.args(["-ec", script]).env("PATH", path).env("OVS_TOOLS", tools).env("OVS_RUNDIR", SWITCH);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The virtual machine's kernel has Open vSwitch.
pub fn node() -> Node<Linux> {
    node_with(if is_in_a_vm() { Datapath::System } else { Datapath::Netdev })
}

pub fn node_with(datapath: Datapath) -> Node<Linux> {
    assert!(env::var_os(MARK).is_some(), "this would change the machine's own network");
    Node::new(Linux::new(Path::new("/sys"), Path::new(SWITCH), datapath))
}

/// `settings` are for `ovs-vsctl set Open_vSwitch .`.
pub fn start_switch(program: &str, settings: &str) {
    shell(&format!(
        "mkdir -p {SWITCH}; cd {SWITCH}
        ovsdb-tool create ./db $OVS_TOOLS/share/openvswitch/vswitch.ovsschema
        ovsdb-server {SWITCH}/db --remote=punix:{SWITCH}/db.sock --pidfile --detach >server.log 2>&1
        ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:n-handler-threads=1 other_config:n-revalidator-threads=1 {settings}
        {program} --pidfile --detach --log-file={SWITCH}/switch.log >/dev/null 2>&1"
    ));
}

/// Whether a connection from here to an address that `far` or another namespace has is answered.
pub fn reaches(address: &str) -> bool {
    shell(&format!("busybox ping -c1 -w5 {address} >/dev/null && echo yes || busybox ping -c1 -w5 {address} >/dev/null && echo yes || true")).contains("yes")
}
