//! Gives a running cluster its license and its properties.
//!
//! Values are not compared: the cluster hides secrets and respells others. They are sent again whenever they or the
//! cluster's `config_version` have changed, and the cluster ignores those that it has.

use std::collections::{BTreeMap, BTreeSet};

use portwarden_plan::{Halt, Owner, Snapshot, Wait, all_flat};
use portwarden_workload::items_of;
use serde_json::{Value, json};

use super::{
    journal::{Journal, Written, digest},
    observe::View,
};
use crate::{
    admin::{Answer, Failure, replies},
    lower::{
        Lowering,
        properties::{Source, is_credential},
    },
};

/// Upstream's annotation: `additive`, `declarative` or `disabled`.
const MODE_ANNOTATION: &str = "operator.redpanda.com/config-sync-mode";
/// Upstream's annotation. Only `false` keeps the restart away.
const RESTART_ANNOTATION: &str = "operator.redpanda.com/restart-cluster-on-config-change";
/// How long the brokers' reports may lag before we take the cluster for another, with a history of its own.
const LAG_SECONDS: i64 = 60;

fn annotation<'a>(owner: &'a Owner, key: &str) -> Option<&'a str> {
    owner.json["metadata"]["annotations"][key].as_str()
}

/// Whether a broker restarts for a property that asks for it.
pub(super) fn restarts(owner: &Owner) -> bool {
    annotation(owner, RESTART_ANNOTATION) != Some("false")
        && annotation(owner, MODE_ANNOTATION) != Some("disabled")
}

pub(super) struct Syncer<'a> {
    pub api: &'a Snapshot,
    pub owner: &'a Owner<'a>,
    pub view: &'a View<'a>,
    pub lowering: &'a Lowering,
}

