//! What a store of logs or traces keeps, and what it reports of it.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{component::Flags, config::Text};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Retention {
    #[serde(rename = "retentionPeriod")]
    period: Text,
    #[serde(rename = "retentionMaxDiskSpaceUsageBytes")]
    max_bytes: Text,
    #[serde(rename = "futureRetention")]
    future: Text,
    log_new_streams: bool,
    log_ingested_rows: bool,
}

impl Retention {
    pub fn apply(&self, flags: &mut Flags) {
        flags.set("retentionPeriod", &self.period.0);
        flags.set("retention.maxDiskSpaceUsageBytes", &self.max_bytes.0);
        flags.set("futureRetention", &self.future.0);
        flags.switch("logNewStreams", self.log_new_streams);
        flags.switch("logIngestedRows", self.log_ingested_rows);
    }
}
