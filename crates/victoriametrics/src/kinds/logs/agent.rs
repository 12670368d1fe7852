//! VLAgent: takes logs, or collects those of its node's containers, and forwards them.

use std::mem::take;

use portwarden_workload::Mode;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::syslog::Syslog;
use crate::{
    component::{Client, Component, Exposure, LogClient},
    config::Text,
    context::Context,
    kinds::remote_write::{self, Queue, Remote},
    program::VLAGENT,
    spec::{Base, Claim, StatefulStrategy, Storage, flattened, or},
};

const DATA_VOLUME: &str = "tmp-data";
const DATA_IN_POD: &str = "/vlagent-data";
const DATA_ON_NODE: &str = "/var/lib/vlagent-data";
const LOGS_ON_NODE: &str = "/var/log/containers";
/// As upstream, a queue without a claim has no limit.
const NO_LIMIT: &str = "0";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Agent {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    remote_write: Vec<RemoteWrite>,
    remote_write_settings: Queue,
    tmp_data_path: String,
    storage: Option<Storage>,
    claim_templates: Vec<Claim>,
    rolling_update_strategy: StatefulStrategy,
    k8s_collector: Collector,
    syslog_spec: Syslog,
}

#[derive(Default, Deserialize, JsonSchema)]
#[schemars(rename = "LogRemoteWrite")]
struct RemoteWrite {
    #[serde(flatten)]
    remote: Remote,
    #[serde(flatten)]
    client: LogClient,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "upstream's fields")]
struct Collector {
    enabled: bool,
    logs_path: String,
    checkpoints_path: String,
    #[serde(rename = "tenantID")]
    tenant_id: Text,
    exclude_filter: String,
    extra_fields: String,
    ignore_fields: Vec<String>,
    decolorize_fields: Vec<String>,
    stream_fields: Vec<String>,
    msg_fields: Vec<String>,
    time_fields: Vec<String>,
    include_pod_labels: Option<bool>,
    include_pod_annotations: bool,
    include_node_labels: bool,
    include_node_annotations: bool,
}

impl Agent {
    pub fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut agent = Component::of_resource(context, &VLAGENT, take(&mut self.base));
        agent.exposure = Exposure::Headless;
        let usual_path = if self.k8s_collector.enabled {
            self.run_per_node(context, &mut agent)
        } else {
            self.run_as_stateful_set(&mut agent)
        };
        let path = or(&self.tmp_data_path, usual_path);
        // Older releases have no collector, and only the flag for the queue.
        if self.k8s_collector.enabled || !self.tmp_data_path.is_empty() {
            agent.flags.push("tmpDataPath", path);
        }
        let queue_path = format!("{}/vlagent-remotewrite-data", path.trim_end_matches('/'));
        self.syslog_spec.apply(context, &mut agent);

        let (remotes, clients): (Vec<_>, Vec<Client>) =
            self.remote_write.into_iter().map(|write| (write.remote, write.client.into())).unzip();
        let (flags, queue) = (&mut agent.flags, &self.remote_write_settings);
        remote_write::add_urls(context, flags, remotes.iter());
        queue.limit(flags, &Vec::from_iter(&remotes), self.storage.as_ref(), NO_LIMIT);
        queue.tune(flags, Vec::new());
        flags.push("remoteWrite.tmpDataPath", or(&queue.tmp_data_path, &queue_path));
        agent.add_clients("remoteWrite", &clients);
        vec![agent]
    }

    /// Returns the usual path of its data. At a path of the user's choice, the user provides the volume.
    fn run_as_stateful_set(&self, agent: &mut Component) -> &'static str {
        agent.roll_as_stateful_set(self.rolling_update_strategy);
        let path = or(&self.tmp_data_path, DATA_IN_POD);
        agent.store(
            self.storage.as_ref().filter(|_| !agent.has_users_volume_at(path)),
            DATA_VOLUME,
            path,
        );
        agent.add_claims(&self.claim_templates);
        DATA_IN_POD
    }

    /// The same for a collector, which keeps its queue and how far it has read on the node.
    fn run_per_node(&self, context: &mut Context, agent: &mut Component) -> &'static str {
        agent.mode = Mode::DaemonSet;
        agent.needs_root = true;
        let counts = agent.common.replica_count.take().is_some_and(|count| count != 1);
        if counts || self.storage.is_some() || !self.claim_templates.is_empty() {
            context.note("replicaCount, storage and claimTemplates are not used: k8sCollector runs one pod on each node".to_owned());
        }
        self.k8s_collector.apply(agent);
        if self.tmp_data_path.is_empty() {
            agent.mount(DATA_VOLUME, DATA_ON_NODE, json!({"hostPath": {"path": DATA_ON_NODE}}));
        }
        let read = json!({"apiGroups": [""], "resources": ["namespaces", "nodes", "pods"], "verbs": ["get", "list", "watch"]});
        agent.allow(context, &[read]);
        DATA_ON_NODE
    }
}

impl Collector {
    fn apply(&self, agent: &mut Component) {
        if or(&self.logs_path, LOGS_ON_NODE) == LOGS_ON_NODE {
            // The logs are links, into either of these.
            agent.read_from_node("varlog", "/var/log");
            agent.read_from_node("varlib", "/var/lib");
        }
        let flags = &mut agent.flags;
        let name = |flag: &str| format!("kubernetesCollector.{flag}");
        flags.switch("kubernetesCollector", true);
        flags.set(&name("logsPath"), &self.logs_path);
        flags.set(&name("checkpointsPath"), &self.checkpoints_path);
        flags.set(&name("tenantID"), &self.tenant_id.0);
        flags.set(&name("excludeFilter"), &self.exclude_filter);
        flags.set(&name("extraFields"), &self.extra_fields);
        flags.list(&name("ignoreFields"), self.ignore_fields.clone(), "");
        flags.list(&name("decolorizeFields"), self.decolorize_fields.clone(), "");
        flags.list(&name("streamFields"), self.stream_fields.clone(), "");
        flags.list(&name("msgField"), self.msg_fields.clone(), "");
        flags.list(&name("timeField"), self.time_fields.clone(), "");
        flags.push(&name("includePodLabels"), self.include_pod_labels.unwrap_or(true).to_string());
        flags.switch(&name("includePodAnnotations"), self.include_pod_annotations);
        flags.switch(&name("includeNodeLabels"), self.include_node_labels);
        flags.switch(&name("includeNodeAnnotations"), self.include_node_annotations);
    }
}
