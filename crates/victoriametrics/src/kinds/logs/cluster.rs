//! VLCluster and VTCluster: the storage nodes, then the part that selects, then the one that inserts.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{retention::Retention, syslog::Syslog};
use crate::{
    component::{Component, Exposure, Port},
    context::Context,
    kinds::parts::{Cluster, ExtraNode, StorageNodes},
    program::{
        Program, VLBALANCER, VLINSERT, VLSELECT, VLSTORAGE, VTBALANCER, VTINSERT, VTSELECT,
        VTSTORAGE,
    },
    spec::{Common, Updates, flattened},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogCluster {
    #[serde(flatten)]
    cluster: Cluster,
    vlstorage: Option<StorageSpec>,
    vlselect: Option<SelectSpec>,
    vlinsert: Option<LogInsertSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TraceCluster {
    #[serde(flatten)]
    cluster: Cluster,
    storage: Option<StorageSpec>,
    select: Option<SelectSpec>,
    insert: Option<Stateless>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct StorageSpec {
    #[serde(flatten)]
    nodes: StorageNodes,
    #[serde(flatten)]
    retention: Retention,
}

#[derive(Default, Deserialize, JsonSchema)]
struct Stateless {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    #[serde(flatten)]
    updates: Updates,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct SelectSpec {
    #[serde(flatten)]
    pods: Stateless,
    extra_storage_nodes: Vec<ExtraNode>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct LogInsertSpec {
    #[serde(flatten)]
    pods: Stateless,
    syslog_spec: Syslog,
}

impl LogCluster {
    pub fn describe(self, context: &mut Context) -> Vec<Component> {
        let (insert, syslog) = self.vlinsert.map(|spec| (spec.pods, spec.syslog_spec)).unzip();
        let spec = TraceCluster {
            cluster: self.cluster,
            storage: self.vlstorage,
            select: self.vlselect,
            insert,
        };
        spec.run(
            context,
            [&VLSTORAGE, &VLSELECT, &VLINSERT, &VLBALANCER],
            &syslog.unwrap_or_default(),
        )
    }
}

impl TraceCluster {
    pub fn describe(self, context: &mut Context) -> Vec<Component> {
        self.run(context, [&VTSTORAGE, &VTSELECT, &VTINSERT, &VTBALANCER], &Syslog::default())
    }

    fn run(
        self,
        context: &mut Context,
        programs: [&'static Program; 4],
        syslog: &Syslog,
    ) -> Vec<Component> {
        let ([stores, selects, inserts, balances], mut cluster) = (programs, self.cluster);
        let &[storage_field, select_field, insert_field] = context.kind.parts() else {
            return Vec::new();
        };
        cluster.enter(context);

        let storage = self.storage.map(|mut spec| {
            let mut storage = cluster.storage(context, stores, storage_field, &mut spec.nodes);
            spec.retention.apply(&mut storage.flags);
            let port = storage.ports.first().map_or(0, Port::number);
            let nodes = spec.nodes.addresses(context, &storage, [port; 2]);
            (storage, nodes)
        });
        let (storage, nodes) = storage.unzip();
        let [mut for_selects, for_inserts] = nodes.unwrap_or_default();

        let mut select = self.select.map(|spec| {
            let mut select = cluster.part(context, selects, select_field, spec.pods.common);
            select.roll_as_deployment(&spec.pods.updates);
            select.exposure = Exposure::Headless;
            for_selects.extend(spec.extra_storage_nodes.into_iter().map(|node| node.addr));
            connect(context, &mut select, for_selects, "internalinsert.disable");
            select
        });
        let mut insert = self.insert.map(|spec| {
            let mut insert = cluster.part(context, inserts, insert_field, spec.common);
            insert.roll_as_deployment(&spec.updates);
            connect(context, &mut insert, for_inserts, "internalselect.disable");
            syslog.apply(context, &mut insert);
            insert
        });
        let proxy = cluster.balance(context, balances, [select.as_mut(), insert.as_mut()]);
        storage.into_iter().chain(select).chain(insert).chain(proxy).collect()
    }
}

/// Every part runs the same program, and only its flags tell it its role.
fn connect(context: &mut Context, part: &mut Component, nodes: Vec<String>, other_role: &str) {
    part.flags.switch(other_role, true);
    part.flags.list("storageNode", nodes, "");
    if part.flags.get("storageNode").is_none() {
        context.warn(&format!(
            "{} has no storage node, so it keeps its own data, which a restart loses",
            part.name
        ));
    }
}
