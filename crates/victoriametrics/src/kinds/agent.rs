//! VMAgent: scrapes, and forwards to remote storage.

use std::{collections::BTreeMap, mem::take, path::Path};

use portwarden_workload::{Mode, field_variable};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    aggregation::{self, Aggregation},
    ingestion::{self, Ingestion},
    remote_write::{self, Queue, Remote},
};
use crate::{
    component::{Client, Component, Files, SHARD, if_true},
    config::{RelabelConfig, SecretKey, Text},
    context::Context,
    program::VMAGENT,
    spec::{
        Base, Claim, RollingUpdate, StatefulBehavior, StatefulStrategy, Storage, Updates,
        flattened, or,
    },
};

const QUEUE_VOLUME: &str = "persistent-queue-data";
const DEFAULT_QUEUE_BYTES: &str = "1073741824";
const MAX_SHARDS: i32 = 256;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    ingestion: Ingestion,
    #[serde(flatten)]
    updates: Updates,
    shard_count: Option<i32>,
    daemon_set_mode: bool,
    daemon_set_update_strategy: DaemonSetStrategy,
    daemon_set_rolling_update_strategy_behavior: RollingUpdate,
    stateful_mode: bool,
    stateful_storage: Option<Storage>,
    stateful_rolling_update_strategy: StatefulStrategy,
    stateful_rolling_update_strategy_behavior: StatefulBehavior,
    claim_templates: Vec<Claim>,
    remote_write: Vec<RemoteWrite>,
    remote_write_settings: RemoteWriteSettings,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
enum DaemonSetStrategy {
    #[default]
    #[serde(alias = "")]
    RollingUpdate,
    OnDelete,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoteWrite {
    #[serde(flatten)]
    remote: Remote,
    #[serde(flatten)]
    client: Client,
    aws: Aws,
    queues: Option<i32>,
    #[serde(rename = "forceVMProto")]
    force_vm_proto: bool,
    url_relabel_config: Option<SecretKey>,
    inline_url_relabel_config: Vec<RelabelConfig>,
    stream_aggr_config: Aggregation,
}

/// Signs requests for Amazon's managed Prometheus.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Aws {
    use_sigv4: bool,
    region: String,
    #[serde(rename = "roleARN")]
    role_arn: String,
    service: String,
    ec2_endpoint: String,
    sts_endpoint: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoteWriteSettings {
    #[serde(flatten)]
    queue: Queue,
    label: BTreeMap<String, Text>,
    use_multi_tenant_mode: bool,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut agent = Component::of_resource(context, &VMAGENT, take(&mut self.base));
        self.choose_controller(context, &mut agent);
        self.add_queue(&mut agent);
        self.remote_write_settings.apply(&mut agent, &self.remote_write);

        let mut files = Files::new(agent.name.clone(), "/etc/vmagent/config_out");
        self.add_remotes(context, &mut agent, &mut files);
        self.ingestion.apply(context, &mut agent, files, "remoteWrite.relabelConfig", true);
        vec![agent]
    }

    /// Says which controller runs the pods, and how it replaces them.
    fn choose_controller(&self, context: &mut Context, agent: &mut Component) {
        if !self.stateful_mode
            && (self.stateful_storage.is_some() || !self.claim_templates.is_empty())
        {
            context.note(
                "statefulStorage and claimTemplates are not used without statefulMode".to_owned(),
            );
        }
        self.note_other_modes_rollouts(context);
        if self.daemon_set_mode {
            return self.run_per_node(context, agent);
        }
        agent.autoscaler.clone_from(&self.updates.hpa);
        if self.stateful_mode {
            agent.roll_as_stateful_set(self.stateful_rolling_update_strategy);
            let behavior = &self.stateful_rolling_update_strategy_behavior;
            agent.rollout.max_unavailable.clone_from(&behavior.max_unavailable);
            agent.add_claims(&self.claim_templates);
        } else {
            agent.roll_as_deployment(&self.updates);
        }
        // An autoscaler leaves alone what has no shard.
        if agent.autoscaler.is_some() && self.shard_count.unwrap_or(0) == 0 {
            context.warn("hpa changes shardCount, and does nothing until that is set");
        }
        match self.shard_count {
            None | Some(0) => {}
            Some(count @ 1..=MAX_SHARDS) => {
                agent.shards = Some(count);
                agent.flags.push("promscrape.cluster.membersCount", count.to_string());
                agent.flags.push("promscrape.cluster.memberNum", SHARD);
            }
            Some(_) => context.invalid(
                "/spec/shardCount",
                format!("it is not between 0 and {MAX_SHARDS}"),
                "correct it",
            ),
        }
    }

