//! VMAlertmanager: Prometheus' Alertmanager, whose replicas gossip.

mod gossip;
mod routing;
mod tls;
mod tracing;
mod web;

use std::mem::take;

use portwarden_workload::{Transport, field_variable};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::{gossip::GossipConfig, routing::Routing, web::WebConfig};
use crate::{
    component::{Component, Files, Port},
    context::Context,
    program::ALERTMANAGER,
    spec::{Base, Claim, StatefulStrategy, Storage, flattened, or},
};

const DATA_DIRECTORY: &str = "/alertmanager";
const GOSSIP_FLAG: &str = "cluster.listen-address";
/// Every replica has an argument for each of its peers.
pub const MAX_REPLICAS: i32 = 100;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    routing: Routing,
    additional_peers: Vec<String>,
    cluster_advertise_address: String,
    cluster_domain_name: String,
    storage: Option<Storage>,
    claim_templates: Vec<Claim>,
    retention: String,
    web_config: WebConfig,
    gossip_config: GossipConfig,
    port_name: String,
    #[serde(rename = "externalURL")]
    external_url: String,
    route_prefix: String,
    listen_local: bool,
    rolling_update_strategy: StatefulStrategy,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        self.base.common.pod.termination_grace_period_seconds.get_or_insert(120);
        let mut manager = Component::of_resource(context, &ALERTMANAGER, take(&mut self.base));
        manager.roll_as_stateful_set(self.rolling_update_strategy);
        manager.has_peers = true;
        if self.listen_local && manager.ports[0].address.starts_with(':') {
            manager.ports[0].address.insert_str(0, "127.0.0.1");
        }
        if !self.port_name.is_empty() {
            manager.rename_main_port(&self.port_name);
        }
        manager.flags.set("web.external-url", &self.external_url);
        // Left out, the prefix would follow the external URL, away from the probes.
        manager.flags.push("web.route-prefix", or(&self.route_prefix, "/"));
        manager.flags.set("log.level", manager.common.log_level.to_lowercase());
        manager.flags.set("log.format", &manager.common.log_format);
        self.add_storage(&mut manager);
        self.add_gossip(context, &mut manager);

        let mut files = Files::new(format!("{}-config", manager.name), "/etc/alertmanager/config");
        self.routing.apply(context, &mut manager, &mut files);
        self.web_config.apply(context, &mut manager, &mut files);
        self.gossip_config.apply(context, &mut manager, &mut files);
        manager.files = Some(files);
        vec![manager]
    }

    fn add_storage(&self, manager: &mut Component) {
        manager.flags.push("storage.path", DATA_DIRECTORY);
        manager.flags.push("data.retention", or(&self.retention, "120h"));
        let volume = format!("{}-db", manager.name);
        if let Some(mount) = manager.store(self.storage.as_ref(), &volume, DATA_DIRECTORY) {
            // Where upstream's pods keep their silences.
            mount["subPath"] = json!(self.storage.as_ref().map(|_| "alertmanager-db"));
        }
        manager.add_claims(&self.claim_templates);
    }

    fn add_gossip(&self, context: &mut Context, manager: &mut Component) {
        if !self.cluster_domain_name.is_empty() {
            context.cluster_domain = Some(self.cluster_domain_name.clone());
        }
        let has_peers = manager.replicas() > 1 || !self.additional_peers.is_empty();
        if !manager.flags.get(GOSSIP_FLAG).map_or(has_peers, |address| !address.is_empty()) {
            return manager.flags.push(GOSSIP_FLAG, "");
        }
        if manager.replicas() > MAX_REPLICAS {
            return context.invalid(
                "/spec/replicaCount",
                format!("it is more than {MAX_REPLICAS}"),
                "use fewer",
            );
        }
        let port = listen_for_gossip(manager);
        if has_peers && port.is_loopback() {
            context.invalid(&port.field, "its peers cannot reach loopback", "write :PORT");
        }
        manager.env.push(field_variable("POD_IP", "status.podIP"));
        let own_address =
            port.address.starts_with(':').then(|| format!("[$(POD_IP)]:{}", port.number()));
        manager.flags.set(
            "cluster.advertise-address",
            or(&self.cluster_advertise_address, &own_address.unwrap_or_default()),
        );

        context.note_assumed_namespace();
        for ordinal in 0..manager.replicas() {
            let peer = format!("{}:{}", manager.pod_host(context, ordinal), port.number());
            manager.flags.push("cluster.peer", peer);
        }
        for peer in &self.additional_peers {
            manager.flags.push("cluster.peer", peer);
        }
    }
}

/// One flag opens the port for both TCP and UDP.
fn listen_for_gossip(manager: &mut Component) -> Port {
    let tcp = manager.listen("mesh-tcp", GOSSIP_FLAG, ("replicaCount", ""), "9094");
    "tcp-mesh".clone_into(&mut tcp.service_name);
    // This is how upstream writes it. Every address includes that one, in either IP family.
    tcp.address = tcp.address.replace("[$(POD_IP)]", "");
    let udp = Port {
        name: "mesh-udp".to_owned(),
        service_name: "udp-mesh".to_owned(),
        protocol: Transport::Udp,
        ..tcp.clone()
    };
    manager.ports.push_mut(udp).clone()
}
