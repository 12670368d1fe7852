//! Bridges and ports of Open vSwitch.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use portwarden_network::{Bridge, Datapath, Port, PortInterface, Switch};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ovsdb::{Database, elements, insert, mutate, select, set, update};

pub(super) fn read(database: &Database, datapath: Datapath) -> Result<Switch> {
    let tables = database.transact(vec![
        select("Open_vSwitch", None, &["dpdk_initialized"]),
        select("Bridge", None, &["name", "datapath_type", "ports"]),
        select("Port", None, &["_uuid", "name", "interfaces", "bond_mode", "lacp"]),
        select("Interface", None, &["_uuid", "name", "options", "mtu_request"]),
    ])?;
    let rows = |table: usize| {
        tables.get(table).and_then(|own| own["rows"].as_array()).into_iter().flatten()
    };
    let by_id: HashMap<_, _> =
        rows(2).chain(rows(3)).map(|row| (text(&row["_uuid"][1]), row)).collect();
    let referred = |column: &Value| -> Vec<&Value> {
        elements(column).iter().filter_map(|id| by_id.get(&text(&id[1])).copied()).collect()
    };
    let has_dpdk = rows(0).any(|root| root["dpdk_initialized"] == true);
    let mut switch = Switch { has_dpdk, datapath, ..Switch::default() };
    for row in rows(1) {
        let name = text(&row["name"]);
        let mut bridge = Bridge {
            datapath: text(&row["datapath_type"]).parse().unwrap_or_default(),
            mtu_request: None,
        };
        for row in referred(&row["ports"]) {
            let port = Port {
                bridge: name.clone(),
                interfaces: referred(&row["interfaces"]).into_iter().map(interface).collect(),
                bond_mode: row["bond_mode"].as_str().map(str::to_owned),
                lacp: row["lacp"].as_str().map(str::to_owned),
            };
            match port.interfaces.get(&name) {
                Some(own) => bridge.mtu_request = own.mtu_request,
                None => _ = switch.ports.insert(text(&row["name"]), port),
            }
        }
        switch.bridges.insert(name, bridge);
    }
    Ok(switch)
}

fn interface(row: &Value) -> (String, PortInterface) {
    let mut options = row["options"][1].as_array().into_iter().flatten();
    let device = options.find(|pair| pair[0] == "dpdk-devargs").map(|pair| text(&pair[1]));
    (
        text(&row["name"]),
        PortInterface { device, mtu_request: u32::deserialize(&row["mtu_request"]).ok() },
    )
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn id_of(database: &Database, table: &str, name: &str) -> Result<Option<Value>> {
    Ok(database.row(table, Some(name), &["_uuid"])?.get("_uuid").cloned())
}

pub(super) fn add_bridge(database: &Database, name: &str, bridge: Bridge, mac: &str) -> Result<()> {
    let mut operations = Vec::new();
    if id_of(database, "Bridge", name)?.is_none() {
        let own = json!({"name": name, "type": "internal", "mtu_request": set(bridge.mtu_request)});
        let (interface, id) = insert("Interface", "interface", own);
        let (port, id) = insert("Port", "port", json!({"name": name, "interfaces": id}));
        let settings = Vec::from_iter((!mac.is_empty()).then_some(["hwaddr", mac]));
        let (bridge, id) = insert(
            "Bridge",
            "bridge",
            json!({"name": name, "ports": id, "datapath_type": bridge.datapath, "other_config": ["map", settings]}),
        );
        operations = vec![
            interface,
            port,
            bridge,
            mutate("Open_vSwitch", None, json!(["bridges", "insert", id])),
        ];
    }
    database.change(operations)?;
    works(database, name)
}

pub(super) fn remove_bridge(database: &Database, name: &str) -> Result<()> {
    let removal = id_of(database, "Bridge", name)?
        .map(|id| mutate("Open_vSwitch", None, json!(["bridges", "delete", id])));
    database.change(removal.into_iter().collect())
}

pub(super) fn set_bridge(database: &Database, name: &str, bridge: Bridge) -> Result<()> {
    database.change(vec![update(
        "Interface",
        name,
        json!({"mtu_request": set(bridge.mtu_request)}),
    )])
}

pub(super) fn add_port(database: &Database, name: &str, port: &Port) -> Result<()> {
    let mut operations = Vec::new();
    if id_of(database, "Port", name)?.is_none() {
        let rows = port.interfaces.iter().enumerate().map(|(index, (name, own))| {
            let mut row = json!({"name": name, "mtu_request": set(own.mtu_request)});
            if let Some(device) = &own.device {
                (row["type"], row["options"]) =
                    (json!("dpdk"), json!(["map", [["dpdk-devargs", device]]]));
            }
            insert("Interface", &format!("interface{index}"), row)
        });
        let ids: Vec<_>;
        (operations, ids) = rows.unzip();
        let mut row = modes(port);
        (row["name"], row["interfaces"]) = (json!(name), set(ids));
        // A node's boot scripts put its address on the NIC. So that it works there, OVS' own scripts drop such a port.
        row["other_config"] = json!(["map", [["transient", "true"]]]);
        let (insertion, id) = insert("Port", "port", row);
        operations.extend([
            insertion,
            mutate("Bridge", Some(&port.bridge), json!(["ports", "insert", id])),
        ]);
    }
    database.change(operations)?;
    port.interfaces.keys().try_for_each(|name| works(database, name))
}

pub(super) fn remove_port(database: &Database, name: &str, port: &Port) -> Result<()> {
    let removal = id_of(database, "Port", name)?
        .map(|id| mutate("Bridge", Some(&port.bridge), json!(["ports", "delete", id])));
    database.change(removal.into_iter().collect())
}

pub(super) fn set_port(database: &Database, name: &str, port: &Port) -> Result<()> {
    let mtus = port
        .interfaces
        .iter()
        .map(|(name, own)| update("Interface", name, json!({"mtu_request": set(own.mtu_request)})));
    database.change(mtus.chain([update("Port", name, modes(port))]).collect())
}

fn modes(port: &Port) -> Value {
    json!({"bond_mode": set(port.bond_mode.as_deref()), "lacp": set(port.lacp.as_deref())})
}

/// The database takes an interface that cannot work. Only its port number tells.
fn works(database: &Database, interface: &str) -> Result<()> {
    let row = database.row("Interface", Some(interface), &["ofport", "error"])?;
    if row["ofport"].as_i64().is_some_and(|number| number > 0) {
        return Ok(());
    }
    let error = row["error"]
        .as_str()
        .context("ovs-vswitchd has no datapath for it; is the module openvswitch loaded?")?;
    bail!("{error}")
}