impl Syncer<'_> {
    pub fn license(&self, journal: &mut Journal) -> Result<Result<(), Wait>, Halt> {
        let Some(source) = &self.lowering.properties.license else { return Ok(Ok(())) };
        let failed = |why: String| {
            Ok(Err(Wait::new("LicenseNotApplied", format!("the license is not applied: {why}"))))
        };
        let Some(Value::String(license)) = self.value(source)? else {
            return failed("its Secret or key does not exist".to_owned());
        };
        let digest = Some(digest(self.owner, &license));
        if journal.license != digest {
            if let Err(failure) = self.view.controller.send("PUT", "features/license", license)? {
                return failed(failure.to_string());
            }
            journal.license = digest;
        }
        Ok(Ok(()))
    }

    pub fn properties(&self, journal: &mut Journal) -> Result<Result<(), Wait>, Halt> {
        let is_declarative = match annotation(self.owner, MODE_ANNOTATION).unwrap_or("additive") {
            "disabled" => return Ok(Ok(())),
            mode @ ("additive" | "declarative") => mode == "declarative",
            _ => {
                return Ok(Err(Wait::new(
                    "InvalidAnnotation",
                    format!(
                        "annotation {MODE_ANNOTATION} must be additive, declarative or disabled"
                    ),
                )));
            }
        };
        let wanted = self.wanted(journal)?;
        let digest = digest(self.owner, &json!([is_declarative, wanted]).to_string());
        let (now, newest) = (
            self.api.now.as_second(),
            self.view.configs.iter().map(|status| status.config_version).max(),
        );
        let is_current = |written: &&Written| {
            let may_lag =
                newest < Some(written.version) && now < written.at.saturating_add(LAG_SECONDS);
            written.digest == digest && (newest == Some(written.version) || may_lag)
        };
        let version = match journal.properties.as_ref().filter(is_current) {
            Some(written) => written.version,
            None => match self.write(&wanted, is_declarative)? {
                Ok(version) => {
                    journal.properties.insert(Written { digest, version, at: now }).version
                }
                Err(failure) => return Ok(Err(self.rejection(&failure))),
            },
        };
        Ok(self.spread(version, &wanted))
    }

    fn wanted(&self, journal: &Journal) -> Result<BTreeMap<String, Value>, Halt> {
        let entry = |(name, source): (&String, _)| {
            Ok(self.value(source)?.map(|value| (name.clone(), value)))
        };
        let mut wanted: BTreeMap<_, _> =
            all_flat(self.lowering.properties.values.iter().map(entry))?.into_iter().collect();
        if let Some(superusers) =
            wanted.get_mut("superusers").filter(|_| self.lowering.accounts.is_some())
        {
            let stated = items_of(superusers).filter_map(Value::as_str);
            *superusers = json!(
                stated.chain(journal.users.keys().map(String::as_str)).collect::<BTreeSet<_>>()
            );
        }
        Ok(wanted)
    }

    fn value(&self, source: &Source) -> Result<Option<Value>, Halt> {
        Ok(match source {
            Source::Written(value) => Some(value.clone()),
            // What is no YAML is sent as text, for the cluster to refuse by name.
            Source::Kept { key, is_yaml, .. } => {
                key.text(self.api, self.owner.namespace())?.map(|text| {
                    let parsed = is_yaml.then(|| serde_saphyr::from_str(&text).ok()).flatten();
                    parsed.unwrap_or(Value::String(text))
                })
            }
        })
    }

    /// Returns the cluster's new `config_version`.
    fn write(&self, wanted: &BTreeMap<String, Value>, is_declarative: bool) -> Answer<i64> {
        let unwanted = if is_declarative { self.unwanted(wanted)? } else { Ok(Vec::new()) };
        let body = match unwanted {
            Ok(unwanted) => json!({"upsert": wanted, "remove": unwanted}),
            Err(failure) => return Ok(Err(failure)),
        };
        let written = self.view.controller.ask::<replies::ConfigWritten>(
            "PUT",
            "cluster_config",
            body.to_string(),
        )?;
        Ok(written.map(|written| written.config_version))
    }

    /// The properties that are set in the cluster, and not by the spec under any of their names.
    fn unwanted(&self, wanted: &BTreeMap<String, Value>) -> Answer<Vec<String>> {
        let admin = &self.view.controller;
        let set = admin.get::<BTreeMap<String, Value>>("cluster_config?include_defaults=false");
        let (schema, set) = (admin.get::<replies::Schema>("cluster_config/schema")?, set?);
        Ok(schema.and_then(|schema| {
            let is_unwanted = |name: &String| {
                let aliases =
                    schema.properties.get(name).into_iter().flat_map(|property| &property.aliases);
                name != "cluster_id" && !aliases.chain([name]).any(|name| wanted.contains_key(name))
            };
            Ok(set?.into_keys().filter(is_unwanted).collect())
        }))
    }

    /// The cluster's words about a property are passed on unless they could quote a credential.
    fn rejection(&self, failure: &Failure) -> Wait {
        let faults = failure
            .with_status(400)
            .and_then(|body| serde_json::from_slice::<BTreeMap<String, String>>(body).ok());
        let Some(faults) = faults else {
            return Wait::new("AdminApiUnavailable", failure.to_string());
        };
        let describe =
            |(name, why): (&String, &String)| match self.lowering.properties.values.get(name) {
                Some(Source::Written(_)) if !is_credential(name) => format!("{name} ({why})"),
                _ => name.clone(),
            };
        let names: Vec<_> = faults.iter().map(describe).collect();
        Wait::new(
            "PropertiesRejected",
            format!("no property is changed, as the cluster refuses {}", names.join(", ")),
        )
    }

    fn spread(&self, version: i64, wanted: &BTreeMap<String, Value>) -> Result<(), Wait> {
        let is_member =
            |id| self.view.members.iter().any(|member| member.node_id == id && member.is_alive);
        for status in self.view.configs.iter().filter(|status| is_member(status.node_id)) {
            let id = status.node_id;
            if let Some(name) =
                status.invalid.iter().chain(&status.unknown).find(|name| wanted.contains_key(*name))
            {
                return Err(Wait::new(
                    "PropertiesRejected",
                    format!("broker {id} cannot use {name}"),
                ));
            } else if status.config_version < version {
                return Err(Wait::new(
                    "Applying",
                    format!("broker {id} has yet to get the new properties"),
                ));
            } else if status.restart {
                return Err(Wait::new(
                    "RestartNeeded",
                    format!("a property takes effect when broker {id} restarts"),
                ));
            }
        }
        Ok(())
    }
}
