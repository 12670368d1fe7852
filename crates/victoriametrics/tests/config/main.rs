//! Generates configs from small scrapes, rules and users.

#![cfg(test)]

mod alertmanager;
mod discovery;
mod fields;
mod isolation;
mod languages;
mod parents;
mod programs;
mod prometheus;
mod revocation;
mod rules;
mod scrapes;
mod tenants;
mod users;

use std::sync::Arc;

use portwarden_manifest::Document;
use portwarden_victoriametrics::config::{
    Child, Environment, Generated, Kind, Observed, Outcome, Parent, Sinks, auth_config, rule_files,
    scrape_config,
};
use portwarden_workload::{Contents, Fault, Input};
use serde_json::{Value, json};

const ALL: &str = "selectAllByDefault: true";

/// The release that Debian has.
const OLD: &str = "v1.79.5";

fn parse(yaml: &str) -> Value {
    Document::parse(yaml).unwrap().root().to_json()
}

/// An object from its kind, `namespace/name` and spec.
fn object(kind: &str, name: &str, spec: &str) -> Value {
    let known: Kind = kind.parse().unwrap();
    let (namespace, name) = name.split_once('/').unwrap();
    json!({
        "apiVersion": format!("{}/{}", known.group(), known.version()),
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name},
        "spec": parse(spec),
    })
}

/// A parent `monitoring/main`, and what it sees.
#[derive(Clone)]
struct Cluster {
    observed: Observed,
    tag: &'static str,
    directory: String,
    daemon_set_mode: bool,
    sinks: Sinks,
    environment: Environment<'static>,
}

impl Cluster {
    fn with(objects: &[Value]) -> Self {
        let observed = Observed { entropy: Some([1; 32]), ..Observed::default() };
        let mut cluster = Self {
            observed,
            tag: "latest",
            directory: "/config".into(),
            daemon_set_mode: false,
            sinks: Sinks::ALL,
            environment: Environment::Known(&[]),
        };
        cluster.replace_children(objects);
        cluster
    }

    fn replace_children(&mut self, objects: &[Value]) {
        self.observed.children =
            objects.iter().map(|json| Arc::new(Child::from_json(json).unwrap())).collect();
    }

    fn tag(self, tag: &'static str) -> Self {
        Self { tag, ..self }
    }

    fn secret(self, name: &str, data: &[(&str, &str)]) -> Self {
        self.input(Input::secret, name, Some(data))
    }

    fn input(mut self, kind: fn(&str) -> Input, name: &str, data: Option<&[(&str, &str)]>) -> Self {
        let (namespace, name) = name.split_once('/').unwrap();
        let data = data
            .map(|data| data.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect());
        let lookup = kind(name).within(namespace);
        self.observed.inputs.insert(lookup, data.map(|data| Contents { uid: None, data }));
        self
    }

    fn parent(&self) -> Parent<'_> {
        Parent {
            namespace: "monitoring",
            name: "main",
            image_tag: self.tag,
            directory: &self.directory,
            mount_paths: &[],
            environment: self.environment,
        }
    }

    fn try_scrapes(&self, settings: &Value) -> Result<Generated, Vec<Fault>> {
        scrape_config(&self.parent(), &read(settings)?, self.daemon_set_mode, &self.observed)
            .map_err(|fault| vec![fault])
    }

    fn try_users(&self, settings: &Value) -> Result<Generated, Vec<Fault>> {
        auth_config(&self.parent(), &read(settings)?, &self.observed).map_err(|fault| vec![fault])
    }

    fn scrapes(&self, settings: &str) -> Generated {
        self.try_scrapes(&parse(settings)).unwrap()
    }

    fn users(&self, settings: &str) -> Generated {
        self.try_users(&parse(settings)).unwrap()
    }

    fn rules(&self, settings: &str) -> Generated {
        rule_files(&self.parent(), &read(&parse(settings)).unwrap(), self.sinks, &self.observed)
            .unwrap()
    }

    /// The config of the program that its first child is for.
    fn generate(&self) -> Generated {
        match self.observed.children[0].id.kind {
            Kind::VMUser => self.users(ALL),
            Kind::VMRule | Kind::PrometheusRule => self.rules(ALL),
            _ => self.scrapes(ALL),
        }
    }
}

fn read<S>(spec: &Value) -> Result<S, Vec<Fault>>
where
    S: serde::de::DeserializeOwned + schemars::JsonSchema + 'static,
{
    portwarden_victoriametrics::SPEC_READER.read_spec(Some(spec))
}

fn text<'a>(generated: &'a Generated, file: &str) -> &'a str {
    generated.files().find(|(name, _)| *name == file).unwrap().1
}

fn jobs(generated: &Generated) -> Vec<Value> {
    parse(text(generated, "vmagent.yaml"))["scrape_configs"].as_array().cloned().unwrap_or_default()
}

/// One line for each verdict.
fn verdicts(generated: &Generated) -> Vec<String> {
    let lines = generated.verdicts.iter().map(|verdict| {
        let outcome = match &verdict.outcome {
            Outcome::Applied => "applied".to_owned(),
            Outcome::Unknown => "unknown".to_owned(),
            Outcome::Waiting => "waiting".to_owned(),
            Outcome::LeftOut(reason) | Outcome::Rejected { reason, .. } => reason.clone(),
            Outcome::Refused(faults) => faults.iter().map(describe).collect::<Vec<_>>().join("; "),
        };
        format!("{}: {outcome}", verdict.child.name)
    });
    lines.collect()
}

fn describe(fault: &Fault) -> String {
    format!("{}: {}", fault.field_path(), fault.message)
}

/// Checks the verdict on each spec, given as `SPEC => START OF THE VERDICT`, beside a good object that must not suffer.
fn assert_verdicts(cluster: &Cluster, good: &Value, namespace: &str, cases: &str) {
    let mut cluster = cluster.clone();
    cluster.replace_children(std::slice::from_ref(good));
    let alone = cluster.generate();
    for case in cases.trim().lines() {
        let (spec, expected) = case.trim().split_once(" => ").unwrap();
        let tried = object(good["kind"].as_str().unwrap(), &format!("{namespace}/tried"), spec);
        cluster.replace_children(&[tried, good.clone()]);
        let generated = cluster.generate();
        let verdicts = verdicts(&generated);
        assert!(
            verdicts.iter().any(|line| line.starts_with(&format!("tried: {expected}"))),
            "{case}\n{verdicts:#?}"
        );
        assert_eq!(generated.files().eq(alone.files()), expected != "applied", "{case}");
    }
}
