//! A VMAlertmanagerConfig or Prometheus' `AlertmanagerConfig`, in Alertmanager's own keys.

use std::{borrow::Cow, collections::BTreeSet};

use portwarden_workload::Fault;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

use super::{
    globals::Globals,
    shape::Shape,
    slot::{Filler, Found, Slot},
    walk::{Noun, Place, Walk},
};
use crate::config::{
    ChildId, Kind,
    field::{Field, Result},
    scope::Scope,
};

pub(in crate::config) struct RoutingSpec {
    /// Has the keys `route`, `receivers`, `inhibit_rules` and `time_intervals`.
    config: Value,
    slots: Vec<Slot>,
    /// The names of its receivers and time intervals, as written.
    pub(super) names: BTreeSet<(Noun, String)>,
    /// The paths of the fields that only Prometheus has.
    unused: Vec<String>,
    quotes_credentials: bool,
}

/// A child's config, with its slots filled.
pub(super) struct Built {
    pub config: Value,
    /// The values that it has from Secrets.
    pub secrets: Vec<String>,
    pub quotes_credentials: bool,
    pub notes: Vec<String>,
}

impl RoutingSpec {
    pub fn read(json: &Value, kind: Kind) -> Result<Box<Self>, Vec<Fault>> {
        let (mut walk, empty) = (Walk::default(), json!({}));
        let spec = json.get("spec").filter(|spec| !spec.is_null()).unwrap_or(&empty);
        let place = Place { field: Field::spec(), target: Field(String::new()) };
        let config =
            walk.mapping(Shape::named("spec"), spec, &place).map_err(|fault| vec![fault])?;
        let config = config.unwrap_or_default();
        let Walk { mut faults, mut unknown, slots, defined, used, quotes_credentials } = walk;
        if !kind.is_prometheus() {
            faults.splice(..0, unknown.drain(..));
        }
        if faults.is_empty() {
            // It would inherit the parent's receiver.
            if config["route"].is_object() && config["route"]["receiver"].is_null() {
                let help = "name one of this object's receivers";
                faults.push(Field::spec().at("route").fault("has no `receiver`", help));
            }
            for ((noun, name), field) in used.iter().filter(|(name, _)| !defined.contains(name)) {
                let message = format!("this object has no {noun} {name:?}");
                faults.push(field.fault(message, "define it here; those of others cannot be used"));
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let unused = unknown.iter().map(Fault::field_path).collect();
        Ok(Box::new(Self { config, slots, names: defined, unused, quotes_credentials }))
    }

    /// The fault for which any parent would refuse it.
    pub fn fault(&self, id: &ChildId, scope: &mut Scope) -> Option<Fault> {
        self.build(id, "", &Globals::default(), scope).err()
    }

    pub(super) fn build(
        &self,
        id: &ChildId,
        prefix: &str,
        globals: &Globals,
        scope: &mut Scope,
    ) -> Result<Built> {
        let mut config = self.config.clone();
        let mut filler = Filler { scope, prefix, globals, found: Found::default() };
        self.slots.iter().try_for_each(|slot| filler.fill(&mut config, slot))?;
        let Found { secrets, too_new, without_login, .. } = filler.found;

        let mut unused = self.unused.clone();
        for (field, first) in too_new {
            let message = format!("Alertmanager {} does not have it", scope.parent.image_tag);
            let fault = field.fault(message, format!("remove it, or run v0.{first}.0 or later"));
            if !id.kind.is_prometheus() {
                return Err(fault);
            }
            unused.push(fault.field_path());
        }
        let without_login = without_login.iter().map(|field| field.fault("", "").field_path());
        let notes = [
            ("runs without these Prometheus-only fields", unused),
            ("does not get the credentials of global.http_config for", without_login.collect()),
        ];
        let notes = notes.iter().filter(|(_, fields)| !fields.is_empty());
        Ok(Built {
            config,
            quotes_credentials: self.quotes_credentials || !secrets.is_empty(),
            secrets,
            notes: notes
                .map(|(what, fields)| format!("{id} {what}: {}", fields.join(", ")))
                .collect(),
        })
    }
}

impl JsonSchema for RoutingSpec {
    fn schema_name() -> Cow<'static, str> {
        "RoutingSpec".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        Shape::named("spec").schema().try_into().unwrap_or_default()
    }
}
