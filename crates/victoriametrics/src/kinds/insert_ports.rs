//! `insertPorts`: listeners for the protocols of other databases.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{component::Component, config::Text};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct InsertPorts {
    #[serde(rename = "graphitePort")]
    graphite: Text,
    #[serde(rename = "influxPort")]
    influx: Text,
    #[serde(rename = "openTSDBPort")]
    open_tsdb: Text,
    #[serde(rename = "openTSDBHTTPPort")]
    open_tsdb_http: Text,
}

impl InsertPorts {
    pub fn apply(&self, program: &mut Component) {
        for (Text(number), field, flag, tcp, udp) in [
            (
                &self.graphite,
                "graphitePort",
                "graphiteListenAddr",
                "graphite-tcp",
                Some("graphite-udp"),
            ),
            (&self.influx, "influxPort", "influxListenAddr", "influx-tcp", Some("influx-udp")),
            (
                &self.open_tsdb,
                "openTSDBPort",
                "opentsdbListenAddr",
                "opentsdb-tcp",
                Some("opentsdb-udp"),
            ),
            (
                &self.open_tsdb_http,
                "openTSDBHTTPPort",
                "opentsdbHTTPListenAddr",
                "opentsdb-http",
                None,
            ),
        ] {
            if !number.is_empty() {
                program.listen(tcp, flag, (&format!("insertPorts/{field}"), number), "");
                if let Some(name) = udp {
                    program.also_on_udp(name);
                }
            }
        }
    }
}
