//! VMCluster: vmstorage, then vmselect, then vminsert.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use portwarden_workload::Strategy;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    component::Component,
    config::Text,
    context::Context,
    program::{Program, VMINSERT, VMSELECT, VMSTORAGE},
    spec::{
        Claim, Common, ResourceFields, StatefulBehavior, StatefulStrategy, Storage, Updates,
        flattened, or,
    },
};

/// Each is named in the arguments of vmselect and vminsert, and one argument holds 128 KiB.
const MAX_STORAGE_NODES: i32 = 500;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    retention_period: Text,
    replication_factor: Option<i32>,
    cluster_version: Text,
    image_pull_secrets: Option<Vec<k8s_openapi::api::core::v1::LocalObjectReference>>,
    #[serde(flatten)]
    resource: ResourceFields,
    cluster_domain_name: String,
    vmstorage: Option<StorageSpec>,
    vmselect: Option<SelectSpec>,
    vminsert: Option<InsertSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Stateful {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    storage: Option<Storage>,
    claim_templates: Vec<Claim>,
    rolling_update_strategy: StatefulStrategy,
    rolling_update_strategy_behavior: StatefulBehavior,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct StorageSpec {
    #[serde(flatten)]
    stateful: Stateful,
    storage_data_path: String,
    vm_insert_port: Text,
    vm_select_port: Text,
    #[serde(rename = "maintenanceInsertNodeIDs")]
    maintenance_insert_node_ids: Vec<i32>,
    #[serde(rename = "maintenanceSelectNodeIDs")]
    maintenance_select_node_ids: Vec<i32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct SelectSpec {
    #[serde(flatten)]
    stateful: Stateful,
    cache_mount_path: String,
    cluster_native_listen_port: Text,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct InsertSpec {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    #[serde(flatten)]
    updates: Updates,
    cluster_native_listen_port: Text,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        if !self.cluster_domain_name.is_empty() {
            context.cluster_domain = Some(self.cluster_domain_name.clone());
        }
        context.resource = std::mem::take(&mut self.resource);
        let labels = &mut context.resource.managed_metadata.labels;
        labels.insert("app.kubernetes.io/part-of".to_owned(), "vmcluster".to_owned());
        let (storage, nodes) =
            self.vmstorage.take().map(|spec| self.storage(context, spec)).unzip();
        let [for_inserts, for_selects] = nodes.unwrap_or_default();
        let select = self.vmselect.take().map(|spec| self.select(context, spec, for_selects));
        let insert = self.vminsert.take().map(|spec| self.insert(context, spec, for_inserts));
        [storage, select, insert].into_iter().flatten().collect()
    }

    fn part(&self, context: &Context, program: &'static Program, mut common: Common) -> Component {
        if common.image.tag.0.is_empty() {
            common.image.tag = self.cluster_version.clone();
        }
        common.pod.image_pull_secrets =
            common.pod.image_pull_secrets.or_else(|| self.image_pull_secrets.clone());
        Component::new(context, program, &format!("/spec/{}", program.app), common)
    }

    fn stateful(
        &self,
        context: &Context,
        program: &'static Program,
        spec: Stateful,
        (volume, path): (&str, &str),
    ) -> Component {
        let mut part = self.part(context, program, spec.common);
        part.roll_as_stateful_set(spec.rolling_update_strategy);
        part.rollout.max_unavailable = spec.rolling_update_strategy_behavior.max_unavailable;
        part.has_peers = true;
        part.store(spec.storage.as_ref(), volume, path);
        part.add_claims(&spec.claim_templates);
        // Copies of a sample have the same timestamp.
        if self.replication_factor > Some(1) {
            part.flags.push("dedup.minScrapeInterval", "1ms");
        }
        part
    }

    /// Also returns the addresses of its nodes, for inserts and for selects.
    fn storage(&self, context: &mut Context, spec: StorageSpec) -> (Component, [Vec<String>; 2]) {
        let path = or(&spec.storage_data_path, "/vmstorage-data");
        let mut storage = self.stateful(context, &VMSTORAGE, spec.stateful, ("vmstorage-db", path));
        storage.flags.push("storageDataPath", path);
        storage.flags.set("retentionPeriod", &self.retention_period.0);
        if storage.replicas() > MAX_STORAGE_NODES {
            let message =
                format!("more than {MAX_STORAGE_NODES} storage nodes do not fit in an argument");
            context.invalid(
                "/spec/vmstorage/replicaCount",
                message,
                "use fewer, or several clusters",
            );
        }
        self.warn_about_uncovered_budget(context, &storage);
        context.note_assumed_namespace();

        let insert_port = storage.operator_default(context, "VMINSERTPORT").unwrap_or("8400");
        let select_port = storage.operator_default(context, "VMSELECTPORT").unwrap_or("8401");
        let field = ("vmInsertPort", spec.vm_insert_port.0.as_str());
        let insert_port = storage.listen("vminsert", "vminsertAddr", field, insert_port).number();
        let field = ("vmSelectPort", spec.vm_select_port.0.as_str());
        let select_port = storage.listen("vmselect", "vmselectAddr", field, select_port).number();
        let addresses = |port: u16, in_maintenance: &[i32]| {
            let ordinals = 0..storage.replicas().min(MAX_STORAGE_NODES);
            let serving = ordinals.filter(|ordinal| !in_maintenance.contains(ordinal));
            serving
                .map(|ordinal| format!("{}:{port}", storage.pod_host(context, ordinal)))
                .collect()
        };
        let for_inserts = addresses(insert_port, &spec.maintenance_insert_node_ids);
        let for_selects = addresses(select_port, &spec.maintenance_select_node_ids);
        (storage, [for_inserts, for_selects])
    }

    fn select(&self, context: &Context, spec: SelectSpec, nodes: Vec<String>) -> Component {
        let path = or(&spec.cache_mount_path, "/cache");
        let mut select =
            self.stateful(context, &VMSELECT, spec.stateful, ("vmselect-cachedir", path));
        select.flags.push("cacheDataPath", path);
        select.rollout.order = (select.rollout.strategy == Some(Strategy::Portwarden)).then_some(1);
        self.connect(&mut select, nodes, &spec.cluster_native_listen_port);
        select
    }

    fn insert(&self, context: &Context, spec: InsertSpec, nodes: Vec<String>) -> Component {
        let mut insert = self.part(context, &VMINSERT, spec.common);
        insert.roll_as_deployment(&spec.updates);
        self.connect(&mut insert, nodes, &spec.cluster_native_listen_port);
        insert
    }

    fn connect(&self, part: &mut Component, nodes: Vec<String>, native_port: &Text) {
        part.flags.list("storageNode", nodes, "");
        part.flags.set_some("replicationFactor", self.replication_factor);
        let field = ("clusterNativeListenPort", native_port.0.as_str());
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
