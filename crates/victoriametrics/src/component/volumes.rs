//! Where a program keeps its data, and how it gets at Secrets and ConfigMaps.

use std::path::Path;

use portwarden_workload::{Input, InputKind, key_variable};
use serde_json::{Value, json};

use super::{Component, merge};
use crate::{
    config::SecretKey,
    spec::{Claim, Labels, Storage, or},
};

const KEYS_VOLUME: &str = "credentials";
const KEYS_DIRECTORY: &str = "/etc/vm/credentials";

impl Component {
    /// Mounts a volume, whose `source` is such as `{"emptyDir": {}}`. The user's volume of that name replaces it,
    /// and so does the user's mount of another volume at that path.
    pub fn mount(&mut self, name: &str, path: &str, mut source: Value) {
        let mut written = self.common.volume_mounts.iter();
        if !written.any(|mount| mount.mount_path == path && mount.name != name) {
            source["name"] = json!(name);
            self.volumes.push(source);
            self.mounts.push(json!({"name": name, "mountPath": path}));
        }
    }

    /// Like [`Self::mount`], for a directory of the node that the program only reads.
    pub fn read_from_node(&mut self, name: &str, path: &str) {
        self.mount(name, path, json!({"hostPath": {"path": path}}));
        if let Some(mount) = self.mounts.iter_mut().find(|mount| mount["name"] == name) {
            mount["readOnly"] = json!(true);
        }
    }

    /// Mounts a StatefulSet's claim at `path`, or else an `emptyDir` unless the user has a volume there. Returns the mount.
    pub fn store(
        &mut self,
        storage: Option<&Storage>,
        volume: &str,
        path: &str,
    ) -> Option<&mut Value> {
        if storage.is_none() && self.has_users_volume_at(path) {
            return None;
        }
        let mut name = volume;
        if let Some(Storage { volume_claim_template: Some(claim), empty_dir: None }) = storage {
            name = or(&claim.metadata.name, volume);
            self.add_claim(name, claim);
        } else {
            let empty_dir =
                storage.and_then(|storage| storage.empty_dir.clone()).unwrap_or_default();
            self.volumes.push(json!({"name": name, "emptyDir": empty_dir}));
        }
        Some(self.mounts.push_mut(json!({"name": name, "mountPath": path})))
    }

    /// Whether one of the user's own mounts holds `path`. Ours must not hide it.
    pub fn has_users_volume_at(&self, path: &str) -> bool {
        self.common.volume_mounts.iter().any(|mount| Path::new(path).starts_with(&mount.mount_path))
    }

    /// Where the volume `name` goes so as to hold `path`. If the user mounts it further up, the data lies in a
    /// directory of the volume, and a second mount at `path` would hide it.
    pub fn mount_point(&self, name: &str, path: &str) -> String {
        let mut own = self.common.volume_mounts.iter().filter(|mount| mount.name == name);
        let above = own.find(|mount| Path::new(path).starts_with(&mount.mount_path));
        above.map_or(path, |mount| &mount.mount_path).to_owned()
    }

    /// Adds `claimTemplates`, which the user mounts.
    pub fn add_claims(&mut self, claims: &[Claim]) {
        for claim in claims {
            self.add_claim(&claim.metadata.name, claim);
        }
    }

    fn add_claim(&mut self, name: &str, claim: &Claim) {
        let non_empty = |map: &Labels| (!map.is_empty()).then(|| map.clone());
        let mut template = json!({"spec": {"accessModes": ["ReadWriteOnce"]}});
        let metadata = json!({
            "name": Some(name).filter(|name| !name.is_empty()),
            "labels": non_empty(&claim.metadata.rest.labels),
            "annotations": non_empty(&claim.metadata.rest.annotations),
        });
        merge::merge(&mut template, json!({"metadata": metadata, "spec": claim.spec}));
        self.claims.push(template);
    }

    /// Makes one key of a Secret or ConfigMap a file, and returns its path. A change to it rolls the pods.
    pub fn file(&mut self, kind: InputKind, key: &SecretKey) -> String {
        let source = if kind == InputKind::Secret { "secret" } else { "configMap" };
        let path = format!("{source}/{}/{}", key.name, key.key);
        let items = json!([{"key": key.key, "path": path}]);
        let projection = json!({source: {"name": key.name, "items": items, "optional": key.optional.then_some(true)}});
        self.keys.insert(path.clone(), projection);
        format!("{KEYS_DIRECTORY}/{path}")
    }

    /// Makes such a key a variable, for a flag that takes no file, and returns the reference to it.
    pub fn variable(&mut self, kind: InputKind, key: &SecretKey) -> String {
        let (name, input) =
            (format!("CLIENT_NAME_{}", self.env.len()), Input { kind, name: key.name.clone() });
        self.env.push(key_variable(&name, input, &key.key, key.optional));
        format!("$({name})")
    }

    /// Mounts `secrets`, `configMaps` and the single keys, and returns the names of the first two's volumes.
    pub(super) fn mount_inputs(&mut self) -> Vec<String> {
        let mut volumes = Vec::new();
        for name in self.common.secrets.clone() {
            let (volume, source) =
                (volume_name("secret", &name), json!({"secret": {"secretName": name}}));
            self.mount(&volume, &format!("/etc/vm/secrets/{name}"), source);
            volumes.push(volume);
        }
        for name in self.common.config_maps.clone() {
            let (volume, source) =
                (volume_name("configmap", &name), json!({"configMap": {"name": name}}));
            self.mount(&volume, &format!("/etc/vm/configs/{name}"), source);
            volumes.push(volume);
        }
        if !self.keys.is_empty() {
            let sources: Vec<_> = self.keys.values().collect();
            self.mount(KEYS_VOLUME, KEYS_DIRECTORY, json!({"projected": {"sources": sources}}));
        }
        volumes.retain(|name| self.volumes.iter().any(|volume| volume["name"] == *name));
        volumes
    }

    /// The user's own volumes. As upstream, a change in one restarts nothing, unless the kubelet would never show it.
    pub(super) fn live_volumes(&self) -> Vec<String> {
        let others = self.common.containers.iter().chain(&self.common.init_containers);
        let mounts = others
            .flat_map(|container| container.volume_mounts.iter().flatten())
            .chain(&self.common.volume_mounts);
        let frozen =
            mounts.filter(|mount| mount.sub_path.is_some() || mount.sub_path_expr.is_some());
        let frozen: Vec<_> = frozen.map(|mount| &mount.name).collect();
        let readable = self.common.volumes.iter().filter(|volume| {
            volume.secret.is_some() || volume.config_map.is_some() || volume.projected.is_some()
        });
        readable.map(|volume| volume.name.clone()).filter(|name| !frozen.contains(&name)).collect()
    }
}

/// How another container gets at what [`Component::file`] provides.
pub(super) fn keys_mount() -> Value {
    json!({"name": KEYS_VOLUME, "mountPath": KEYS_DIRECTORY})
}

/// The name that upstream gives such a volume, by which the user's own containers may mount it.
fn volume_name(kind: &str, object: &str) -> String {
    let name: String = format!("{kind}-{object}").replace('.', "-").chars().take(63).collect();
    name.trim_end_matches('-').to_owned()
}
