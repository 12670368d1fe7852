//! VMSingle: the whole database in one pod.

use std::mem::take;

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use portwarden_model::names::KEEP_ANNOTATION;
use portwarden_workload::Strategy;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::ingestion::Ingestion;
use crate::{
    component::{Component, Files},
    config::Text,
    context::Context,
    program::VMSINGLE,
    spec::{Base, Metadata, flattened, or},
};

/// The port of the bare program, which clients expect.
const ALIAS: u16 = 8428;
const VOLUME: &str = "data";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    ingestion: Ingestion,
    storage: Option<PersistentVolumeClaimSpec>,
    storage_metadata: Metadata,
    storage_data_path: String,
    remove_pvc_after_delete: bool,
    retention_period: Text,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut single = Component::of_resource(context, &VMSINGLE, take(&mut self.base));
        single.alias = Some(ALIAS);
        // Two processes cannot share the data directory.
        single.rollout.strategy = Some(Strategy::Recreate);
        single.flags.set("retentionPeriod", &self.retention_period.0);
        self.add_storage(context, &mut single);
        let files = Files::new(single.name.clone(), "/etc/vm/config_out");
        self.ingestion.apply(context, &mut single, files, "relabelConfig", false);
        vec![single]
    }

    fn add_storage(&mut self, context: &mut Context, single: &mut Component) {
        let path = or(&self.storage_data_path, "/victoria-metrics-data");
        single.flags.push("storageDataPath", path);
        let storage =
            self.storage.take().filter(|claim| *claim != PersistentVolumeClaimSpec::default());
        let Some(mut claim) = storage else {
            single.store(None, VOLUME, path);
            return;
        };
        let mount_point = single.mount_point(VOLUME, path);
        let source = json!({"persistentVolumeClaim": {"claimName": single.name}});
        single.mount(VOLUME, &mount_point, source);
        claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".to_owned()]);
        let Metadata { labels, mut annotations } = take(&mut self.storage_metadata);
        if !self.remove_pvc_after_delete {
            annotations.insert(KEEP_ANNOTATION.to_owned(), "true".to_owned());
        }
        let metadata = json!({"labels": labels, "annotations": annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim});
        single.add(context, claim, "/spec/storage");
    }
}
