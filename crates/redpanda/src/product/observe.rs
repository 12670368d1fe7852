//! Reads a cluster's StatefulSet, its pods, and what its brokers say.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps::v1::StatefulSet, core::v1 as core};
use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::names::WORKLOAD_LABEL;
use portwarden_plan::{Action, Halt, Owner, Snapshot, Write, all_flat};
use portwarden_rollout::{Pod, Set, Target, Wait};
use portwarden_workload::{decode, items_of};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::journal::Journal;
use crate::{
    admin::{Access, Admin, Failure, NodeId, replies},
    brokers::{
        BrokerPod, Cluster, Intent, Node, Overview, PARTITIONS_AT_RISK, Probes, objection, silence,
    },
    lower::{BROKER, DATA_VOLUME, Labels},
    version::Feature,
};

/// On a claim: the id of the broker that has left the cluster, and whose data it has.
pub(super) const RETIRED_ANNOTATION: &str = "portwarden.dev/decommissioned-broker";
/// A partition with one replica is down during its broker's restart, whenever that is. So that risk holds nothing back.
const UNAVOIDABLE_RISK: &str = "rf1_offline";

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

    /// Asks one pod. `None` if its version has no such request.
    fn ask<T: DeserializeOwned>(
        &self,
        ordinal: u32,
        path: &str,
    ) -> Result<Result<Option<T>, Wait>, Halt> {
        let seen = self.pods.iter().find(|seen| seen.pod.ordinal == ordinal);
        let Some(admin) = seen.and_then(|seen| seen.admin.as_ref()) else {
            return Ok(Err(silence(&format!("pod {}-{ordinal} does not run", self.set.name))));
        };
        Ok(optional(admin.get(path)?))
    }

    fn ask_controller<T: DeserializeOwned>(
        &self,
        path: &str,
    ) -> Result<Result<Option<T>, Wait>, Halt> {
        match &self.view {
            Ok(view) => Ok(optional(view.controller.get(path)?)),
            Err(why) => Ok(Err(silence(why))),
        }
    }
}

fn optional<T>(answer: Result<T, Failure>) -> Result<Option<T>, Wait> {
    match answer {
        Err(failure) if failure.is_not_found() => Ok(None),
        answer => answer.map(Some).map_err(|failure| silence(&failure)),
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
        // Accounts are the cluster's, so the newest spec knows the one to use.
        let own = Access::of(&json["metadata"]).zip(current);
        let own =
            own.map(|(own, current)| Access { login: current.login.clone().or(own.login), ..own });
        let runs = broker_status(live)["state"]["running"].is_object();
        let ip = json["status"]["podIP"].as_str().filter(|_| runs).and_then(|ip| ip.parse().ok());
        let open =
            |(access, ip): (&Access, _)| access.open(api, &owner.id.sibling("Pod", &pod.name), ip);
        let admin = own.as_ref().or(current).zip(ip).map(open).transpose()?;
        let config = admin
            .as_ref()
            .map(|admin| admin.get::<replies::NodeConfig>("node_config"))
            .transpose()?;
        let id = config.map(|answer| answer.map(|config| config.node_id));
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

impl Probes for Brokers<'_> {
    fn may_restart(&self, pod: &Target, ordinal: u32) -> Result<Result<(), Wait>, Halt> {
        let eviction =
            Write::to_uid(&self.owner.id.sibling("Pod", &pod.name), &pod.uid, Action::Evict);
        let eviction = self.api.dry_run(&eviction, None);
        // Two brokers have no majority without either, so no moment is better than another.
        let has_majority = self.view.as_ref().is_ok_and(|view| view.members.len() > 2);
        let probe = if has_majority {
            self.ask::<replies::PreRestart>(ordinal, "broker/pre_restart_probe")?
        } else {
            Ok(None)
        };
        let eviction = eviction?.map(drop).map_err(|status| Wait::refused(pod, status));
        Ok(eviction.and(probe).and_then(|probe| {
            let mut risks = probe
                .iter()
                .flat_map(|probe| &probe.risks)
                .filter(|(risk, _)| *risk != UNAVOIDABLE_RISK);
            match risks.find_map(|(risk, partitions)| Some((risk, partitions.iter().min()?))) {
                Some((risk, partition)) => {
                    let message = format!(
                        "a restart of pod {} puts partition {partition} at risk: {risk}",
                        pod.name
                    );
                    Err(objection(PARTITIONS_AT_RISK, message))
                }
                None => Ok(()),
            }
        }))
    }

    fn is_drained(&self, ordinal: u32) -> Result<Result<bool, Wait>, Halt> {
        let status = self.ask::<replies::Maintenance>(ordinal, "maintenance")?;
        Ok(status.map(|status| status.is_some_and(|status| status.draining && status.finished)))
    }

    fn has_caught_up(&self, ordinal: u32) -> Result<Result<(), String>, Halt> {
        Ok(match self.ask::<replies::PostRestart>(ordinal, "broker/post_restart_probe")? {
            Ok(Some(probe)) if probe.load_reclaimed_pc < 100 => {
                Err(format!("it has taken back {}% of its load", probe.load_reclaimed_pc))
            }
            // Before 25.1 only the cluster's health tells, and the next restart waits for that.
            answer => answer.map(drop).map_err(|wait| wait.to_string()),
        })
    }

    fn widest_topic(&self) -> Result<Result<Option<(String, usize)>, Wait>, Halt> {
        // Before 23.3 there is no such list, and the decommission names the partitions that it cannot place.
        let partitions = self
            .ask_controller::<Vec<replies::Partition>>("cluster/partitions?with_internal=true")?;
        Ok(partitions.map(|partitions| {
            // The controller's own log is on every broker, however many there are.
            let own =
                partitions.into_iter().flatten().filter(|partition| partition.ns != "redpanda");
            let widest =
                own.max_by_key(|partition| (partition.replicas.len(), partition.ns == "kafka"));
            widest.map(|widest| (format!("{}/{}", widest.ns, widest.topic), widest.replicas.len()))
        }))
    }

    fn progress(&self, id: NodeId) -> Result<String, Halt> {
        Ok(
            match self
                .ask_controller::<replies::Decommission>(&format!("brokers/{id}/decommission"))?
            {
                Ok(Some(progress)) => match progress.allocation_failures.iter().min() {
                    Some(partition) => format!("no other broker can take partition {partition}"),
                    None => format!("{} replicas are left", progress.replicas_left),
                },
                Ok(None) => "no replica is left".to_owned(),
                Err(wait) => wait.to_string(),
            },
        )
    }
}
