//! What a resource runs already, and what must therefore stay as it is.

use std::collections::BTreeMap;

use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_workload::{decode, items_of, text_of};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::{
    chart::{DEFAULT_LISTENER, INTERNAL_LISTENER},
    listener::Listener,
    lower::{BROKER, Labels},
    merged::Merged,
    version::tag_of,
};

/// On an adopted StatefulSet: its [`Inherited`], as JSON.
pub(crate) const INHERITED_ANNOTATION: &str = "portwarden.dev/inherited";

/// The listeners of an adopted cluster, by keys such as `kafka.default`.
pub(crate) type Inherited = BTreeMap<String, Was>;

/// How upstream ran a listener. Its versions differ in this where the values say nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Was {
    /// Whether clients could reach it.
    pub is_in_use: bool,
    pub has_tls: bool,
    pub has_login: bool,
}

#[derive(Default)]
pub(crate) struct Running {
    /// The StatefulSet, or else what was last applied.
    pub set: Option<Json>,
    /// `None` unless upstream made the cluster.
    pub inherited: Option<Inherited>,
}

impl Running {
    /// `get` looks up an object by its kind and name.
    pub fn read<E>(
        merged: &Merged,
        set: Option<Json>,
        get: impl Fn(&str, &str) -> Result<Option<Json>, E>,
    ) -> Result<Self, E> {
        let mut running = Self { set, inherited: None };
        if !running.is_upstreams() {
            let stored = running.annotation(INHERITED_ANNOTATION);
            running.inherited = stored.and_then(|text| serde_json::from_str(text).ok());
            return Ok(running);
        }
        let name = merged.full_name();
        let config = get("ConfigMap", &name);
        let shared = get("Service", &format!("{}-external", merged.service_name()));
        let (balancer, shared) = (get("Service", &format!("lb-{name}-0"))?, shared?);
        let config = config?
            .and_then(|map| serde_saphyr::from_str(map["data"]["redpanda.yaml"].as_str()?).ok());
        let service = shared.or(balancer);
        let was = |listener| {
            Some((Listener::key(listener), was(listener, config.as_ref(), service.as_ref())?))
        };
        running.inherited = Some(merged.listeners.iter().filter_map(was).collect());
        Ok(running)
    }

    /// Whether its StatefulSet is yet to be taken over.
    pub fn is_upstreams(&self) -> bool {
        self.set.as_ref().is_some_and(|set| set["metadata"]["labels"][WORKLOAD_LABEL].is_null())
    }

    pub fn inherited(&self, listener: &Listener) -> Option<Was> {
        self.inherited.as_ref()?.get(&listener.key()).copied()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.set.as_ref()?["metadata"]["annotations"][key].as_str()
    }

    pub fn spec(&self) -> &Json {
        self.set.as_ref().map_or(&Json::Null, |set| &set["spec"])
    }

    pub fn replicas(&self) -> Option<u32> {
        self.spec()["replicas"].as_u64()?.try_into().ok()
    }

    pub fn selector(&self) -> Option<Labels> {
        decode(&self.spec()["selector"]["matchLabels"]).ok()
    }

    pub fn tag(&self) -> Option<String> {
        tag_of(image_of(&self.spec()["template"]["spec"])).map(str::to_owned)
    }
}

/// The broker's image in a pod's spec.
pub(crate) fn image_of(pod: &Json) -> &str {
    let broker = items_of(&pod["containers"]).find(|container| container["name"] == BROKER);
    broker.map_or("", |broker| text_of(&broker["image"]))
}

/// `None` if upstream did not run it, or nothing says how.
fn was(listener: &Listener, config: Option<&Json>, service: Option<&Json>) -> Option<Was> {
    let has_port = |service: &Json| {
        items_of(&service["spec"]["ports"]).any(|port| port["name"] == listener.service_port_name())
    };
    let Some(config) = config else {
        // A default has a `tls` block, and asking for a login is the safer guess.
        let is_in_use = listener.name == DEFAULT_LISTENER && service.is_some_and(has_port);
        return is_in_use.then_some(Was { is_in_use, has_tls: true, has_login: true });
    };
    let [section, bound, tls] = listener.api.config_keys();
    let entry =
        |key: &str| items_of(&config[section][key]).find(|entry| entry["name"] == listener.name);
    let method = entry(bound)?["authentication_method"].as_str();
    Some(Was {
        // Where upstream made no Service, the user's own may lead there.
        is_in_use: listener.name == INTERNAL_LISTENER || service.is_none_or(has_port),
        has_tls: entry(tls).is_some_and(|tls| tls["enabled"] == true),
        has_login: method.is_some_and(|method| method != "none"),
    })
}
