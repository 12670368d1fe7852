//! The small languages inside resources: queries, regular expressions, templates, durations and URLs.

use portwarden_fuzz::Target;
use portwarden_manifest::Object;
use portwarden_product::ChartOptions;
use portwarden_redpanda::TABLE;
use portwarden_victoriametrics::{API_VERSION, config::Child};
use portwarden_workload::{Fault, Observed, Workload, render};
use serde_json::{Value, json};

fn faults(kind: &str, spec: &Value) -> Vec<Fault> {
    let object =
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    Child::from_json(&object).unwrap().faults()
}

fn of_rule(rule: &Value) -> Vec<Fault> {
    faults("VMRule", &json!({"groups": [{"name": "a", "rules": [rule]}]}))
}

portwarden_fuzz::targets!(
    metricsql,
    alert_templates,
    regular_expressions,
    durations_sizes_urls_and_headers,
    host_templates,
    redpanda_shell_addresses
);

fn metricsql() -> Target {
    let seeds = [
        r#"sum by (job) (rate(a:b{c=~"5..", d!='x' or "e",}[5m] offset -1h30m)) limit 3 > bool 0.5"#,
        "a @ end() * ignoring (b) group_left (c) prefix `d` -max_over_time(e[1h:5m]) keep_metric_names # f\n^ 1e-3",
        r#"WITH (f(x) = rate(x[5m]), c = {a="\x41\101\u00e9"}) (f(a\-b.c{c}), 0x1f default 2KiB)"#,
    ];
    Target::text(seeds, |text| of_rule(&json!({"alert": "A", "expr": text})))
}

fn alert_templates() -> Target {
    let seeds = [
        r#"{{ $labels.job }} at {{ printf "%.2f }}" $value | humanize }}{{/* a */}} {{ .Labels.a }}"#,
        "{{- range $i, $row := query `up` -}}{{ if (gt $i -1.5e-3) }}{{ $i = 'a' }}{{ else }}{{ end }}{{ end }}",
    ];
    Target::text(seeds, |text| {
        of_rule(&json!({"alert": "A", "expr": "up", "annotations": {"a": text}}))
    })
}

fn regular_expressions() -> Target {
    let seeds = [
        r"(a|b)+?c*\d{1,3}(d{10}){100}\Q(\E\.\b$",
        r"(?i)[^]a-][[:^digit:]\x41-\x{5a}\t-\r](?s-m:.)(?P<name>\pL\P{^Lu})",
    ];
    Target::text(seeds, |text| {
        faults("VMNodeScrape", &json!({"relabelConfigs": [{"action": "labeldrop", "regex": text}]}))
    })
}

fn durations_sizes_urls_and_headers() -> Target {
    let seeds = ["1h30.5m", "500ms", "1.5MiB", "socks5://a:b%20@[::1]:1080/c?d", "X-Team: %{A}"];
    Target::text(seeds, |text| {
        let specs = [
            json!({"interval": text, "scrapeTimeout": "5s"}),
            json!({"max_scrape_size": text}),
            json!({"proxyURL": text}),
            json!({"vm_scrape_params": {"headers": [text]}}),
        ];
        specs.map(|spec| faults("VMNodeScrape", &spec))
    })
}

fn host_templates() -> Target {
    let seeds = [
        "{pod}.{namespace}.example.com.",
        "a{ordinal}-{nodeAddressHash}",
        "{nodeAddress}",
        "[::1]",
    ];
    Target::text(seeds, |text| {
        let listener = json!({"name": "a", "address": ":80", "advertise": {"hostTemplate": text},
            "external": {"type": "NodePort", "services": "PerReplica"}});
        let spec = json!({"mode": "StatefulSet", "listeners": [listener],
            "template": {"spec": {"containers": [{"name": "a", "image": "a"}]}}});
        let workload = json!({"apiVersion": "portwarden.dev/v1alpha1", "kind": "Workload",
            "metadata": {"name": "a"}, "spec": spec});
        render(&Workload::from_json(&workload).unwrap(), &Observed::default()).err()
    })
}

fn redpanda_shell_addresses() -> Target {
    let seeds = [
        "rp${POD_ORDINAL}-$(echo -n $HOST_IP_ADDRESS | sha256sum | head -c 7)",
        "$SERVICE_NAME.$KUBERNETES_NODE_NAME",
    ];
    Target::text(seeds, |text| {
        let values = json!({"apiVersion": TABLE.chart.as_ref().unwrap().values_type.0, "kind": "Values",
            "external": {"addresses": ["$PREFIX_TEMPLATE", text, "a"], "prefixTemplate": text}});
        let object = Object::from_json(&values);
        (TABLE.chart.as_ref().unwrap().import)(&[&object], &ChartOptions::default(), true).err()
    })
}
