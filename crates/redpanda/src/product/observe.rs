//! Reads a cluster's StatefulSet, its pods, and what its brokers say.

mod probes;

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1 as core};
use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_plan::{Halt, Owner, Snapshot, all_flat};
use portwarden_rollout::{Pod, Set};
use portwarden_workload::{decode, items_of};

use serde_json::{Value, json};

use super::journal::Journal;
use crate::{
    admin::{Access, Admin, Failure, NodeId, replies},
    brokers::{BrokerPod, Cluster, Intent, Node, Overview},
    lower::{BROKER, DATA_VOLUME, Labels},
    version::Feature,
};

/// On a claim: the id of the broker that has left the cluster, and whose data it has.
pub(super) const RETIRED_ANNOTATION: &str = "portwarden.dev/decommissioned-broker";

pub(super) struct Brokers<'a> {
    api: &'a Snapshot,
    owner: &'a Owner<'a>,
    pub live: &'a DynamicObject,
    pub set: Set,
    pods: Vec<Seen<'a>>,
    /// Or why no controller could be asked.
    pub view: Result<View<'a>, String>,
}

struct Seen<'a> {
    pod: Pod,
    is_started: bool,
    /// `None` unless the broker's container runs.
    admin: Option<Admin<'a>>,
    id: Option<Result<Option<NodeId>, Failure>>,
}

/// What the controller says. It is the one broker that is never behind, and that redirects no write.
pub(super) struct View<'a> {
    pub controller: Admin<'a>,
    health: replies::Health,
    pub members: Vec<replies::Broker>,
    pub configs: Vec<replies::ConfigStatus>,
}

fn selector(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

pub(super) fn pods<'a>(
    api: &'a Snapshot,
    owner: &Owner,
    labels: &Labels,
) -> Result<&'a [DynamicObject], Halt> {
    api.list("Pod", owner.namespace(), &selector(labels))
}

/// The data claims of a StatefulSet, with their ordinals.
pub(super) fn claims<'a>(
    api: &'a Snapshot,
    owner: &Owner,
    set: &str,
    labels: &Labels,
) -> Result<Vec<(u32, &'a DynamicObject)>, Halt> {
    // One that was made for another selector, or by hand, counts too.
    let instance = labels.iter().filter(|(key, _)| key.ends_with("/instance"));
    let instance = selector(&instance.map(|(key, value)| (key.clone(), value.clone())).collect());
    let (claims, prefix) = (
        api.list("PersistentVolumeClaim", owner.namespace(), &instance)?,
        format!("{DATA_VOLUME}-{set}-"),
    );
    Ok(claims
        .iter()
        .filter_map(|claim| Some((claim.name_any().strip_prefix(&prefix)?.parse().ok()?, claim)))
        .collect())
}

fn broker_status(pod: &DynamicObject) -> &Value {
    let mut statuses = items_of(&pod.data["status"]["containerStatuses"]);
    statuses.find(|status| status["name"] == BROKER).unwrap_or(&Value::Null)
}

pub(super) fn is_started(pod: &DynamicObject) -> bool {
    broker_status(pod)["started"] == true
}

impl<'a> Brokers<'a> {
    /// `None` while there is no StatefulSet. `access` is for the pods that upstream made, which carry none.
    pub fn observe(
        api: &'a Snapshot,
        owner: &'a Owner<'a>,
        name: &str,
        access: Option<&Access>,
    ) -> Result<Option<Self>, Halt> {
        let is_own = |set: &&DynamicObject| {
            set.name_any() == name && set.metadata.deletion_timestamp.is_none()
        };
        let Some(earlier) = api.get(&owner.id.sibling("StatefulSet", name))?.filter(is_own) else {
            return Ok(None);
        };
        let labels = decode(&earlier.data["spec"]["selector"]["matchLabels"]).unwrap_or_default();
        let listed = pods(api, owner, &labels)?;
        // It is read after the pods, so that no pod is newer than its spec. Upstream's lacks the label.
        let later =
            api.list("StatefulSet", owner.namespace(), &format!("{WORKLOAD_LABEL}={name}"))?;
        let live = later.iter().find(is_own).unwrap_or(earlier);
        let Ok(typed) = decode::<StatefulSet>(&typed_json(live, "apps/v1", "StatefulSet")) else {
            return Ok(None);
        };

        let current = Access::of(&live.data["spec"]["template"]["metadata"]).or(access.cloned());
        let uid = live.uid().unwrap_or_default();
        let pods =
            all_flat(listed.iter().map(|pod| Seen::of(api, owner, &uid, pod, current.as_ref())))?;
        let view = View::find(&pods)?;
        Ok(Some(Self { api, owner, live, set: Set::from(&typed), pods, view }))
    }

