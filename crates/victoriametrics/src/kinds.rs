//! The kinds that run programs. Each file has a kind's own fields, and a function that turns them into components.

mod agent;
mod aggregation;
mod alert;
mod alertmanager;
mod auth;
mod balancer;
mod cluster;
mod downsampling;
mod ingestion;
mod insert_ports;
mod logs;
mod parent;
mod parts;
mod remote_write;
mod single;

use portwarden_workload::{Fault, Reader};
use serde_json::Value;

pub(crate) use self::alertmanager::MAX_REPLICAS as MAX_ALERTMANAGERS;
pub use self::{auth::auth_secret_name, ingestion::discovery_rules, parent::ParentKind};
use crate::{component::Component, context::Context};

/// The programs of a resource, in the order in which they roll. None if its spec cannot be read.
pub(crate) fn describe(json: &Value, reader: &Reader, context: &mut Context) -> Vec<Component> {
    let spec = json.get("spec").filter(|spec| !spec.is_null());
    try_describe(spec, reader, context).unwrap_or_else(|faults| {
        context.faults.extend(faults);
        Vec::new()
    })
}

fn try_describe(
    spec: Option<&Value>,
    reader: &Reader,
    context: &mut Context,
) -> Result<Vec<Component>, Vec<Fault>> {
    Ok(match context.kind {
        ParentKind::VLAgent => reader.read_spec::<logs::Agent>(spec)?.describe(context),
        ParentKind::VLCluster => reader.read_spec::<logs::LogCluster>(spec)?.describe(context),
        ParentKind::VLSingle => reader.read_spec::<logs::LogSingle>(spec)?.describe(context),
        ParentKind::VTCluster => reader.read_spec::<logs::TraceCluster>(spec)?.describe(context),
        ParentKind::VTSingle => reader.read_spec::<logs::TraceSingle>(spec)?.describe(context),
        ParentKind::VMAgent => reader.read_spec::<agent::Spec>(spec)?.describe(context),
        ParentKind::VMAlert => reader.read_spec::<alert::Spec>(spec)?.describe(context),
        ParentKind::VMAlertmanager => {
            reader.read_spec::<alertmanager::Spec>(spec)?.describe(context)
        }
        ParentKind::VMAuth => reader.read_spec::<auth::Spec>(spec)?.describe(context),
        ParentKind::VMCluster => reader.read_spec::<cluster::Spec>(spec)?.describe(context),
        ParentKind::VMSingle => reader.read_spec::<single::Spec>(spec)?.describe(context),
    })
}

/// The supported fields of a kind's spec. Kubernetes' own types are references.
#[cfg(test)]
pub(crate) fn spec_schema(kind: ParentKind) -> schemars::Schema {
    match kind {
        ParentKind::VLAgent => schemars::schema_for!(logs::Agent),
        ParentKind::VLCluster => schemars::schema_for!(logs::LogCluster),
        ParentKind::VLSingle => schemars::schema_for!(logs::LogSingle),
        ParentKind::VTCluster => schemars::schema_for!(logs::TraceCluster),
        ParentKind::VTSingle => schemars::schema_for!(logs::TraceSingle),
        ParentKind::VMAgent => schemars::schema_for!(agent::Spec),
        ParentKind::VMAlert => schemars::schema_for!(alert::Spec),
        ParentKind::VMAlertmanager => schemars::schema_for!(alertmanager::Spec),
        ParentKind::VMAuth => schemars::schema_for!(auth::Spec),
        ParentKind::VMCluster => schemars::schema_for!(cluster::Spec),
        ParentKind::VMSingle => schemars::schema_for!(single::Spec),
    }
}
