//! Reads as much of a cluster as the user may, and notes the rest. No request writes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures::{AsyncReadExt, StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DynamicObject, LogParams, TypeMeta};
use kube::{Api, Client};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_sockets::{LEASE, LEASE_NAMESPACE, is_held, note_write_time};
use serde_json::json;
use tokio::sync::Semaphore;

use super::kinds::{Kind, is_namespaced};
use super::{args::Args, edits, snapshot::PLACE};
use crate::progress::Progress;
use crate::report::count;
use crate::{connection, input::Unchecked, report::list};

const REQUESTS_AT_ONCE: usize = 12;
/// The API server gives up on a request after a minute.
const TIMEOUT: Duration = Duration::from_secs(75);
const LOG_LINES: i64 = 100;
const LOG_BYTES: i64 = 1 << 20;

pub struct Reader {
    /// In words.
    pub server: String,
    client: Client,
    page_size: u32,
    /// The `apiVersion`s that it serves. A kind that it lacks may be forbidden too, which would be no gap.
    served: BTreeSet<String>,
    turns: Semaphore,
    progress: Progress,
    /// Where to list a kind that may not be listed as a whole.
    namespaces: BTreeSet<String>,
    listed: RefCell<BTreeSet<String>>,
    unchecked: RefCell<BTreeSet<Unchecked>>,
}

enum Answer<T> {
    Given(T),
    NotFound,
    Forbidden,
    /// As when a CRD's conversion webhook is down.
    Unavailable,
}

type Listed = Answer<Vec<Object>>;

