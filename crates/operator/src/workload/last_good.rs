//! Keeps what the pods accepted in Secrets, for a pod that starts while a newer config is rejected.
//!
//! It goes by a pod's report and that pod's own volumes, so it also works while the resource is paused or refused.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString,
    api::core::v1::{Pod, PodSpec, Secret},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams},
};
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_reloader::{
    last_good::{CONFIG, LastGood},
    report::{Report, ReportKey},
};
use portwarden_workload::{Followed, Projection, state_secrets};
use serde_json::json;
use tokio::sync::Mutex;

use super::observe;

/// Not that of the key, whose own apply would remove what it no longer names.
const FIELD_MANAGER: &str = "portwarden-last-good";

/// One pod's report.
pub(super) struct Witness<'a> {
    pub client: &'a Client,
    pub pod: &'a Pod,
    pub report: &'a Report,
    pub key: &'a ReportKey,
}

/// The Secrets that a pod mounts, by name. The first exists before the pods do; the others only for a large config.
type Stored = Vec<(String, Option<Secret>)>;

/// The keys of the config that pods with this spec last accepted.
pub(super) async fn config(
    client: &Client,
    namespace: &str,
    spec: &PodSpec,
) -> kube::Result<Option<BTreeMap<String, Vec<u8>>>> {
    let (_, last_good) = read(&Api::namespaced(client.clone(), namespace), spec).await?;
    Ok(last_good.config())
}

async fn read(secrets: &Api<Secret>, spec: &PodSpec) -> kube::Result<(Stored, LastGood)> {
    let mut stored = Stored::new();
    for name in state_secrets(&json!({"volumes": spec.volumes})) {
        let secret = secrets.get_opt(name).await?;
        let is_last = secret.is_none();
        stored.push((name.to_owned(), secret));
        if is_last {
            break;
        }
    }
    let data = stored.iter().filter_map(|(_, secret)| secret.as_ref()?.data.as_ref()).flatten();
    let last_good = LastGood::from_entries(data.map(|(name, value)| (name.as_str(), &value.0[..])));
    Ok((stored, last_good))
}

impl Witness<'_> {
    /// `turn` keeps the chunks of two archives from being mixed. Only the first pod to report a change needs it.
    pub async fn keep(&self, turn: &Mutex<()>) -> kube::Result<()> {
        if self.change().await?.is_none() {
            return Ok(());
        }
        let _turn = turn.lock().await;
        let Some((stored, next)) = self.change().await? else { return Ok(()) };
        match self.write(&stored, &next).await {
            // A quota or a policy must not also hide the pod's report.
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 413 | 422) => {
                let (namespace, pod) = (self.namespace(), self.pod.name_any());
                tracing::warn!(namespace, pod, status.code, "may not keep the last good config");
                Ok(())
            }
            result => result,
        }
    }

    async fn change(&self) -> kube::Result<Option<(Stored, LastGood)>> {
        let Some(spec) = &self.pod.spec else { return Ok(None) };
        let (stored, before) = read(&self.secrets(), spec).await?;
        let Followed { config, volumes } = Followed::of(spec);
        let mut current = Vec::new();
        for (name, sources) in [(CONFIG.to_owned(), config)].into_iter().chain(volumes) {
            current.push((name, self.files(&sources).await?));
        }
        let next = before.updated(current, self.report, self.key);
        Ok((next != before).then_some((stored, next)))
    }

    /// What the kubelet would put into a volume of these.
    async fn files(&self, sources: &[Projection]) -> kube::Result<BTreeMap<String, Vec<u8>>> {
        let mut files = BTreeMap::new();
        for Projection { input, items } in sources {
            let object = observe::read_input(self.client, self.namespace(), input).await?;
            let data = object.as_ref().map(portwarden_engine::contents).unwrap_or_default().data;
            if items.is_empty() {
                files.extend(data);
            } else {
                let chosen =
                    items.iter().filter_map(|item| Some((&item.path, data.get(&item.key)?)));
                files.extend(chosen.map(|(path, content)| (path.clone(), content.clone())));
            }
        }
        Ok(files)
    }

    async fn write(&self, stored: &Stored, next: &LastGood) -> kube::Result<()> {
        let Some((_, Some(first))) = stored.first() else { return Ok(()) };
        let volumes = json!({"volumes": self.pod.spec.as_ref().map(|spec| &spec.volumes)});
        let (names, chunks) = (state_secrets(&volumes), next.chunks());
        if chunks.len() > names.len() {
            tracing::warn!(secret = first.name_any(), "the last good config is too large to keep");
            return Ok(());
        }
        let is_ours = |secret: &Secret| secret.owner_references() == first.owner_references();
        let unused = stored.iter().skip(chunks.len()).filter_map(|(_, secret)| secret.as_ref());
        let unused: Vec<_> = unused.filter(|secret| is_ours(secret)).collect();
        for (index, (name, (entry, chunk))) in names.iter().zip(chunks).enumerate().rev() {
            let metadata = if index == 0 {
                // So that it is not made anew without its key.
                json!({"name": name, "uid": first.metadata.uid})
            } else {
                let labels = json!({WORKLOAD_LABEL: first.labels().get(WORKLOAD_LABEL)});
                json!({"name": name, "labels": labels, "ownerReferences": first.owner_references()})
            };
            if self.secrets().get_metadata_opt(name).await?.is_some_and(|live| {
                live.owner_references() != first.owner_references()
                    && live.labels().get(WORKLOAD_LABEL) != first.labels().get(WORKLOAD_LABEL)
            }) {
                tracing::warn!(
                    secret = name,
                    "cannot keep the last good config: the name is taken"
                );
                return Ok(());
            }
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {entry: ByteString(chunk)}});
            let params = PatchParams::apply(FIELD_MANAGER).force();
            self.secrets().patch_metadata(name, &params, &Patch::Apply(secret)).await?;
        }
        for secret in unused {
            self.secrets().delete_opt(&secret.name_any(), &DeleteParams::default()).await?;
        }
        Ok(())
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.client.clone(), self.namespace())
    }

    fn namespace(&self) -> &str {
        self.pod.metadata.namespace.as_deref().unwrap_or_default()
    }
}
