//! Following one object by name.

use std::{fmt::Debug, future::ready};

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, Client, Resource,
    runtime::watcher::{self, DefaultBackoff, Event, watcher},
};
use serde::de::DeserializeOwned;

use crate::{Args, cluster::Cluster, config::Config};

pub enum Update {
    /// The content now; there may have been others since the last update.
    Listed(Config),
    /// The very next content.
    Changed(Config),
    Absent,
    Lost(String),
}

/// Never ends, if `args` name an object. After an error it lists again: a resumed watch would replay what the volume
/// has already passed.
pub fn updates<'a>(args: &'a Args, cluster: &'a Cluster) -> BoxStream<'a, Update> {
    let Some(name) = args.secret.as_ref().or(args.config_map.as_ref()) else {
        return stream::empty().boxed();
    };
    let pauses = std::iter::once(std::time::Duration::ZERO).chain(DefaultBackoff::default());
    let sessions = stream::iter(pauses).then(move |pause| async move {
        tokio::time::sleep(pause).await;
        match cluster.client().await {
            Ok(client) if args.secret.is_some() => session::<Secret>(client, name),
            Ok(client) => session::<ConfigMap>(client, name),
            Err(error) => stream::once(ready(Update::Lost(error.to_string()))).boxed(),
        }
    });
    sessions.flatten().boxed()
}

/// One list and its watch, up to and including the first error.
fn session<K>(client: Client, name: &str) -> BoxStream<'static, Update>
where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Into<Config>,
    K: Clone + Debug + DeserializeOwned + Send + 'static,
{
    // RBAC grants `list` and `watch` on one name only to a request with this selector.
    let config = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let events = watcher(Api::<K>::default_namespaced(client), config).boxed();
    let next = |state: Option<(BoxStream<'static, watcher::Result<Event<K>>>, bool)>| async move {
        let (mut events, mut listed) = state?;
        let update = loop {
            match events.next().await? {
                Ok(Event::Init) => listed = false,
                Ok(Event::InitApply(object)) => break Update::Listed(object.into()),
                Ok(Event::InitDone) if listed => {}
                Ok(Event::InitDone | Event::Delete(_)) => break Update::Absent,
                Ok(Event::Apply(object)) => break Update::Changed(object.into()),
                Err(error) => return Some((Update::Lost(error.to_string()), None)),
            }
        };
        Some((update, Some((events, true))))
    };
    stream::unfold(Some((events, false)), next).boxed()
}