    fn note_other_modes_rollouts(&self, context: &mut Context) {
        let stateful = self.stateful_rolling_update_strategy != StatefulStrategy::default()
            || self.stateful_rolling_update_strategy_behavior != StatefulBehavior::default();
        let per_node = self.daemon_set_rolling_update_strategy_behavior != RollingUpdate::default()
            || self.daemon_set_update_strategy != DaemonSetStrategy::default();
        for (fields, is_set, applies) in [
            (
                "updateStrategy and rollingUpdate are",
                self.updates != Updates { hpa: self.updates.hpa.clone(), ..Updates::default() },
                !self.stateful_mode && !self.daemon_set_mode,
            ),
            ("hpa is", self.updates.hpa.is_some(), !self.daemon_set_mode),
            ("statefulRollingUpdateStrategy and its behavior are", stateful, self.stateful_mode),
            ("daemonSetUpdateStrategy and its behavior are", per_node, self.daemon_set_mode),
        ] {
            if is_set && !applies {
                context.note(format!("{fields} not used in this mode"));
            }
        }
    }

    fn run_per_node(&self, context: &mut Context, agent: &mut Component) {
        agent.mode = Mode::DaemonSet;
        agent.limit_rolling_update(&self.daemon_set_rolling_update_strategy_behavior);
        if self.daemon_set_update_strategy == DaemonSetStrategy::OnDelete {
            agent
                .controller_fields
                .insert("updateStrategy".to_owned(), json!({"type": "OnDelete"}));
        }
        agent.env.push(field_variable("KUBE_NODE_NAME", "spec.nodeName"));
        if self.stateful_mode {
            context.invalid(
                "/spec/statefulMode",
                "daemonSetMode and statefulMode exclude each other",
                "remove one",
            );
        }
        for (field, count) in
            [("replicaCount", agent.common.replica_count.take()), ("shardCount", self.shard_count)]
        {
            if count.is_some_and(|count| count != 1) {
                context
                    .note(format!("{field} is not used: daemonSetMode runs one pod on each node"));
            }
        }
    }

    /// Sets the path and the size limit of the queue for unreachable storage.
    fn add_queue(&self, agent: &mut Component) {
        let settings = &self.remote_write_settings.queue;
        let stateful = agent.mode == Mode::StatefulSet;
        let usual = if stateful {
            "/vmagent_pq/vmagent-remotewrite-data"
        } else {
            "/tmp/vmagent-remotewrite-data"
        };
        let path = or(&settings.tmp_data_path, usual);
        agent.flags.push("remoteWrite.tmpDataPath", path);
        let storage = self.stateful_storage.as_ref().filter(|_| stateful);
        if storage.is_some() || !agent.has_users_volume_at(path) {
            // Upstream mounts the volume at the usual path, so a queue below that is in a directory of the volume.
            let root = if Path::new(path).starts_with(usual) { usual } else { path };
            let mount_point = agent.mount_point(QUEUE_VOLUME, root);
            agent.store(storage, QUEUE_VOLUME, &mount_point);
        }

        let remotes: Vec<_> = self.remote_write.iter().map(|write| &write.remote).collect();
        settings.limit(&mut agent.flags, &remotes, storage, DEFAULT_QUEUE_BYTES);
    }

    fn add_remotes(&self, context: &mut Context, agent: &mut Component, files: &mut Files) {
        let remotes = &self.remote_write;
        remote_write::add_urls(
            context,
            &mut agent.flags,
            remotes.iter().map(|write| &write.remote),
        );
        let version = agent.version(context);
        let (mut rows, mut aggregations) = (Vec::new(), Vec::new());
        for (index, remote) in remotes.iter().enumerate() {
            let field = format!("/spec/remoteWrite/{index}");
            let rules = ingestion::relabeling(
                context,
                (&remote.inline_url_relabel_config, &format!("{field}/inlineUrlRelabelConfig")),
                (remote.url_relabel_config.as_ref(), &format!("{field}/urlRelabelConfig")),
            );
            let path = rules.map(|rules| files.add(&format!("url_relabeling-{index}.yaml"), rules));
            rows.push(vec![
                ("forceVMProto", if_true(remote.force_vm_proto)),
                ("urlRelabelConfig", path.unwrap_or_default()),
                ("aws.useSigv4", if_true(remote.aws.use_sigv4)),
                ("aws.region", remote.aws.region.clone()),
                ("aws.roleARN", remote.aws.role_arn.clone()),
                ("aws.service", remote.aws.service.clone()),
                ("aws.ec2Endpoint", remote.aws.ec2_endpoint.clone()),
                ("aws.stsEndpoint", remote.aws.sts_endpoint.clone()),
            ]);
            let (name, field) =
                (format!("url_aggregation-{index}.yaml"), field + "/streamAggrConfig");
            aggregations.push(remote.stream_aggr_config.flags(
                context,
                files,
                (&name, &field),
                "^^",
                version,
            ));
        }
        let gaps = [("forceVMProto", "false"), ("aws.useSigv4", "false")];
        agent.flags.list_rows("remoteWrite", &rows, &gaps);
        agent.flags.list_rows("remoteWrite.streamAggr", &aggregations, &aggregation::GAPS);
        agent.add_clients("remoteWrite", remotes.iter().map(|remote| &remote.client));
    }
}

impl RemoteWriteSettings {
    fn apply(&self, agent: &mut Component, remotes: &[RemoteWrite]) {
        let flags = &mut agent.flags;
        self.queue.tune(flags, remotes.iter().map(|remote| remote.queues).collect());
        flags.pairs("remoteWrite.label", &self.label);
        flags.switch("enableMultitenantHandlers", self.use_multi_tenant_mode);
    }
}
