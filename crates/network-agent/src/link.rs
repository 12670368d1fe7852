//! Every request about the node's NodeNetwork.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Client, Config,
    api::{ListParams, Object, Patch, PatchParams, WatchEvent, WatchParams},
};
use portwarden_connection::cause;
use portwarden_network::{Assignment, Report, Spec, node_networks};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

const MANAGER: &str = "portwarden-network";
const TIMEOUT: Duration = Duration::from_secs(10);
/// The API server ends a watch after this long. One that lasts longer has lost its connection.
const WATCH_SECONDS: u32 = 240;
/// More than any MTU, so that a path that drops full packets fails the proof.
const PROOF_BYTES: usize = 70_000;

/// The status stays as JSON, as another version may have written it.
type NodeNetwork = Object<Spec, Value>;

/// How to reach one NodeNetwork. Each use makes a new connection.
#[derive(Clone)]
pub(crate) struct Address {
    config: Config,
    node: String,
}

impl Address {
    fn connect(&self) -> Result<Api<NodeNetwork>> {
        let client = Client::try_from(self.config.clone()).map_err(|error| plain(&error))?;
        Ok(Api::all_with(client, &node_networks()))
    }

    async fn write(&self, status: Value, params: PatchParams) -> Result<NodeNetwork> {
        let kind = node_networks();
        let patch = Patch::Apply(
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "status": status}),
        );
        self.connect()?
            .patch_status(&self.node, &params.force(), &patch)
            .await
            .map_err(|error| plain(&error))
    }

    /// Sends and receives full packets, in a dry run that needs etcd's quorum. Returns the id of the present assignment.
    pub async fn prove(&self) -> Result<Option<String>> {
        let params = PatchParams::apply("portwarden-proof").dry_run();
        let answer = self.write(json!({"proof": "x".repeat(PROOF_BYTES)}), params).await?;
        Ok(answer.spec.assignment.map(|assignment| assignment.id))
    }
}

/// Follows the NodeNetwork.
pub(crate) struct Link {
    pub address: Address,
    /// As it was last seen.
    object: Option<NodeNetwork>,
    /// With the time at which to give it up.
    watch: Option<(BoxStream<'static, kube::Result<WatchEvent<NodeNetwork>>>, Instant)>,
}

impl Link {
    pub fn new(mut config: Config, node: &str) -> Self {
        config.default_retry = false;
        Self { address: Address { config, node: node.to_owned() }, object: None, watch: None }
    }

    pub fn assignment(&self) -> Option<&Assignment> {
        self.object.as_ref()?.spec.assignment.as_ref()
    }

    pub fn reconnect(&mut self) {
        self.watch = None;
    }

    /// Writes the report unless the object has it. Returns whether it has it now.
    pub async fn publish(&mut self, report: &Report) -> Result<bool> {
        let (Some(object), report) = (&self.object, json!(report)) else { return Ok(false) };
        if object.status.as_ref() != Some(&report) {
            let written =
                timeout(TIMEOUT, self.address.write(report, PatchParams::apply(MANAGER))).await;
            let status = written.context("the API server did not answer in time")??.status;
            self.object.iter_mut().for_each(|object| object.status.clone_from(&status));
        }
        Ok(true)
    }

    /// Returns when there is a new assignment or a new object, or at the latest after `patience`.
    pub async fn follow(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        let identity = |link: &Self| {
            link.object.as_ref().map(|own| (own.metadata.uid.clone(), own.metadata.generation))
        };
        let before = identity(self);
        while identity(self) == before {
            match timeout_at(deadline, self.next_event()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => {
                    tracing::warn!("cannot watch the NodeNetwork: {error:#}");
                    self.watch = None;
                    return sleep_until(deadline).await;
                }
                Err(_) => return,
            }
        }
    }

    async fn start_watch(&mut self) -> Result<()> {
        let (api, fields) =
            (self.address.connect()?, format!("metadata.name={}", self.address.node));
        let list = api
            .list(&ListParams::default().fields(&fields))
            .await
            .map_err(|error| plain(&error))?;
        let params = WatchParams::default().fields(&fields).timeout(WATCH_SECONDS);
        let events = api.watch(&params, &list.metadata.resource_version.unwrap_or_default()).await;
        let end = Instant::now() + Duration::from_secs(WATCH_SECONDS.into()) + TIMEOUT;
        self.watch = Some((events.map_err(|error| plain(&error))?.boxed(), end));
        self.object = list.items.into_iter().next();
        Ok(())
    }

    async fn next_event(&mut self) -> Result<()> {
        let Some((events, end)) = &mut self.watch else { return self.start_watch().await };
        match timeout_at(*end, events.next()).await.context("the connection is dead")? {
            Some(Ok(WatchEvent::Added(object) | WatchEvent::Modified(object))) => {
                self.object = Some(object);
            }
            Some(Ok(WatchEvent::Deleted(_))) => self.object = None,
            Some(Ok(WatchEvent::Bookmark(_))) => {}
            Some(Ok(WatchEvent::Error(status))) => return Err(anyhow!("{}", status.message)),
            Some(Err(error)) => return Err(plain(&error)),
            None => {
                self.watch = None;
                // An API server that is shutting down ends each watch at once.
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
        Ok(())
    }
}

fn plain(error: &kube::Error) -> anyhow::Error {
    anyhow!(cause(error))
}
