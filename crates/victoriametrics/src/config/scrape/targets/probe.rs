//! Probes: the target becomes a parameter, and the prober is scraped in its place.

use serde_json::{Value, json};

use super::builder::Jobs;
use crate::config::{
    field::{Field, Result, bail, given},
    mapping::join,
    relabel::{self, RelabelConfig},
    scrape::{
        endpoint::{Limits, scheme},
        labels::{copy, copy_if_set, meta, set},
        spec::{DiscoveredProbe, ProbeSpec, ProbeTargets, StaticProbe},
    },
};

const MAX_SOURCES: usize = 32;

/// Where targets come from, as keys of a job, and the steps that make `__param_target` of them.
type Source = (Value, Vec<Value>);

impl Jobs<'_, '_> {
    /// The steps of one source would drop or rewrite the targets of another, so each has its own job.
    pub(super) fn probe(&mut self, spec: &ProbeSpec) -> Result<Vec<Value>> {
        let (root, prober) = (Field::spec(), &spec.vm_prober_spec);
        if prober.url.is_empty() {
            bail!(root.at("vmProberSpec/url"), "is missing", "give the prober's HOST:PORT");
        }
        let sources = self.probe_sources(&spec.targets, &root.at("targets"))?;
        let series =
            self.relabel(&spec.metric_relabel_configs, &root.at("metricRelabelConfigs"))?;
        let mut shared = join([
            json!({"metrics_path": "/probe"}),
            spec.request.build(Limits::default(), self.class, self.scope, &root)?,
            json!({
                "scheme": scheme(given(&prober.scheme), &root.at("vmProberSpec/scheme"))?,
                "metrics_path": given(&prober.path),
                "metric_relabel_configs": series,
            }),
        ]);
        if let Some(module) = given(&spec.module) {
            shared["params"]["module"] = json!([module]);
        }
        let name = format!("probe/{}", self.full_name());
        let jobs = sources.into_iter().enumerate().map(|(index, (source, mut steps))| {
            let mut job_name = name.clone();
            if index > 0 {
                job_name = format!("{name}/{index}");
                steps.insert(0, set("job", &name));
            }
            steps.extend(given(&spec.job_name).map(|job| set("job", job)));
            steps.extend([copy("__param_target", "instance"), set("__address__", &prober.url)]);
            join([json!({"job_name": job_name, "relabel_configs": steps}), source, shared.clone()])
        });
        Ok(jobs.collect())
    }

    fn probe_sources(&self, targets: &ProbeTargets, field: &Field) -> Result<Vec<Source>> {
        let fixed = [("static", &targets.r#static), ("staticConfig", &targets.static_config)];
        let fixed = fixed.into_iter().filter_map(|(name, probe)| {
            let probe = probe.as_ref().filter(|probe| !probe.addresses.targets.is_empty())?;
            Some(self.fixed_probe(probe, &field.at(name)))
        });
        let ingress = targets.ingress.iter().map(|probe| (probe, field.at("ingress")));
        let discovered = ingress.chain(field.each("kubernetes", &targets.kubernetes));
        let sources =
            fixed.chain(discovered.map(|(probe, field)| self.discovered_probe(probe, &field)));
        // Each job repeats the request, so their number must not grow with the object.
        let sources = sources.take(MAX_SOURCES + 1).collect::<Result<Vec<_>>>()?;
        if sources.len() > MAX_SOURCES {
            bail!(field, format!("has more than {MAX_SOURCES} sources"), "split the probe");
        }
        Ok(sources)
    }

    fn relabel(&self, rules: &[RelabelConfig], list: &Field) -> Result<Vec<Value>> {
        relabel::steps(rules, self.scope.version, list)
    }

    fn fixed_probe(&self, probe: &StaticProbe, field: &Field) -> Result<Source> {
        let mut steps = vec![copy("__address__", "__param_target")];
        steps.extend(self.relabel(&probe.relabeling_configs, &field.at("relabelingConfigs"))?);
        Ok((json!({"static_configs": probe.addresses.static_configs(field)?}), steps))
    }

    fn discovered_probe(&self, probe: &DiscoveredProbe, field: &Field) -> Result<Source> {
        let role = given(&probe.role).unwrap_or("ingress");
        if !["ingress", "service", "pod", "node"].contains(&role) {
            bail!(field.at("role"), "is not a role", "write ingress, service, pod or node");
        }
        let of_role = |name: &str| meta(&format!("{role}_{name}"));
        let mut steps = self.matching(role, &probe.selector, &field.at("selector"))?;
        if role != "ingress" {
            for (part, default) in [("scheme", "http"), ("path", "/")] {
                let annotation =
                    of_role(&format!("annotation_operator_victoriametrics_com_probe_{part}"));
                steps.push(set(&of_role(part), default));
                steps.push(copy_if_set(&annotation, &of_role(part)));
            }
        }
        steps.extend([
            copy("__address__", &format!("__tmp_{role}_address")),
            json!({
                "source_labels": [of_role("scheme"), "__address__", of_role("path")],
                "regex": "(.+);(.+);(.+)",
                "target_label": "__param_target",
                "replacement": "${1}://${2}${3}",
            }),
            copy(&meta("namespace"), "namespace"),
            copy(&of_role("name"), role),
        ]);
        steps.extend(self.relabel(&probe.relabeling_configs, &field.at("relabelingConfigs"))?);
        let source = join([
            self.discover(role, &probe.namespace_selector, field)?,
            json!({"selectors": self.selectors(role, &probe.selector, field)?}),
        ]);
        Ok((json!({"kubernetes_sd_configs": [source]}), steps))
    }
}
