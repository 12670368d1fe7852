//! For any node and any series of templates: each step works, any part of a plan can be undone exactly, a second plan
//! is empty, and deleting the templates leaves the node as it was found.

use std::cell::Cell;

use portwarden_network::{Address, Host, Item, MAIN_TABLE, Route, Step, plan};
use portwarden_network_agent::Machine;
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, TestRunner},
};
use serde_json::{Value, json};

use crate::{
    model::Model,
    sandbox::{make_nics, node, sandboxed, shell, start_switch},
    support::{assert_same, revision, state, take, undo},
};

/// What a kernel can do, besides MTUs, addresses and routes.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    Vlans,
    Switch,
    Functions,
}

const NICS: [&str; 3] = ["eth0", "eth1", "eth2"];
const MTUS: [u32; 5] = [1200, 1400, 1500, 4000, 9000];

/// Few enough that they often meet. Each link has its own, so that few templates are refused.
fn address(link: usize, host: usize, form: usize) -> String {
    [
        format!("10.{link}.0.{host}/24"),
        format!("10.{link}.0.{host}/16"),
        format!("10.{link}.1.{host}/24"),
        format!("fd0{link}::{host}/64"),
    ][form]
        .clone()
}

/// Its destination, gateway and source.
fn route(link: usize) -> impl Strategy<Value = (String, Option<String>, Option<String>)> {
    (0..4_usize, any::<bool>(), option::weighted(0.15, 1..4_usize)).prop_map(
        move |(place, has_gateway, source)| {
            let destination =
                ["0.0.0.0/0", "192.168.0.0/16", "172.16.0.0/24", "fd99::/64"][place].to_owned();
            let ip = |host| {
                address(link, host, if place == 3 { 3 } else { 0 })
                    .split('/')
                    .next()
                    .unwrap()
                    .to_owned()
            };
            (destination, has_gateway.then(|| ip(254)), source.map(ip))
        },
    )
}

/// What others have done to a node. A step that the kernel refuses is left out.
fn foreign_step() -> impl Strategy<Value = Step> {
    (0..3_usize).prop_flat_map(|index| {
        let link = NICS[index];
        prop_oneof![
            1 => select(&MTUS[..]).prop_map(move |to| Step::SetMtu { link: link.to_owned(), from: 0, to }),
            4 => (1..4_usize, 0..4_usize).prop_map(move |(host, form)| Step::Add(Item::Address(Address::new(link, address(index, host, form).parse().unwrap())))),
            3 => route(index).prop_map(move |(destination, gateway, source)| {
                let is_ipv6 = destination.contains(':');
                Step::Add(Item::Route(Route {
                    destination: destination.parse().unwrap(),
                    table: MAIN_TABLE,
                    metric: u32::try_from(index).unwrap() + if is_ipv6 { 1024 } else { 0 },
                    link: link.to_owned(),
                    scope: if is_ipv6 || gateway.is_some() { 0 } else { 253 },
                    gateway: gateway.map(|ip| ip.parse().unwrap()),
                    source: source.map(|ip| ip.parse().unwrap()),
                    protocol: 3,
                    ..Route::default()
                }))
            }),
        ]
    })
}

fn interface(index: usize, name: &'static str, has_vlans: bool) -> impl Strategy<Value = Value> {
    let addresses = vec((1..6_usize, 0..4_usize), 0..3);
    (option::weighted(0.4, select(&MTUS[..])), addresses, option::of(5..7_u16)).prop_map(move |(mtu, addresses, vlan)| {
        let all = addresses.iter().map(|(host, form)| address(index, *host, *form));
        let (ipv6, ipv4): (Vec<_>, Vec<_>) = all.partition(|text| text.contains(':'));
        let vlans = Vec::from_iter(vlan.filter(|_| has_vlans).map(|id| json!({"id": id, "name": "tagged"})));
        json!({"name": name, "mtu": mtu.unwrap_or(0), "ipv4": {"address": ipv4}, "ipv6": {"address": ipv6}, "vlan": vlans})
    })
}

fn spec(features: &'static [Feature]) -> impl Strategy<Value = Value> {
    let has = |feature| features.contains(&feature);
    let interfaces = [
        (0, "eth0", has(Feature::Vlans)),
        (1, "eth1", false),
        (2, "eth2", false),
        (3, "tagged", false),
    ]
    .map(|(index, name, has_vlans)| option::of(interface(index, name, has_vlans)));
    let routes = option::of((0..3_usize).prop_flat_map(|index| (Just(index), route(index))));
    let uplink = (
        select(&["eth0", "eth2", "eth0,eth2"][..]),
        select(&[0, 0, 1400, 9000][..]),
        select(&["", "balance-slb"][..]),
    );
    let functions = (0..4_usize, select(&[None, Some("vfio-pci"), Some("igbvf")][..]));
    (interfaces, routes, option::of(uplink), option::of(functions)).prop_map(move |(mut interfaces, route, uplink, functions)| {
        if interfaces[0].as_ref().is_none_or(|first| first["vlan"] == json!([])) {
            interfaces[3] = None;
        }
        let mut spec = json!({"interfaceConfig": interfaces.into_iter().flatten().collect::<Vec<_>>()});
        if let Some((index, (dst, gw, src))) = route {
            let family = if dst.contains(':') { "ipv6" } else { "ipv4" };
            spec["routes"][family] = json!([{"dst": dst, "gw": gw, "src": src, "dev": NICS[index]}]);
        }
        if let Some((members, mtu, mode)) = uplink.filter(|_| has(Feature::Switch)) {
            spec["ovsConfig"] = json!([{"bridgeName": "br0", "nodeInterface": members, "params": {"mtuRequest": mtu, "bondMode": mode}}]);
        }
        if let Some((count, driver)) = functions.filter(|_| has(Feature::Functions)) {
            spec["sriovConfig"] = json!([{"pfName": "eth2", "numVfs": count, "vfDriver": driver}]);
        }
        spec
    })
}