impl Reader {
    pub async fn connect(args: &Args) -> anyhow::Result<Self> {
        let mut config = args.connection.config(args.namespace.as_deref()).await?;
        config.read_timeout = Some(TIMEOUT);
        if let Some(namespace) = &args.namespace {
            ensure!(can_be_a_name(namespace), "{namespace:?} cannot be the name of a namespace");
        }
        let url = &config.cluster_url;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("the cluster at {}{port}", url.host().unwrap_or_default());
        let client = connection::client(config)?;
        let groups = client.list_api_groups().await.map_err(|error| plain(&error));
        let groups = groups.with_context(|| format!("cannot read {server}"))?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions);
        Ok(Self {
            server,
            client,
            page_size: args.chunk_size,
            served: versions.map(|version| version.group_version).chain(["v1".into()]).collect(),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
            progress: Progress::default(),
            namespaces: BTreeSet::new(),
            listed: RefCell::default(),
            unchecked: RefCell::default(),
        })
    }

    /// That of `--namespace`, or else of the context.
    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Lists the Namespaces. Where that is forbidden, the `likely` ones stand in for them.
    pub async fn namespaces(&mut self, likely: Vec<String>) -> anyhow::Result<Vec<Object>> {
        let mut found = self.list(&Kind::new("v1", "Namespace")).await?;
        if self.has_listed("Namespace") {
            self.namespaces = found.iter().map(|each| each.reference().name.clone()).collect();
            return Ok(found);
        }
        self.namespaces = likely.into_iter().filter(|name| can_be_a_name(name)).collect();
        for name in &self.namespaces {
            if let Answer::Given(one) = self.get(&ObjectRef::new("Namespace", None, name)).await? {
                found.push(one);
            }
        }
        Ok(found)
    }

    pub fn may_exist(&self, namespace: &str) -> bool {
        !self.has_listed("Namespace") || self.namespaces.contains(namespace)
    }

    /// The objects of a kind, in every namespace where they may be listed.
    pub async fn list(&self, kind: &Kind) -> anyhow::Result<Vec<Object>> {
        let name = &kind.resource.kind;
        match self.pages(kind, None).await? {
            Answer::Forbidden if is_namespaced(name) => {}
            answer => return Ok(self.settle(kind, answer, None)),
        }
        let answers = stream::iter(&self.namespaces).map(|name| self.pages(kind, Some(name)));
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        let (mut objects, mut allowed) = (Vec::new(), Vec::new());
        for (namespace, answer) in self.namespaces.iter().zip(answers) {
            match answer {
                Answer::Given(found) => objects.extend(found),
                Answer::NotFound => return Ok(Vec::new()),
                Answer::Forbidden | Answer::Unavailable => continue,
            }
            allowed.push(namespace.clone());
        }
        if !self.has_listed("Namespace") || allowed.len() < self.namespaces.len() {
            let part = (!allowed.is_empty()).then(|| format!("outside {}", list(&allowed)));
            self.settle(kind, Answer::Forbidden, part);
        }
        Ok(objects)
    }

    pub async fn list_in(&self, kind: &Kind, namespace: &str) -> anyhow::Result<Vec<Object>> {
        Ok(self.try_list_in(kind, namespace).await?.unwrap_or_default())
    }

    /// Absent if they cannot be listed.
    pub async fn try_list_in(
        &self,
        kind: &Kind,
        namespace: &str,
    ) -> anyhow::Result<Option<Vec<Object>>> {
        let answer = self.pages(kind, Some(namespace)).await?;
        let is_given = matches!(answer, Answer::Given(_));
        Ok(Some(self.settle(kind, answer, Some(format!("in {namespace}")))).filter(|_| is_given))
    }

    pub fn has_listed(&self, kind: &str) -> bool {
        self.listed.borrow().contains(kind)
    }

    /// An object of the core group without which there is nothing to do.
    pub async fn require(&self, object: &ObjectRef) -> anyhow::Result<Object> {
        match self.get(object).await? {
            Answer::Given(found) => Ok(found),
            Answer::NotFound => bail!("{} has no {object}", self.server),
            Answer::Forbidden | Answer::Unavailable => bail!("you may not get {object}"),
        }
    }

    /// ConfigMaps and Secrets: those that were found, and those that do not exist.
    pub async fn inputs(
        &self,
        wanted: BTreeSet<ObjectRef>,
    ) -> anyhow::Result<(Vec<Object>, Vec<ObjectRef>)> {
        let answers = stream::iter(&wanted).map(|input| self.get(input));
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(self.sort_out(wanted.iter().zip(answers)))
    }

    /// The metadata of the live objects that have the names of these.
    pub async fn namesakes(&self, objects: &[&Object]) -> anyhow::Result<Vec<Object>> {
        let answers = stream::iter(objects).map(|object| self.metadata(object));
        let answers: Vec<_> = answers.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        Ok(self.sort_out(objects.iter().map(|object| object.reference()).zip(answers)).0)
    }

    fn sort_out<'a>(
        &self,
        answers: impl Iterator<Item = (&'a ObjectRef, Answer<Object>)>,
    ) -> (Vec<Object>, Vec<ObjectRef>) {
        let (mut found, mut absent) = (Vec::new(), Vec::new());
        for (name, answer) in answers {
            match answer {
                Answer::Given(object) => found.push(object),
                Answer::NotFound => absent.push(name.clone()),
                _ => self.note("you may not get this object", name.to_string(), None),
            }
        }
        (found, absent)
    }

    /// The end of what a container wrote in its current or its previous run.
    pub async fn log(&self, pod: &str, container: &str, previous: bool) -> String {
        let params = LogParams {
            container: Some(container.to_owned()),
            previous,
            tail_lines: Some(LOG_LINES),
            limit_bytes: Some(LOG_BYTES),
            ..LogParams::default()
        };
        let (pods, mut bytes) = (Api::<Pod>::default_namespaced(self.client.clone()), Vec::new());
        let read = async {
            let log = pods.log_stream(pod, &params).await?;
            Box::pin(log).read_to_end(&mut bytes).await.map_err(kube::Error::ReadEvents)
        };
        let reason = match read.await {
            Ok(_) => return String::from_utf8_lossy(&bytes).into_owned(),
            // There was no such run.
            Err(kube::Error::Api(status)) if status.code == 400 => return String::new(),
            Err(kube::Error::Api(status)) if status.code == 403 => "you may not read its log",
            Err(_) => "its node does not hand out its log",
        };
        self.note(reason, format!("container {container}"), None);
        String::new()
    }

    /// Whether the operator vouches for the SocketReports. If not, that is noted.
    pub async fn has_fresh_sockets(&self) -> bool {
        let lease = Api::<Lease>::namespaced(self.client.clone(), LEASE_NAMESPACE).get(LEASE).await;
        let is_fresh = lease.is_ok_and(|lease| is_held(&lease, Timestamp::now()));
        if !is_fresh {
            let reason = "the operator does not keep these reports up to date";
            self.note(reason, "SocketReport".to_owned(), None);
        }
        is_fresh
    }

    /// For requests that this does not make itself.
    pub fn pods_in(&self, namespace: &str) -> Api<Pod> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// What could not be read.
    pub fn finish(self) -> Vec<Unchecked> {
        self.unchecked.take().into_iter().collect()
    }

    fn settle(&self, kind: &Kind, answer: Listed, part: Option<String>) -> Vec<Object> {
        let name = kind.resource.kind.clone();
        match answer {
            Answer::Given(objects) => return objects,
            Answer::NotFound => {}
            Answer::Forbidden => self.note("you may not list this kind", name, part),
            Answer::Unavailable => self.note("the API server fails to list this kind", name, part),
        }
        Vec::new()
    }

    pub fn note(&self, reason: &str, object: String, part: Option<String>) {
        let whole = Unchecked::new(reason, PLACE, None, Some(object));
        self.unchecked.borrow_mut().insert(Unchecked { parts: Vec::from_iter(part), ..whole });
    }

    async fn pages(&self, kind: &Kind, namespace: Option<&str>) -> anyhow::Result<Listed> {
        if !self.served.contains(&kind.resource.api_version) {
            return Ok(Answer::NotFound);
        }
        let (api, _turn) = (self.api(kind, namespace), self.turns.acquire().await?);
        let (mut objects, mut params) = (Vec::new(), kind.selection.clone().limit(self.page_size));
        loop {
            let page = match api.list(&params).await {
                Ok(page) => page,
                Err(error) => {
                    return Ok(match refusal(&error, kind)? {
                        Answer::Forbidden
                            if namespace.is_none()
                                && !kind.is_built_in()
                                && self.lacks(kind).await =>
                        {
                            Answer::NotFound
                        }
                        answer => answer,
                    });
                }
            };
            self.note_progress(page.items.len(), kind);
            let items = page.items.into_iter().map(|item| essentials(item, kind));
            objects.extend(items.filter(kind.is_wanted));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                self.listed.borrow_mut().insert(kind.resource.kind.clone());
                return Ok(Answer::Given(objects));
            }
        }
    }

    /// Whether a group that it serves has no such kind, as when a part of Portwarden is not installed.
    async fn lacks(&self, Kind { resource, .. }: &Kind) -> bool {
        let served = self.client.list_api_group_resources(&resource.api_version).await;
        served.is_ok_and(|all| all.resources.iter().all(|own| own.name != resource.plural))
    }

    fn note_progress(&self, objects: usize, kind: &Kind) {
        let plural = &kind.resource.plural;
        self.progress.add(objects, |all| {
            format!("Reading the cluster: {}, now {plural}", count(all, "object"))
        });
    }

    async fn get(&self, object: &ObjectRef) -> anyhow::Result<Answer<Object>> {
        if !can_exist(object) {
            return Ok(Answer::NotFound);
        }
        let kind = Kind::new("v1", &object.kind);
        let found = self.api(&kind, object.namespace.as_deref()).get(&object.name).await;
        self.note_progress(found.iter().count(), &kind);
        answer(found, &kind)
    }

    /// The live version of an object, without its contents.
    async fn metadata(&self, like: &Object) -> anyhow::Result<Answer<Object>> {
        let (kind, object) = (Kind::new(like.api_version(), like.kind()), like.reference());
        if !can_exist(object) {
            return Ok(Answer::NotFound);
        }
        let found = self.api(&kind, object.namespace.as_deref()).get_metadata(&object.name).await;
        let bare = |metadata| DynamicObject { types: None, metadata, data: json!({}) };
        answer(found.map(|object| bare(object.metadata)), &kind)
    }

    fn api(&self, kind: &Kind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource),
            None => Api::all_with(self.client.clone(), &kind.resource),
        }
    }
}

fn answer(found: kube::Result<DynamicObject>, kind: &Kind) -> anyhow::Result<Answer<Object>> {
    found.map_or_else(|error| refusal(&error, kind), |one| Ok(Answer::Given(essentials(one, kind))))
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
    if matches!(resource.kind.as_str(), "ConfigMap" | "Secret") {
        note_write_time(&mut object.metadata);
    }
    edits::drop_other_managers(&mut object.metadata);
    Object::from_json(&json!(object))
}

fn can_exist(object: &ObjectRef) -> bool {
    // The names of roles and their bindings may have colons.
    object.namespace.iter().all(|name| can_be_a_name(name))
        && object.name.split(':').all(can_be_a_name)
}

/// A name goes into a URL, where `../x` would be another object.
fn can_be_a_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
