//! Where a broker keeps its data, and the cache of its tiered storage.

use serde_json::{Value as Json, json};

use super::{
    context::{COMPONENT_LABEL, Context, INSTANCE_LABEL, NAME_LABEL},
    first,
    properties::CACHE_DIRECTORY,
    unless_empty,
};
use crate::values::Value;

pub(super) const DATA_DIRECTORY: &str = "/var/lib/redpanda/data";
pub(crate) const DATA_VOLUME: &str = "datadir";
const CACHE_VOLUME: &str = "tiered-storage-dir";

/// A directory that the broker writes to.
pub(super) struct Directory {
    pub volume: String,
    pub path: String,
    pub backing: Backing,
}

pub(super) enum Backing {
    Claim(Json),
    HostPath(String),
    Scratch { limit: Option<String> },
}

impl Directory {
    pub fn mount(&self) -> Json {
        json!({"name": self.volume, "mountPath": self.path})
    }

    /// Its entry among the pod's volumes. A claim template needs none.
    pub fn pod_volume(&self) -> Option<Json> {
        match &self.backing {
            Backing::Claim(_) => None,
            Backing::HostPath(path) => {
                Some(json!({"name": self.volume, "hostPath": {"path": path}}))
            }
            Backing::Scratch { limit } => {
                Some(json!({"name": self.volume, "emptyDir": {"sizeLimit": limit}}))
            }
        }
    }

    pub fn claim(&self) -> Option<&Json> {
        if let Backing::Claim(claim) = &self.backing { Some(claim) } else { None }
    }
}

/// The cluster properties for tiered storage. Their older place replaces the newer one whole.
pub(super) fn tiered_config<'a>(context: &Context<'a>) -> Value<'a> {
    first(context.values, &["storage.tieredConfig"])
        .unwrap_or_else(|| context.values.at("storage.tiered.config"))
}

/// The resource's schema lets the switch be a string too.
pub(super) fn is_tiered(context: &Context) -> bool {
    let switch = tiered_config(context).get("cloud_storage_enabled");
    switch.is_true() || switch.as_str() == Some("true")
}

/// The data directory, and then the cache if it has a volume of its own.
pub(super) fn directories(context: &mut Context) -> Vec<Directory> {
    let storage = context.values.get("storage");
    let volume = storage.get("persistentVolume");
    let backing = match storage.get("hostPath").as_str() {
        _ if volume.get("enabled").is_true() => {
            Backing::Claim(claim(context, DATA_VOLUME, &volume, &volume.get("size")))
        }
        Some(path) => Backing::HostPath(path.to_owned()),
        None => Backing::Scratch { limit: None },
    };
    let data = Directory { volume: DATA_VOLUME.into(), path: DATA_DIRECTORY.into(), backing };
    [data].into_iter().chain(cache(context)).collect()
}

fn cache(context: &mut Context) -> Option<Directory> {
    let values = context.values;
    let tiered = Some(values.at("storage.tiered")).filter(|_| is_tiered(context))?;
    let config = tiered_config(context);
    let (kind, size) = (tiered.get("mountType"), config.get("cloud_storage_cache_size"));
    let mut volume = CACHE_VOLUME;
    let backing = match (kind.as_str(), tiered.get("hostPath").as_str()) {
        (None | Some("none"), _) => return None,
        (Some("emptyDir"), _) => Backing::Scratch { limit: size.as_text() },
        (Some("hostPath"), Some(path)) => Backing::HostPath(path.to_owned()),
        (Some("persistentVolume"), _) => {
            volume = values.at("storage.persistentVolume.nameOverwrite").as_str().unwrap_or(volume);
            Backing::Claim(claim(context, volume, &tiered.get("persistentVolume"), &size))
        }
        _ => {
            let help = "use none, emptyDir, persistentVolume, or hostPath with its path";
            context.refuse(&kind, "it names no volume", help);
            return None;
        }
    };
    let stated =
        |holder: &Value| holder.get(CACHE_DIRECTORY).as_text().filter(|path| !path.is_empty());
    let path = stated(&values.at("config.node")).or(stated(&config));
    let path = path.unwrap_or_else(|| format!("{DATA_DIRECTORY}/cloud_storage_cache"));
    Some(Directory { volume: volume.to_owned(), path, backing })
}

/// It has upstream's labels, as a claim template cannot change.
fn claim(context: &Context, name: &str, settings: &Value, size: &Value) -> Json {
    let mut labels = context.values.get("commonLabels").labels();
    labels.extend(settings.get("labels").labels());
    let (app, instance) = (context.merged.app_name(), context.merged.release.name.clone());
    let own = [(NAME_LABEL, app.clone()), (COMPONENT_LABEL, app), (INSTANCE_LABEL, instance)];
    labels.extend(own.map(|(key, value)| (key.to_owned(), value)));
    let annotations = unless_empty(json!(settings.get("annotations").labels()));
    // The chart's way to ask for no class.
    let class =
        settings.get("storageClass").as_str().map(|class| if class == "-" { "" } else { class });
    json!({
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": class,
            "resources": {"requests": {"storage": size.as_text()}},
        },
    })
}

pub(super) fn deletes_retired_claims(context: &mut Context) -> bool {
    let policy = context.values.at("statefulset.persistentVolumeClaimRetentionPolicy");
    let [deleted, scaled] = ["whenDeleted", "whenScaled"].map(|key| policy.get(key));
    if deleted.as_str().is_some_and(|policy| policy != "Retain") {
        let help = "use Retain, and delete the claims yourself";
        context.refuse(&deleted, "it would delete the only copy of the data", help);
    }
    if scaled.as_str().is_some_and(|policy| !["Retain", "Delete"].contains(&policy)) {
        context.refuse(&scaled, "there is no such policy", "use Retain or Delete");
    }
    scaled.as_str() == Some("Delete")
}
