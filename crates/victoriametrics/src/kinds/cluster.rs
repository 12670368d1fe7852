//! VMCluster: vmstorage, then vmselect, then vminsert.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portwarden_workload::Strategy;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    downsampling::{Downsampling, RetentionFilter},
    insert_ports::InsertPorts,
    parts::{Cluster, ExtraNode, MAX_NODES, Stateful, StorageNodes, pod_addresses},
};
use crate::{
    component::{Backup, Component},
    config::Text,
    context::Context,
    program::{VMBALANCER, VMINSERT, VMSELECT, VMSTORAGE},
    spec::{Common, HorizontalScaling, Updates, flattened, or},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten)]
    cluster: Cluster,
    retention_period: Text,
    replication_factor: Option<i32>,
    downsampling: Downsampling,
    discovery: Discovery,
    vmstorage: Option<StorageSpec>,
    vmselect: Option<SelectSpec>,
    vminsert: Option<InsertSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct StorageSpec {
    #[serde(flatten)]
    nodes: StorageNodes,
    vm_insert_port: Text,
    vm_select_port: Text,
    retention_filters: Vec<RetentionFilter>,
    vm_backup: Option<Backup>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct SelectSpec {
    #[serde(flatten)]
    stateful: Stateful,
    #[serde(flatten)]
    link: Link,
    cache_mount_path: String,
    extra_storage_nodes: Vec<ExtraNode>,
    hpa: Option<HorizontalScaling>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct InsertSpec {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    #[serde(flatten)]
    updates: Updates,
    #[serde(flatten)]
    link: Link,
    insert_ports: InsertPorts,
}

/// How vmselect or vminsert meets the other nodes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Link {
    cluster_native_listen_port: Text,
    discovery: Option<Discovery>,
}

/// An enterprise build can find the storage nodes through DNS, so that scaling them restarts nothing.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Discovery {
    enabled: bool,
    interval: String,
    filter: String,
}

