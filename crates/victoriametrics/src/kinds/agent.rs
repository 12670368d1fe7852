//! VMAgent: scrapes, and forwards to remote storage.

use std::{collections::BTreeMap, mem::take, path::Path};

use portwarden_model::quantity_value;
use portwarden_workload::{Mode, field_variable};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    aggregation::{self, Aggregation},
    ingestion::{self, Ingestion},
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
    daemon_set_rolling_update_strategy_behavior: RollingUpdate,
    stateful_mode: bool,
    stateful_storage: Option<Storage>,
    stateful_rolling_update_strategy: StatefulStrategy,
    stateful_rolling_update_strategy_behavior: StatefulBehavior,
    claim_templates: Vec<Claim>,
    remote_write: Vec<RemoteWrite>,
    remote_write_settings: RemoteWriteSettings,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoteWrite {
    url: String,
    #[serde(flatten)]
    client: Client,
    send_timeout: String,
    max_disk_usage: Text,
    #[serde(rename = "proxyURL")]
    proxy_url: String,
    #[serde(rename = "forceVMProto")]
    force_vm_proto: bool,
    url_relabel_config: Option<SecretKey>,
    inline_url_relabel_config: Vec<RelabelConfig>,
    stream_aggr_config: Aggregation,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoteWriteSettings {
    #[serde(rename = "maxDiskUsagePerURL")]
    max_disk_usage_per_url: Text,
    queues: Option<i32>,
    max_block_size: Option<i64>,
    flush_interval: String,
    #[serde(rename = "showURL")]
    show_url: Option<bool>,
    tmp_data_path: String,
    label: BTreeMap<String, Text>,
    use_multi_tenant_mode: bool,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut agent = Component::of_resource(context, &VMAGENT, take(&mut self.base));
        self.choose_controller(context, &mut agent);
        self.add_queue(&mut agent);
        self.remote_write_settings.apply(&mut agent);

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
        if self.stateful_mode {
            agent.roll_as_stateful_set(self.stateful_rolling_update_strategy);
            let behavior = &self.stateful_rolling_update_strategy_behavior;
            agent.rollout.max_unavailable.clone_from(&behavior.max_unavailable);
            agent.add_claims(&self.claim_templates);
        } else {
            agent.roll_as_deployment(&self.updates);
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
        let per_node = self.daemon_set_rolling_update_strategy_behavior != RollingUpdate::default();
        for (fields, is_set, applies) in [
            (
                "updateStrategy and rollingUpdate are",
                self.updates != Updates::default(),
                !self.stateful_mode && !self.daemon_set_mode,
            ),
            ("statefulRollingUpdateStrategy and its behavior are", stateful, self.stateful_mode),
            ("daemonSetRollingUpdateStrategyBehavior is", per_node, self.daemon_set_mode),
        ] {
            if is_set && !applies {
                context.note(format!("{fields} not used in this mode"));
            }
        }
    }

    fn run_per_node(&self, context: &mut Context, agent: &mut Component) {
        agent.mode = Mode::DaemonSet;
        agent.limit_rolling_update(&self.daemon_set_rolling_update_strategy_behavior);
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
        let (settings, remotes) = (&self.remote_write_settings, &self.remote_write);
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

        let claimed = storage.and_then(|storage| {
            let claim = json!(storage.volume_claim_template.as_ref()?.spec);
            quantity_value(claim["resources"]["requests"]["storage"].as_str()?)
        });
        let each = claimed.map(|bytes| {
            format!("{:.0}", (bytes / remotes.iter().map(|_| 1.0).sum::<f64>().max(1.0)).floor())
        });
        let default =
            or(&settings.max_disk_usage_per_url.0, each.as_deref().unwrap_or(DEFAULT_QUEUE_BYTES));
        // Older versions take only one value.
        if remotes.iter().all(|remote| remote.max_disk_usage.0.is_empty()) {
            agent.flags.push("remoteWrite.maxDiskUsagePerURL", default);
        }
        agent.flags.list(
            "remoteWrite.maxDiskUsagePerURL",
            remotes.iter().map(|remote| remote.max_disk_usage.0.clone()),
            default,
        );
    }

    fn add_remotes(&self, context: &mut Context, agent: &mut Component, files: &mut Files) {
        let remotes = &self.remote_write;
        if remotes.is_empty() {
            context.invalid(
                "/spec/remoteWrite",
                "the agent has no remote storage",
                "add an entry with a url",
            );
        }
        let (mut rows, mut aggregations) = (Vec::new(), Vec::new());
        for (index, remote) in remotes.iter().enumerate() {
            let field = format!("/spec/remoteWrite/{index}");
            if remote.url.is_empty() {
                context.invalid(format!("{field}/url"), "the URL is missing", "add it");
            }
            let rules = ingestion::relabeling(
                context,
                (&remote.inline_url_relabel_config, &format!("{field}/inlineUrlRelabelConfig")),
                (remote.url_relabel_config.as_ref(), &format!("{field}/urlRelabelConfig")),
            );
            let path = rules.map(|rules| files.add(&format!("url_relabeling-{index}.yaml"), rules));
            rows.push(vec![
                ("url", remote.url.clone()),
                ("sendTimeout", remote.send_timeout.clone()),
                ("proxyURL", remote.proxy_url.clone()),
                ("forceVMProto", if_true(remote.force_vm_proto)),
                ("urlRelabelConfig", path.unwrap_or_default()),
            ]);
            let (name, field) =
                (format!("url_aggregation-{index}.yaml"), field + "/streamAggrConfig");
            aggregations.push(remote.stream_aggr_config.flags(context, files, &name, &field));
        }
        let gaps = [("sendTimeout", "1m"), ("forceVMProto", "false")];
        agent.flags.list_rows("remoteWrite", &rows, &gaps);
        agent.flags.list_rows("remoteWrite.streamAggr", &aggregations, &aggregation::GAPS);
        agent.add_clients("remoteWrite", remotes.iter().map(|remote| &remote.client));
    }
}

impl RemoteWriteSettings {
    fn apply(&self, agent: &mut Component) {
        let flags = &mut agent.flags;
        flags.set_some("remoteWrite.queues", self.queues);
        flags.set_some("remoteWrite.maxBlockSize", self.max_block_size);
        flags.set("remoteWrite.flushInterval", &self.flush_interval);
        flags.set_some("remoteWrite.showURL", self.show_url);
        flags.pairs("remoteWrite.label", &self.label);
        flags.switch("enableMultitenantHandlers", self.use_multi_tenant_mode);
    }
}