/// An address that the template names is on that link, or on its bridge.
fn assert_holds(host: &Host, spec: &Value) {
    for interface in spec["interfaceConfig"].as_array().unwrap() {
        let name = interface["name"].as_str().unwrap();
        assert!(
            interface["mtu"] == 0 || interface["mtu"] == host.links[name].mtu,
            "{name}: {host:#?}"
        );
        for cidr in ["ipv4", "ipv6"]
            .iter()
            .flat_map(|family| interface[family]["address"].as_array().unwrap())
        {
            let mut addresses = host.addresses_of(name).chain(host.addresses_of("br0"));
            assert!(
                addresses.any(|own| own.cidr.to_string() == *cidr) && host.links[name].is_up,
                "{cidr}: {host:#?}"
            );
        }
    }
}

/// `EFFORT=100` runs a hundred times as many cases.
fn effort() -> u32 {
    std::env::var("EFFORT").map_or(1, |text| text.parse().unwrap())
}

/// `fresh` returns a node with `eth0` to `eth2`, all down.
pub fn check<M: Machine>(cases: u32, features: &'static [Feature], fresh: impl Fn() -> M) {
    let (with_steps, edits) = (Cell::new(0), vec((spec(features), any::<Index>()), 1..4));
    let mut runner = TestRunner::new(Config {
        cases: cases * effort(),
        failure_persistence: None,
        max_shrink_time: 15_000,
        ..Config::default()
    });
    let result = runner.run(&(1..4_usize, vec(foreign_step(), 0..14), edits), |(up, found, edits)| {
        let machine = &mut fresh();
        for link in &NICS[..up] {
            take(machine, &[Step::SetUp { link: (*link).to_owned(), to: true }]);
        }
        // A link that somebody has given an address is left up, so those that are down have none.
        let is_on_a_down_link = |step: &&Step| matches!(step, Step::Add(Item::Address(own)) if !NICS[..up].contains(&&*own.link));
        for step in found.iter().filter(|step| !is_on_a_down_link(step)) {
            _ = machine.take(step);
        }
        let (mut original, mut done) = (state(machine), Vec::new());

        for (spec, crash) in &edits {
            let (before, templates) = (state(machine), [revision(spec)]);
            let Ok(first) = plan(&machine.observe().unwrap(), &done, &templates, &[]).and_then(|plan| plan.whole(&templates, &[])) else { continue };
            with_steps.set(with_steps.get() + u32::from(!first.steps.is_empty()));
            // The agent may die after it has noted a step, and before it has taken it.
            let taken = crash.index(first.steps.len() + 1);
            take(machine, &first.steps[..taken]);
            take(machine, &undo(&first.steps[..first.steps.len().min(taken + 1)]));
            assert_same(&state(machine), &before, &first.steps[..taken]);

            take(machine, first.steps.iter().flat_map(|step| [step, step]));
            assert_holds(&state(machine), spec);
            take(machine, &undo(&first.steps));
            assert_same(&state(machine), &before, &first.steps);

            take(machine, &first.steps);
            let second = plan(&machine.observe().unwrap(), &first.done, &templates, &[]).unwrap();
            prop_assert_eq!(second.steps, []);
            done = second.done;
        }
        let removal = plan(&machine.observe().unwrap(), &done, &[], &[]).unwrap();
        take(machine, &removal.steps);
        let mut last = state(machine);
        // An address that is put back may come after one that was added since.
        last.addresses.sort();
        original.addresses.sort();
        assert_same(&last, &original, &removal.steps);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("{error}"));
    assert!(with_steps.get() >= cases / 4, "too many templates are refused");
}

/// Those of the last case go, with all that was made on them.
pub fn fresh_veths() -> portwarden_network_agent::Linux {
    shell(
        "[ ! -e /run/openvswitch ] || ovs-vsctl --if-exists del-br br0; for n in 0 1 2; do echo link del eth$n; done | ip -batch -",
    );
    make_nics();
    shell("ip link add mv0 link eth1 type macvlan");
    node().machine
}

#[test]
fn they_hold_on_the_model() {
    check(3000, &[Feature::Vlans, Feature::Switch, Feature::Functions], Model::new);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn they_hold_on_this_kernel() {
    sandboxed(|| check(if crate::sandbox::is_in_a_vm() { 10 } else { 100 }, &[], fresh_veths));
}

#[test]
#[ignore = "needs root and Open vSwitch: cargo xtask test"]
fn they_hold_with_open_vswitch() {
    sandboxed(|| {
        start_switch("ovs-vswitchd", "");
        check(25, &[Feature::Switch], fresh_veths);
    });
}
