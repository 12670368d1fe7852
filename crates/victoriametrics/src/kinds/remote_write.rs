//! What VMAgent and VLAgent share: the stores that they write to, and the queue for one that is down.

use portwarden_model::quantity_value;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    component::Flags,
    config::Text,
    context::Context,
    spec::{Storage, or},
};

const LIMIT_FLAG: &str = "remoteWrite.maxDiskUsagePerURL";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Remote {
    url: String,
    send_timeout: String,
    max_disk_usage: Text,
    #[serde(rename = "proxyURL")]
    proxy_url: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Queue {
    #[serde(rename = "maxDiskUsagePerURL")]
    max_disk_usage_per_url: Text,
    queues: Option<i32>,
    max_block_size: Text,
    flush_interval: String,
    #[serde(rename = "showURL")]
    show_url: Option<bool>,
    pub tmp_data_path: String,
}

pub fn add_urls<'a>(
    context: &mut Context,
    flags: &mut Flags,
    remotes: impl Iterator<Item = &'a Remote>,
) {
    let mut rows = Vec::new();
    for (index, remote) in remotes.enumerate() {
        if remote.url.is_empty() {
            context.invalid(
                format!("/spec/remoteWrite/{index}/url"),
                "the URL is missing",
                "add it",
            );
        }
        rows.push(vec![
            ("url", remote.url.clone()),
            ("sendTimeout", remote.send_timeout.clone()),
            ("proxyURL", remote.proxy_url.clone()),
        ]);
    }
    if rows.is_empty() {
        context.invalid(
            "/spec/remoteWrite",
            "the agent has no remote storage",
            "add an entry with a url",
        );
    }
    flags.list_rows("remoteWrite", &rows, &[("sendTimeout", "1m")]);
}

impl Queue {
    /// Limits each store's queue to what is written, or else its share of the claim, or else `usual`.
    pub fn limit(
        &self,
        flags: &mut Flags,
        remotes: &[&Remote],
        storage: Option<&Storage>,
        usual: &str,
    ) {
        let claimed = storage.and_then(|storage| {
            let claim = json!(storage.volume_claim_template.as_ref()?.spec);
            quantity_value(claim["resources"]["requests"]["storage"].as_str()?)
        });
        let shares = remotes.iter().map(|_| 1.0).sum::<f64>().max(1.0);
        let each = claimed.map(|bytes| format!("{:.0}", (bytes / shares).floor()));
        let default = or(&self.max_disk_usage_per_url.0, each.as_deref().unwrap_or(usual));
        // Older versions take only one value.
        if remotes.iter().all(|remote| remote.max_disk_usage.0.is_empty()) {
            flags.push(LIMIT_FLAG, default);
        }
        flags.list(
            LIMIT_FLAG,
            remotes.iter().map(|remote| remote.max_disk_usage.0.clone()),
            default,
        );
    }

    /// `queues` has each store's own number of connections.
    pub fn tune(&self, flags: &mut Flags, queues: Vec<Option<i32>>) {
        if queues.iter().all(Option::is_none) {
            flags.set_some("remoteWrite.queues", self.queues);
        } else {
            let each =
                queues.into_iter().map(|own| own.or(self.queues).map(|count| count.to_string()));
            flags.list("remoteWrite.queues", each.map(Option::unwrap_or_default), "");
        }
        flags.set("remoteWrite.maxBlockSize", &self.max_block_size.0);
        flags.set("remoteWrite.flushInterval", &self.flush_interval);
        flags.set_some("remoteWrite.showURL", self.show_url);
    }
}
