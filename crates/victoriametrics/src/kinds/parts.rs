//! What the clusters for metrics, logs and traces share: storage nodes, and parts that select from and insert into them.

use std::mem::take;

use k8s_openapi::api::core::v1::LocalObjectReference;
use schemars::JsonSchema;
use serde::Deserialize;

use super::balancer::Balancer;
use crate::{
    component::Component,
    config::Text,
    context::Context,
    program::Program,
    spec::{
        Claim, Common, ResourceFields, StatefulBehavior, StatefulStrategy, Storage, flattened, or,
    },
};

/// Each pod is named in an argument of other pods, and one argument holds 128 KiB.
pub const MAX_NODES: i32 = 500;

/// The fields of a whole cluster.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Cluster {
    #[serde(flatten)]
    resource: ResourceFields,
    #[serde(rename = "clusterVersion")]
    version: Text,
    #[serde(rename = "clusterDomainName")]
    domain: String,
    image_pull_secrets: Vec<LocalObjectReference>,
    use_strict_security: Option<bool>,
    requests_load_balancer: Balancer,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Stateful {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    storage: Option<Storage>,
    claim_templates: Vec<Claim>,
    rolling_update_strategy: StatefulStrategy,
    rolling_update_strategy_behavior: StatefulBehavior,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct StorageNodes {
    #[serde(flatten)]
    stateful: Stateful,
    storage_data_path: String,
    #[serde(rename = "maintenanceInsertNodeIDs")]
    maintenance_insert_node_ids: Vec<i32>,
    #[serde(rename = "maintenanceSelectNodeIDs")]
    maintenance_select_node_ids: Vec<i32>,
}

/// A storage node outside the cluster.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExtraNode {
    pub addr: String,
}

impl Cluster {
    /// Call it before making any part.
    pub fn enter(&mut self, context: &mut Context) {
        if !self.domain.is_empty() {
            context.cluster_domain = Some(self.domain.clone());
        }
        context.resource = take(&mut self.resource);
        let labels = &mut context.resource.managed_metadata.labels;
        labels.insert("app.kubernetes.io/part-of".to_owned(), context.kind.as_str().to_lowercase());
    }

    /// The Deployment for the field `name`.
    pub fn part(
        &self,
        context: &Context,
        program: &'static Program,
        name: &str,
        mut common: Common,
    ) -> Component {
        if common.component_version.0.is_empty() {
            common.component_version = self.version.clone();
        }
        Component::new(context, program, &format!("/spec/{name}"), self.share(common))
    }

    fn share(&self, mut common: Common) -> Common {
        for secret in &self.image_pull_secrets {
            let own = common.pod.image_pull_secrets.get_or_insert_default();
            own.extend((!own.contains(secret)).then(|| secret.clone()));
        }
        common.use_strict_security = common.use_strict_security.or(self.use_strict_security);
        common
    }

    pub fn stateful(
        &self,
        context: &Context,
        (program, name): (&'static Program, &str),
        spec: Stateful,
        (volume, path): (&str, &str),
    ) -> Component {
        let mut part = self.part(context, program, name, spec.common);
        part.roll_as_stateful_set(spec.rolling_update_strategy);
        part.rollout.max_unavailable = spec.rolling_update_strategy_behavior.max_unavailable;
        part.store(spec.storage.as_ref(), volume, path);
        part.add_claims(&spec.claim_templates);
        part
    }

    /// Takes the pod's fields out of `spec`.
    pub fn storage(
        &self,
        context: &mut Context,
        program: &'static Program,
        name: &str,
        spec: &mut StorageNodes,
    ) -> Component {
        let (path, volume) = (spec.data_path(program), format!("{}-db", program.app));
        let mut storage =
            self.stateful(context, (program, name), take(&mut spec.stateful), (&volume, &path));
        storage.has_peers = true;
        storage.flags.push("storageDataPath", path);
        storage
    }

    /// Adds the load balancer, if there is one, in front of `[select, insert]`.
    pub fn balance(
        &mut self,
        context: &mut Context,
        program: &'static Program,
        parts: [Option<&mut Component>; 2],
    ) -> Option<Component> {
        take(&mut self.requests_load_balancer).describe(
            context,
            program,
            |common| self.share(common),
            parts,
        )
    }
}

impl StorageNodes {
    pub fn data_path(&self, program: &Program) -> String {
        or(&self.storage_data_path, &format!("/{}-data", program.app)).to_owned()
    }

    /// The addresses of the nodes that serve, for selects and for inserts.
    pub fn addresses(
        &self,
        context: &mut Context,
        storage: &Component,
        [select, insert]: [u16; 2],
    ) -> [Vec<String>; 2] {
        [(select, &self.maintenance_select_node_ids), (insert, &self.maintenance_insert_node_ids)]
            .map(|(port, in_maintenance)| pod_addresses(context, storage, port, in_maintenance))
    }
}

/// The address of each of a StatefulSet's pods but those with the ordinals `left_out`.
pub fn pod_addresses(
    context: &mut Context,
    set: &Component,
    port: u16,
    left_out: &[i32],
) -> Vec<String> {
    if set.replicas() > MAX_NODES {
        let message = format!("more than {MAX_NODES} nodes do not fit in an argument");
        context.invalid(
            format!("{}/replicaCount", set.field),
            message,
            "use fewer, or several clusters",
        );
    }
    context.note_assumed_namespace();
    let ordinals = (0..set.replicas().min(MAX_NODES)).filter(|ordinal| !left_out.contains(ordinal));
    ordinals.map(|ordinal| format!("{}:{port}", set.pod_host(context, ordinal))).collect()
}
