//! `vmBackup`: the enterprise backup manager beside a store, and its restore before the store starts.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::api::core::v1 as core;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use portwarden_workload::field_variable;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Component, Flags, Port, image, pod, volumes::keys_mount};
use crate::{
    config::{SecretKey, Text, compact},
    context::Context,
    program::VMBACKUP,
    spec::{Image, or},
};

const KEY_VOLUME: &str = "backup-credentials";
const KEY_DIRECTORY: &str = "/etc/vm/creds";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "upstream's fields")]
pub struct Backup {
    #[serde(rename = "acceptEULA")]
    accept_eula: bool,
    destination: String,
    destination_disable_suffix_add: bool,
    custom_s3_endpoint: String,
    credentials_secret: SecretKey,
    #[serde(rename = "snapshotCreateURL")]
    snapshot_create_url: String,
    #[serde(rename = "snapshotDeleteURL")]
    snapshot_delete_url: String,
    concurrency: Option<u32>,
    disable_hourly: bool,
    disable_daily: bool,
    disable_weekly: bool,
    disable_monthly: bool,
    restore: Restore,
    image: Image,
    port: Text,
    log_format: String,
    log_level: String,
    resources: core::ResourceRequirements,
    extra_args: BTreeMap<String, Text>,
    extra_envs: Vec<core::EnvVar>,
    extra_envs_from: Vec<core::EnvFromSource>,
    volume_mounts: Vec<core::VolumeMount>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Restore {
    on_start: OnStart,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct OnStart {
    enabled: bool,
}

impl Component {
    /// Call it once the volume that holds `data_path` is mounted.
    pub fn back_up(&mut self, context: &mut Context, backup: &Backup, data_path: &str) {
        let field = format!("{}/vmBackup", self.field);
        if !backup.accept_eula && !self.license.is_given() {
            context.invalid(&field, "backups need an enterprise license", "set `license`");
        }
        let mut flags = self.backup_flags(backup, data_path);
        let address = flags.take(VMBACKUP.dialect.listen_flag);
        let mut container = self.backup_container(context, backup, data_path);
        if backup.restore.on_start.enabled {
            let mut restore = container.clone();
            restore["name"] = json!("vmbackuper-restore");
            restore["args"] = json!([vec!["restore".to_owned()], flags.to_args("-")].concat());
            self.preparers.push(restore);
        }

        let mut port = Port::new(
            "http-backup",
            or(&backup.port.0, &VMBACKUP.port.to_string()),
            format!("{field}/port"),
        );
        VMBACKUP.app.clone_into(&mut port.service_name);
        port.sidecar = Some(VMBACKUP.container);
        port.address = address.unwrap_or(port.address);
        flags.push(VMBACKUP.dialect.listen_flag, port.variable());
        self.schedule_backups(context, backup, &mut flags);
        if flags.get("dst").is_none() {
            context.invalid(
                format!("{field}/destination"),
                "it is missing",
                "write one such as s3://BUCKET/PATH",
            );
        }
        container["args"] = json!(flags.to_args("-"));
        self.sidecars.push(container);
        self.unpinned_sidecar =
            backup.image.tag.0.is_empty().then(|| (&VMBACKUP, format!("{field}/image")));
        self.ports.push(port);
    }

    /// Those that backing up and restoring share.
    fn backup_flags(&mut self, backup: &Backup, data_path: &str) -> Flags {
        let mut flags = Flags::new(&backup.extra_args);
        flags.push("storageDataPath", data_path);
        flags.switch("eula", backup.accept_eula);
        flags.set("loggerLevel", &backup.log_level);
        flags.set("loggerFormat", &backup.log_format);
        flags.set_some("concurrency", backup.concurrency);
        flags.set("customS3Endpoint", &backup.custom_s3_endpoint);
        flags.switch(
            "envflag.enable",
            !backup.extra_envs.is_empty() || !backup.extra_envs_from.is_empty(),
        );
        let key = &backup.credentials_secret;
        flags.set_some(
            "credsFilePath",
            key.is_set().then(|| format!("{KEY_DIRECTORY}/{}", key.key)),
        );
        for (name, value) in self.license_flags() {
            flags.set(name, value);
        }
        flags
    }

    fn schedule_backups(&self, context: &mut Context, backup: &Backup, flags: &mut Flags) {
        // The nodes of a cluster would overwrite each other's backups.
        let is_cluster = !context.kind.parts().is_empty();
        let is_shared = is_cluster && !backup.destination_disable_suffix_add;
        if backup.destination_disable_suffix_add && !is_cluster {
            context.note(
                "destinationDisableSuffixAdd is not used: only a cluster's backups get a suffix"
                    .to_owned(),
            );
        }
        match backup.destination.trim_end_matches('/') {
            place if is_shared && !place.is_empty() => {
                flags.push("dst", format!("{place}/$(POD_NAME)/"));
            }
            _ => flags.set("dst", &backup.destination),
        }
        flags.push(
            "snapshot.createURL",
            or(&backup.snapshot_create_url, &self.snapshot_url("create")),
        );
        flags.push(
            "snapshot.deleteURL",
            or(&backup.snapshot_delete_url, &self.snapshot_url("delete")),
        );
        flags.switch("disableHourly", backup.disable_hourly);
        flags.switch("disableDaily", backup.disable_daily);
        flags.switch("disableWeekly", backup.disable_weekly);
        flags.switch("disableMonthly", backup.disable_monthly);
        flags.switch("enableTCP6", context.observed.defaults.is_on("VM_ENABLETCP6"));
    }

    fn snapshot_url(&self, action: &str) -> String {
        let key = self.flags.get("snapshotAuthKey").map(|key| {
            let is_variable = key.starts_with("$(") || key.starts_with("%{");
            let key = if is_variable {
                key.to_owned()
            } else {
                utf8_percent_encode(key, NON_ALPHANUMERIC).to_string()
            };
            format!("?authKey={key}")
        });
        format!(
            "{}/snapshot/{action}{}",
            self.url("localhost", self.admin().number()),
            key.unwrap_or_default()
        )
    }

    /// Without its arguments.
    fn backup_container(&mut self, context: &Context, backup: &Backup, data_path: &str) -> Value {
        let written = self.common.volume_mounts.iter().map(|mount| json!(mount));
        let holds_data = |mount: &Value| {
            mount["mountPath"].as_str().is_some_and(|path| Path::new(data_path).starts_with(path))
        };
        let mut mounts: Vec<_> =
            self.mounts.iter().cloned().chain(written).filter(holds_data).collect();
        mounts.dedup_by(|later, earlier| later["mountPath"] == earlier["mountPath"]);
        mounts.extend(self.license.key_ref.is_set().then(keys_mount));
        if backup.credentials_secret.is_set() {
            self.volumes.push(json!({"name": KEY_VOLUME, "secret": {"secretName": backup.credentials_secret.name}}));
            mounts.push(json!({"name": KEY_VOLUME, "mountPath": KEY_DIRECTORY, "readOnly": true}));
        }
        mounts.extend(backup.volume_mounts.iter().map(|mount| json!(mount)));
        let tag = or(&backup.image.tag.0, &self.default_version(context, &VMBACKUP)).to_owned();
        compact(json!({
            "name": VMBACKUP.container,
            "image": image::reference(context, &VMBACKUP, &backup.image.repository, &tag),
            "imagePullPolicy": or(&backup.image.pull_policy, "IfNotPresent"),
            "env": ([&[field_variable("POD_NAME", "metadata.name")], &backup.extra_envs[..]].concat()),
            "envFrom": backup.extra_envs_from,
            "volumeMounts": mounts,
            "resources": pod::resources(context, &VMBACKUP, &backup.resources, self.common.use_default_resources),
            "securityContext": self.container_security(context),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }))
    }
}
