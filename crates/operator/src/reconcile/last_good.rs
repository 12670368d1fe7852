//! Keeps what the pods accepted in Secrets, for a pod that starts while a newer config is rejected.
//!
//! It goes by a pod's report and that pod's own volumes, so it also works while the resource is paused or refused.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString,
    api::core::v1::{Pod, Secret},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams},
};
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_plan::{Halt, Snapshot, all, last_good};
use portwarden_reloader::{
    last_good::{CONFIG, LastGood},
    report::{Report, ReportKey},
};
use portwarden_workload::{Followed, Projection, state_secrets};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::api;

/// Not that of the key, whose own apply would remove what it no longer names.
const FIELD_MANAGER: &str = "portwarden-last-good";

/// One pod's report.
pub(super) struct Reporter<'a> {
    pub client: &'a Client,
    pub pod: &'a Pod,
    pub report: &'a Report,
    pub key: &'a ReportKey,
}

/// The Secrets that hold the last good config, and what they should hold. The first exists before the pods do.
type Change = (Vec<DynamicObject>, LastGood);

impl Reporter<'_> {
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

    async fn change(&self) -> kube::Result<Option<Change>> {
        let mut snapshot = Snapshot::default();
        loop {
            match self.plan(&snapshot) {
                Err(Halt::Failed(error)) => return Err(error),
                Err(Halt::Pending) => {}
                outcome => return Ok(outcome.ok().flatten()),
            }
            api::fetch(self.client, &mut snapshot).await?;
        }
    }

    fn plan(&self, api: &Snapshot) -> Result<Option<Change>, Halt> {
        let Some(spec) = &self.pod.spec else { return Ok(None) };
        let Followed { config, volumes } = Followed::of(spec);
        let followed = [(CONFIG.to_owned(), config)].into_iter().chain(volumes);
        let current = all(followed.map(|(name, sources)| Ok((name, self.files(api, &sources)?))));
        let (before, stored) = last_good::read(api, self.namespace(), &self.volumes())?;
        let next = before.updated(current?, self.report, self.key);
        Ok((next != before).then(|| (stored.into_iter().cloned().collect(), next)))
    }

    fn volumes(&self) -> Value {
        json!({"volumes": self.pod.spec.as_ref().map(|spec| &spec.volumes)})
    }

    /// What the kubelet would put into a volume of these.
    fn files(
        &self,
        api: &Snapshot,
        sources: &[Projection],
    ) -> Result<BTreeMap<String, Vec<u8>>, Halt> {
        let mut files = BTreeMap::new();
        for Projection { input, items, .. } in sources {
            let data = api.contents(&input.within(self.namespace()))?.unwrap_or_default().data;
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

    async fn write(&self, stored: &[DynamicObject], next: &LastGood) -> kube::Result<()> {
        let Some(first) = stored.first() else { return Ok(()) };
        let volumes = self.volumes();
        let (names, chunks) = (state_secrets(&volumes), next.chunks());
        if chunks.len() > names.len() {
            tracing::warn!(secret = first.name_any(), "the last good config is too large to keep");
            return Ok(());
        }
        let is_ours =
            |secret: &&DynamicObject| secret.owner_references() == first.owner_references();
        let unused: Vec<_> = stored.iter().skip(chunks.len()).filter(is_ours).collect();
        for (index, (name, (entry, chunk))) in names.iter().zip(chunks).enumerate().rev() {
            let metadata = if index == 0 {
                // So that it is not recreated without its key.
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
