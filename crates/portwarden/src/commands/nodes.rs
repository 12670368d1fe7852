//! `portwarden nodes`

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::ensure;
use k8s_openapi::jiff::Timestamp;
use portwarden_agent::{MemoryLimit, NodeLabel, NodeReport, Sample, Verdict};
use portwarden_manifest::Object;
use serde::Serialize;

use crate::exit::Exit;
use crate::input::Unchecked;
use crate::live::{self, Kind, Reader};
use crate::report::{self, inert};
use crate::{output, runtime};

const ROLE_PREFIX: &str = "node-role.kubernetes.io/";
const HEADINGS: [&str; 7] =
    ["Node", "Role", "Memory", "Pressure", "Available", "Sockets", "Report"];

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Output format
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    live: live::Args,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Json,
}

#[derive(Serialize)]
struct Json<'a> {
    nodes: &'a [Row<'a>],
    unchecked: &'a [Unchecked],
}

/// The figures of a stale report are left out, so that they cannot pass for current ones.
#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    roles: BTreeSet<String>,
    verdict: Verdict,
    grounds: String,
    psi_avg300: Option<f64>,
    mem_available_kb: Option<u64>,
    mem_total_kb: Option<u64>,
    psi_limit: Option<f64>,
    available_percent_limit: Option<f64>,
    sockets: Option<usize>,
    report_age_seconds: Option<i64>,
    #[serde(skip)]
    sample: Option<&'a Sample>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let (nodes, reports, unchecked) = runtime::block_on(async {
        let reader = Reader::connect(&args.live).await?;
        let nodes = reader.list(&Kind::new("v1", "Node")).await?;
        ensure!(reader.has_listed("Node"), "you may not list the Nodes of {}", reader.server);
        let reports = reader.list(&Kind::new("portwarden.dev/v1alpha1", "NodeReport")).await?;
        Ok((nodes, reports, reader.finish()))
    })?;
    let reports: HashMap<_, _> = (reports.iter())
        .filter_map(|object| Some((&object.reference().name, live::node_report(object)?)))
        .collect();
    let now = Timestamp::now();
    let rows: Vec<_> =
        nodes.iter().map(|node| Row::of(node, reports.get(&node.reference().name), now)).collect();
    output::stderr(&report::unchecked_list(&unchecked));
    if reports.is_empty() && unchecked.is_empty() {
        output::stderr(
            "No agent has reported yet. If none is installed, `portwarden install --with agent` adds them.\n",
        );
    }
    output::data(&match args.format {
        Format::Table => report::columns(HEADINGS, rows.iter().map(Row::cells)),
        Format::Json => inert::json(&Json { nodes: &rows, unchecked: &unchecked })?,
    })?;
    Ok(Exit::Fine)
}

impl<'a> Row<'a> {
    fn of(node: &'a Object, report: Option<&'a NodeReport>, now: Timestamp) -> Self {
        let sample = report.and_then(|report| report.fresh_sample(now));
        let limit: Option<MemoryLimit> = report.map(|report| report.spec.memory_limit);
        let last = report.and_then(|report| report.status.as_ref());
        Self {
            name: &node.reference().name,
            roles: roles(node, report),
            verdict: report.map_or(Verdict::Unknown, |report| report.verdict(now)),
            grounds: report
                .map_or_else(|| "there is no report".to_owned(), |report| report.grounds(now)),
            psi_avg300: sample.and_then(Sample::memory_pressure),
            mem_available_kb: sample.map(|sample| sample.memory.available_kb),
            mem_total_kb: sample.map(|sample| sample.memory.total_kb),
            psi_limit: limit.map(|limit| limit.pressure_percent),
            available_percent_limit: limit.map(|limit| limit.available_percent),
            sockets: sample
                .map(|sample| sample.sockets.len().saturating_add(sample.omitted_sockets)),
            report_age_seconds: last
                .map(|status| now.duration_since(status.sampled_at.0).as_secs()),
            sample,
        }
    }

    fn cells(&self) -> [String; 7] {
        let roles = self.roles.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        let pressure = self
            .psi_avg300
            .map_or_else(|| "no figure".to_owned(), |percent| format!("{percent:.2}%"));
        let available = self.sample.map(|Sample { memory, .. }| {
            format!("{:.1}% of {} MiB", memory.available_percent(), memory.total_kb / 1024)
        });
        let age = match (self.report_age_seconds, self.sample) {
            (None, _) => "none".to_owned(),
            (Some(seconds), None) => format!("{seconds} s old, stale"),
            (Some(seconds), Some(_)) => format!("{seconds} s old"),
        };
        [
            Some(self.name.to_owned()),
            Some(roles).filter(|roles| !roles.is_empty()),
            Some(<&str>::from(self.verdict).to_owned()),
            self.sample.map(|_| pressure),
            available,
            self.sockets.map(|count| count.to_string()),
            Some(age),
        ]
        .map(|cell| inert::line(cell.as_deref().unwrap_or("-")).into_owned())
    }
}

/// Its roles as kubectl shows them, and the labels for which it has an agent.
fn roles(node: &Object, report: Option<&NodeReport>) -> BTreeSet<String> {
    let labels = node.root().get("metadata").get("labels").entries();
    let labels: BTreeMap<_, _> = labels
        .map(|(key, value)| (key.to_owned(), value.as_text().unwrap_or_default().into_owned()))
        .collect();
    let listed = report.into_iter().flat_map(|report| &report.spec.node_labels);
    let own = listed
        .filter_map(|text| text.parse::<NodeLabel>().ok())
        .filter(|label| label.is_among(&labels));
    let roles = labels.keys().filter_map(|key| key.strip_prefix(ROLE_PREFIX)).map(str::to_owned);
    roles.chain(own.map(|label| label.short_name().to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn absent_zero_and_stale_look_different() {
        let labels = json!({"node-role.kubernetes.io/etcd": "true", "a.example/eligible": "yes"});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a", "labels": labels}});
        let node = Object::from_json(&node);
        let line = |pressure: Option<f64>, age| {
            let some = pressure.map(
                |avg300| json!({"avg10": 0, "avg60": 0, "avg300": avg300, "totalMicroseconds": 0}),
            );
            let report = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"heartbeatSeconds": 300, "nodeLabels": ["a.example/eligible", "other"],
                    "memoryLimit": {"pressurePercent": 10, "availablePercent": 15}},
                "status": {"sampledAt": "1970-01-01T00:00:00Z", "pressure": {"memory": {"some": some}},
                    "memory": {"availableKb": 1024, "totalKb": 10240}},
            }));
            let now = Timestamp::from_second(age).unwrap();
            Row::of(&node, Some(&report.unwrap()), now).cells()[1..].join("|")
        };
        assert_eq!(line(Some(0.0), 5), "eligible,etcd|fine|0.00%|10.0% of 10 MiB|0|5 s old");
        assert_eq!(line(None, 5), "eligible,etcd|fine|no figure|10.0% of 10 MiB|0|5 s old");
        assert_eq!(line(Some(12.5), 5), "eligible,etcd|over|12.50%|10.0% of 10 MiB|0|5 s old");
        assert_eq!(line(Some(12.5), 901), "eligible,etcd|unknown|-|-|-|901 s old, stale");
        assert_eq!(
            Row::of(&node, None, Timestamp::UNIX_EPOCH).cells().join("|"),
            "a|etcd|unknown|-|-|-|none"
        );
    }
}