/// One port of the storage nodes.
#[derive(Default)]
struct Nodes {
    each: Vec<String>,
    /// The name whose SRV records list them.
    all: Option<String>,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        self.cluster.enter(context);
        let (storage, nodes) =
            self.vmstorage.take().map(|spec| self.storage(context, spec)).unzip();
        let [for_selects, for_inserts] = nodes.unwrap_or_default();
        let mut select = self.vmselect.take().map(|spec| self.select(context, spec, for_selects));
        let mut insert = self.vminsert.take().map(|spec| self.insert(context, spec, for_inserts));
        let balancer =
            self.cluster.balance(context, &VMBALANCER, [select.as_mut(), insert.as_mut()]);
        if let Some(select) = &mut select {
            name_peers(context, select);
        }
        storage.into_iter().chain(select).chain(insert).chain(balancer).collect()
    }

    /// Also returns its nodes, for selects and for inserts.
    fn storage(&self, context: &mut Context, mut spec: StorageSpec) -> (Component, [Nodes; 2]) {
        let mut storage = self.cluster.storage(context, &VMSTORAGE, "vmstorage", &mut spec.nodes);
        storage.flags.set("retentionPeriod", &self.retention_period.0);
        self.downsampling.apply(&mut storage.flags, self.replication_factor > Some(1));
        spec.retention_filters.iter().for_each(|filter| filter.apply(&mut storage.flags));
        self.warn_about_uncovered_budget(context, &storage);

        let insert_port = storage.operator_default(context, "VMINSERTPORT").unwrap_or("8400");
        let select_port = storage.operator_default(context, "VMSELECTPORT").unwrap_or("8401");
        let field = ("vmInsertPort", spec.vm_insert_port.0.as_str());
        let insert_port = storage.listen("vminsert", "vminsertAddr", field, insert_port).number();
        let field = ("vmSelectPort", spec.vm_select_port.0.as_str());
        let select_port = storage.listen("vmselect", "vmselectAddr", field, select_port).number();
        if let Some(backup) = &spec.vm_backup {
            storage.back_up(context, backup, &spec.nodes.data_path(&VMSTORAGE));
        }

        let [for_selects, for_inserts] =
            spec.nodes.addresses(context, &storage, [select_port, insert_port]);
        let nodes = [(for_selects, select_port), (for_inserts, insert_port)].map(|(each, port)| {
            Nodes { each, all: Some(format!("srv+{}:{port}", storage.service_host(context))) }
        });
        (storage, nodes)
    }

    fn select(&self, context: &Context, spec: SelectSpec, nodes: Nodes) -> Component {
        let path = or(&spec.cache_mount_path, "/cache");
        let mut select = self.cluster.stateful(
            context,
            (&VMSELECT, "vmselect"),
            spec.stateful,
            ("vmselect-cachedir", path),
        );
        self.downsampling.apply(&mut select.flags, self.replication_factor > Some(1));
        select.flags.push("cacheDataPath", path);
        select.rollout.order = (select.rollout.strategy == Some(Strategy::Portwarden)).then_some(1);
        select.autoscaler = spec.hpa;
        self.connect(&mut select, &spec.link, nodes, spec.extra_storage_nodes);
        select
    }

    fn insert(&self, context: &Context, spec: InsertSpec, nodes: Nodes) -> Component {
        let mut insert = self.cluster.part(context, &VMINSERT, "vminsert", spec.common);
        insert.roll_as_deployment(&spec.updates);
        self.connect(&mut insert, &spec.link, nodes, Vec::new());
        spec.insert_ports.apply(&mut insert);
        insert
    }

    fn connect(&self, part: &mut Component, link: &Link, nodes: Nodes, extra: Vec<ExtraNode>) {
        let discovery = link.discovery.as_ref().unwrap_or(&self.discovery);
        let own = if discovery.enabled { Vec::from_iter(nodes.all) } else { nodes.each };
        part.flags.list(
            "storageNode",
            own.into_iter().chain(extra.into_iter().map(|node| node.addr)),
            "",
        );
        if discovery.enabled {
            part.flags.set("storageNode.discoveryInterval", &discovery.interval);
            part.flags.set("storageNode.filter", &discovery.filter);
        }
        part.flags.set_some("replicationFactor", self.replication_factor);
        let field = ("clusterNativeListenPort", link.cluster_native_listen_port.0.as_str());
        part.listen_if_set("clusternative", "clusternativeListenAddr", field);
    }

    /// With N copies of each sample, queries are complete while fewer than N nodes are down.
    fn warn_about_uncovered_budget(&self, context: &mut Context, storage: &Component) {
        let down = match &storage.rollout.max_unavailable {
            None => return,
            Some(IntOrString::Int(count)) => *count,
            Some(IntOrString::String(text)) => match text.strip_suffix('%') {
                Some(share) => storage.replicas().saturating_mul(share.parse().unwrap_or(0)) / 100,
                None => text.parse().unwrap_or(0),
            },
        };
        let copies = self.replication_factor.unwrap_or(1);
        if down > 1 && down >= copies {
            let written = json!(storage.rollout.max_unavailable);
            context.warn(&format!(
                "vmstorage's maxUnavailable of {written} lets {down} nodes be down together, \
                 but with replicationFactor {copies} queries are incomplete from {copies} on"
            ));
        }
    }
}

/// A vmselect that deletes series tells the others to forget them. With an autoscaler, each change in their number
/// would restart them all.
fn name_peers(context: &mut Context, select: &mut Component) {
    let is_counted = select.common.replica_count.is_some_and(|count| count <= MAX_NODES);
    let port = select.ports.first().filter(|port| !port.is_loopback());
    if let Some(port) = port.filter(|_| is_counted && select.autoscaler.is_none()) {
        let peers = pod_addresses(context, select, port.number(), &[]);
        select.flags.list("selectNode", peers, "");
    }
}
