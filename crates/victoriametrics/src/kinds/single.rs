//! VMSingle: the whole database in one pod.

use k8s_openapi::api::core::v1::PersistentVolumeClaimSpec;
use portwarden_model::names::KEEP_ANNOTATION;
use portwarden_workload::Strategy;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    downsampling::{Downsampling, RetentionFilter},
    ingestion::Ingestion,
};
use crate::{
    component::{Backup, Component, Files},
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
    #[serde(flatten)]
    disk: Disk,
    remove_pvc_after_delete: bool,
    retention_period: Text,
    retention_filters: Vec<RetentionFilter>,
    downsampling: Downsampling,
    vm_backup: Option<Backup>,
}

/// Where a store in one pod keeps its data.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    storage: Option<PersistentVolumeClaimSpec>,
    storage_metadata: Metadata,
    storage_data_path: String,
}

impl Spec {
    pub(super) fn describe(self, context: &mut Context) -> Vec<Component> {
        let mut single = Component::of_resource(context, &VMSINGLE, self.base);
        single.alias = Some(ALIAS);
        single.flags.set("retentionPeriod", &self.retention_period.0);
        let path = self.disk.apply(
            context,
            &mut single,
            "/victoria-metrics-data",
            !self.remove_pvc_after_delete,
        );
        self.retention_filters.iter().for_each(|filter| filter.apply(&mut single.flags));
        self.downsampling.apply(&mut single.flags, false);
        if let Some(backup) = &self.vm_backup {
            single.back_up(context, backup, &path);
        }

        let files = Files::new(single.name.clone(), "/etc/vm/config_out");
        self.ingestion.apply(context, &mut single, files, "relabelConfig", false);
        vec![single]
    }
}

impl Disk {
    /// Returns the path of the data. The claim outlives the resource if it `is_kept`.
    pub fn apply(
        self,
        context: &mut Context,
        single: &mut Component,
        usual_path: &str,
        is_kept: bool,
    ) -> String {
        // Two processes cannot share the data directory.
        single.rollout.strategy = Some(Strategy::Recreate);
        let path = or(&self.storage_data_path, usual_path).to_owned();
        single.flags.push("storageDataPath", &path);
        let storage = self.storage.filter(|claim| *claim != PersistentVolumeClaimSpec::default());
        let Some(mut claim) = storage else {
            single.store(None, VOLUME, &path);
            return path;
        };
        let mount_point = single.mount_point(VOLUME, &path);
        let source = json!({"persistentVolumeClaim": {"claimName": single.name}});
        single.mount(VOLUME, &mount_point, source);

        claim.access_modes.get_or_insert_with(|| vec!["ReadWriteOnce".to_owned()]);
        let Metadata { labels, mut annotations } = self.storage_metadata;
        if is_kept {
            annotations.insert(KEEP_ANNOTATION.to_owned(), "true".to_owned());
        }
        let metadata = json!({"labels": labels, "annotations": annotations});
        let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim});
        single.add(context, claim, "/spec/storage");
        path
    }
}