    pub fn has_leaver(&self, intent: &Intent) -> bool {
        let mut members = self.view.iter().flat_map(|view| &view.members);
        members.any(|member| {
            is_leaving(member) && intent.leaver.is_some_and(|own| own.id == member.node_id)
        })
    }

    /// `restarts` says whether a broker restarts for the cluster properties that ask for it.
    pub fn cluster(
        &self,
        journal: &Journal,
        wanted: Option<u32>,
        restarts: bool,
        lack: Option<String>,
    ) -> Cluster {
        let pod = |seen: &Seen| {
            let id = seen.id.clone().and_then(Result::ok).flatten();
            let mut configs = self.view.iter().flat_map(|view| &view.configs);
            // A flag that outlasts the restart must not bring on another.
            let is_older =
                journal.properties.as_ref().is_some_and(|written| seen.pod.created <= written.at);
            let asks = configs.any(|status| Some(status.node_id) == id && status.restart);
            BrokerPod {
                pod: seen.pod.clone(),
                id,
                is_started: seen.is_started,
                needs_restart: restarts && asks && is_older,
            }
        };
        let volumes = &self.live.data["spec"]["template"]["spec"]["volumes"];
        let is_scratch =
            |volume: &Value| volume["name"] == DATA_VOLUME && volume["emptyDir"].is_object();
        Cluster {
            now: self.api.now.as_second(),
            set: self.set.clone(),
            pods: self.pods.iter().map(pod).collect(),
            overview: self
                .view
                .as_ref()
                .map(|view| view.overview(&self.set.name))
                .map_err(Clone::clone),
            wanted,
            intent: journal.intent.clone(),
            lack,
            keeps_data: !items_of(volumes).any(is_scratch),
        }
    }
}

/// The items of a list come without their type.
fn typed_json(object: &DynamicObject, api_version: &str, kind: &str) -> Value {
    let mut json = json!(object);
    (json["apiVersion"], json["kind"]) = (json!(api_version), json!(kind));
    json
}

fn is_leaving(member: &replies::Broker) -> bool {
    member.membership_status != "active"
}

/// Accounts are the cluster's, so the newest spec knows the one to use. Its password may not have been set yet, though.
fn ways_in(own: Option<Access>, current: Option<&Access>) -> Vec<Access> {
    let (Some(own), Some(login)) = (&own, current.and_then(|current| current.login.as_ref()))
    else {
        return own.or(current.cloned()).into_iter().collect();
    };
    let has_moved = own.login.as_ref().is_some_and(|old| old.user == login.user && old != login);
    let newest = Access { login: Some(login.clone()), ..own.clone() };
    [newest].into_iter().chain(has_moved.then(|| own.clone())).collect()
}

