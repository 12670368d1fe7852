//! Every request to the API server. All are reads.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use futures::AsyncReadExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DynamicObject, LogParams, TypeMeta};
use kube::{Api, Client};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use serde_json::json;
use tokio::sync::Semaphore;

use super::progress::Progress;
use super::{args::Args, edits, kinds::Kind};
use crate::connection;

pub const REQUESTS_AT_ONCE: usize = 12;
/// The API server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(75);
const LOG_LINES: i64 = 100;
const LOG_BYTES: i64 = 1 << 20;

pub struct Server {
    /// In words.
    pub name: String,
    client: Client,
    page_size: u32,
    /// The `apiVersion`s that it serves. A kind that it lacks may be forbidden too, which would be no gap.
    served: BTreeSet<String>,
    turns: Semaphore,
    progress: Progress,
}

pub enum Answer<T> {
    Given(T),
    NotFound,
    Forbidden,
    /// As when a CRD's conversion webhook is down.
    Unavailable,
}

impl Server {
    pub async fn connect(args: &Args) -> anyhow::Result<Self> {
        let mut config = args.connection.config().await?;
        config.read_timeout = Some(PATIENCE);
        if let Some(namespace) = &args.namespace {
            ensure!(can_be_a_name(namespace), "{namespace:?} cannot be the name of a namespace");
            config.default_namespace.clone_from(namespace);
        }
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let name = format!("the cluster at {}{port}", url.host().unwrap_or_default());
        let client = connection::client(config)?;
        let groups = client.list_api_groups().await.map_err(|error| plain(&error));
        let groups = groups.with_context(|| format!("cannot read {name}"))?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions);
        Ok(Self {
            client,
            name,
            page_size: args.chunk_size,
            served: versions
                .map(|version| version.group_version)
                .chain(["v1".to_owned()])
                .collect(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            progress: Progress::default(),
        })
    }

    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn log(&self, pod: &str, container: &str, previous: bool) -> Answer<String> {
        let params = LogParams {
            container: Some(container.to_owned()),
            previous,
            tail_lines: Some(LOG_LINES),
            limit_bytes: Some(LOG_BYTES),
            ..LogParams::default()
        };
        let pods = Api::<Pod>::default_namespaced(self.client.clone());
        let log = match pods.log_stream(pod, &params).await {
            Ok(log) => log,
            // There was no such run.
            Err(kube::Error::Api(status)) if status.code == 400 => return Answer::NotFound,
            Err(kube::Error::Api(status)) if status.code == 403 => return Answer::Forbidden,
            Err(_) => return Answer::Unavailable,
        };
        let mut bytes = Vec::new();
        match Box::pin(log).read_to_end(&mut bytes).await {
            Ok(_) => Answer::Given(String::from_utf8_lossy(&bytes).into_owned()),
            Err(_) => Answer::Unavailable,
        }
    }

    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> anyhow::Result<Answer<Vec<Object>>> {
        if !self.served.contains(&kind.resource.api_version) {
            return Ok(Answer::NotFound);
        }
        let (api, _turn) = (self.api(kind, namespace), self.turns.acquire().await?);
        let (mut objects, mut params) = (Vec::new(), kind.selection.clone().limit(self.page_size));
        loop {
            let page = match api.list(&params).await {
                Ok(page) => page,
                Err(error) => return refusal(&error, kind),
            };
            self.progress.add(page.items.len(), &kind.resource.plural);
            let items = page.items.into_iter().map(|item| essentials(item, kind));
            objects.extend(items.filter(kind.is_wanted));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(Answer::Given(objects));
            }
        }
    }

    pub async fn get(&self, object: &ObjectRef) -> anyhow::Result<Answer<Object>> {
        if !can_exist(object) {
            return Ok(Answer::NotFound);
        }
        let kind = Kind::new("v1", &object.kind);
        let found = self.api(&kind, object.namespace.as_deref()).get(&object.name).await;
        self.progress.add(found.iter().count(), &kind.resource.plural);
        found.map_or_else(
            |error| refusal(&error, &kind),
            |object| Ok(Answer::Given(essentials(object, &kind))),
        )
    }

    /// The object without its contents.
    pub async fn metadata(
        &self,
        kind: &Kind,
        object: &ObjectRef,
    ) -> anyhow::Result<Answer<Object>> {
        if !can_exist(object) {
            return Ok(Answer::NotFound);
        }
        let found = self.api(kind, object.namespace.as_deref()).get_metadata(&object.name).await;
        let bare = |metadata| DynamicObject { types: None, metadata, data: json!({}) };
        found.map_or_else(
            |error| refusal(&error, kind),
            |object| Ok(Answer::Given(essentials(bare(object.metadata), kind))),
        )
    }

    fn api(&self, kind: &Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource),
            None => Api::all_with(self.client.clone(), &kind.resource),
        }
    }
}

fn refusal<T>(error: &kube::Error, kind: &Kind) -> anyhow::Result<Answer<T>> {
    match error {
        kube::Error::Api(status) if status.code == 404 => Ok(Answer::NotFound),
        kube::Error::Api(status) if status.code == 403 => Ok(Answer::Forbidden),
        kube::Error::Api(status) if status.code >= 500 && !kind.is_built_in() => {
            Ok(Answer::Unavailable)
        }
        _ => Err(plain(error).context(format!("cannot read {}", kind.resource.plural))),
    }
}

fn plain(error: &kube::Error) -> anyhow::Error {
    anyhow!(portwarden_connection::cause(error))
}

/// An object without the copies of itself that its metadata holds.
fn essentials(mut object: DynamicObject, Kind { resource, .. }: &Kind) -> Object {
    // The items of a list come without their type.
    object.types =
        Some(TypeMeta { api_version: resource.api_version.clone(), kind: resource.kind.clone() });
    edits::drop_other_managers(&mut object.metadata);
    Object::from_json(&json!(object))
}

fn can_exist(object: &ObjectRef) -> bool {
    object.namespace.iter().chain([&object.name]).all(|name| can_be_a_name(name))
}

/// A name goes into a URL, where `../x` would be another object.
pub fn can_be_a_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