impl<'a> Seen<'a> {
    fn of(
        api: &'a Snapshot,
        owner: &Owner,
        set_uid: &str,
        live: &DynamicObject,
        current: Option<&Access>,
    ) -> Result<Option<Self>, Halt> {
        let json = typed_json(live, "v1", "Pod");
        let pod = decode::<core::Pod>(&json).ok().and_then(|pod| Pod::owned_by(set_uid, &pod));
        let Some(pod) = pod else { return Ok(None) };
        let runs = broker_status(live)["state"]["running"].is_object();
        let ip = json["status"]["podIP"].as_str().filter(|_| runs).and_then(|ip| ip.parse().ok());
        let (mut admin, mut id) = (None, None);
        for (access, ip) in
            ways_in(Access::of(&json["metadata"]), current).iter().zip(ip.iter().cycle())
        {
            let opened = access.open(api, &owner.id.sibling("Pod", &pod.name), *ip)?;
            let answer = opened.get::<replies::NodeConfig>("node_config")?;
            let is_denied = answer.as_ref().is_err_and(Failure::is_denied);
            (admin, id) = (Some(opened), Some(answer.map(|config| config.node_id)));
            if !is_denied {
                break;
            }
        }
        Ok(Some(Self { pod, is_started: is_started(live), admin, id }))
    }
}

impl<'a> View<'a> {
    fn find(pods: &[Seen<'a>]) -> Result<Result<Self, String>, Halt> {
        let answering =
            pods.iter().filter_map(|seen| Some((seen.id.clone()?.ok()??, seen.admin.as_ref()?)));
        let answering: BTreeMap<_, _> = answering.collect();
        let mut why = pods.iter().find_map(|seen| Some(seen.id.clone()?.err()?.to_string()));
        for admin in answering.values() {
            let named = admin.get::<replies::Health>("cluster/health_overview")?;
            match named.map(|health| answering.get_key_value(&health.controller_id)) {
                Ok(Some((id, controller))) => match Self::of(*id, controller)? {
                    Ok(view) => return Ok(Ok(view)),
                    Err(failure) => why = Some(failure),
                },
                Ok(None) => {
                    _ = why.get_or_insert_with(|| "the cluster has no controller".to_owned());
                }
                Err(failure) => _ = why.get_or_insert_with(|| failure.to_string()),
            }
        }
        Ok(Err(why.unwrap_or_else(|| "no broker has joined a cluster".to_owned())))
    }

    fn of(id: NodeId, controller: &Admin<'a>) -> Result<Result<Self, String>, Halt> {
        let health = controller.get::<replies::Health>("cluster/health_overview");
        let (members, configs) =
            (controller.get("brokers"), controller.get("cluster_config/status"));
        let (health, members, configs) = (health?, members?, configs?);
        let view = (|| {
            Ok(Self {
                controller: controller.clone(),
                health: health?,
                members: members?,
                configs: configs?,
            })
        })();
        Ok(match view {
            Ok(view) if view.health.controller_id == id => Ok(view),
            Ok(_) => Err("the controller is changing".to_owned()),
            Err::<_, Failure>(failure) => Err(failure.to_string()),
        })
    }

    fn overview(&self, set: &str) -> Overview {
        let health = &self.health;
        let node = |member: &replies::Broker| {
            let pod = member.internal_rpc_address.split('.').next().unwrap_or_default();
            Node {
                id: member.node_id,
                ordinal: pod
                    .strip_prefix(set)
                    .and_then(|rest| rest.strip_prefix('-')?.parse().ok()),
                is_alive: member.is_alive && !health.nodes_down.contains(&member.node_id),
                is_leaving: is_leaving(member),
                in_maintenance: member.maintenance_status.draining,
            }
        };
        // Older versions call a cluster healthy although replicas lag.
        let lagging = health.under_replicated_partitions.iter().min();
        let lagging = lagging.map(|name| format!("partition {name} is under-replicated"));
        let other =
            format!("the cluster reports ill health: {}", health.unhealthy_reasons.join(", "));
        Overview {
            nodes: self.members.iter().map(node).collect(),
            leaderless: health.leaderless_partitions.iter().min().cloned(),
            complaint: lagging.or((!health.is_healthy).then_some(other)),
        }
    }

    /// The version of the oldest broker, if each reports its own.
    pub fn oldest(&self) -> Option<Feature> {
        self.members.iter().map(|member| Feature::of(&member.version)).min()?
    }
}
