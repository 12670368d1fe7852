//! Gathers the children's parts into a config, and keeps one child's fault from the others.

use std::{collections::BTreeMap, sync::Arc};

use portwarden_model::credentials::is_parameter;
use serde_json::{Value, json};

use super::{
    Child, Generated, Observed, Outcome, Parent,
    child::Spec,
    emit::{Variables, emit},
    field::{Field, Result, bail},
    ledger::{Choice, Digest, Part},
    prometheus,
    scope::{FilePolicy, Scope},
    select::{SelectorFields, Selectors},
};
use crate::version::Version;

/// Keeps one child's credential files from filling the memory of every pod.
const MAX_ASSET_BYTES: usize = 512 << 10;

pub(super) struct Assembly<'a> {
    parent: &'a Parent<'a>,
    observed: &'a Observed,
    pub files: FilePolicy,
    /// Identifies what the children were checked against in the parent's own part. Once it changes, an earlier
    /// version of that part must not be used.
    pub own_access: Digest,
    pub generated: Generated,
    asset_bytes: usize,
    /// The names of the assets of the child that was built last.
    latest_assets: Vec<String>,
    proposed: Vec<(&'a Child, Part)>,
}

impl<'a> Assembly<'a> {
    pub fn new(parent: &'a Parent<'a>, observed: &'a Observed) -> Self {
        Self {
            parent,
            observed,
            files: FilePolicy::default(),
            own_access: Digest::default(),
            generated: Generated::default(),
            asset_bytes: 0,
            latest_assets: Vec::new(),
            proposed: Vec::new(),
        }
    }

    /// The selected children, oldest first, so that the older of two conflicting children stays.
    pub fn select(
        &mut self,
        fields: &[SelectorFields],
        all_by_default: bool,
    ) -> Result<Vec<&'a Child>> {
        self.generated.selectors = Selectors::parse(fields, all_by_default, self.parent.namespace)?;
        let mut children: Vec<_> = self.observed.children.iter().map(|child| &**child).collect();
        children.retain(|Child { id, labels, .. }| {
            let namespace_labels = self.observed.namespaces.get(&id.namespace);
            self.generated.selectors.matches(id.kind, &id.namespace, labels, namespace_labels)
        });
        children.sort_by_key(|child| (child.created.is_none(), &child.created, &child.id));
        Ok(children)
    }

    /// Builds something from the parent's own fields. `None` if it depends on what was not looked up.
    pub fn own<T>(&mut self, build: impl FnOnce(&mut Scope<'a>) -> Result<T>) -> Result<Option<T>> {
        let mut scope = self.observed.scope(self.parent, self.parent.namespace);
        let part = build(&mut scope)?;
        self.generated.wanted.append(&mut scope.wanted);
        self.generated.assets.append(&mut scope.assets);
        Ok((!scope.incomplete).then_some(part))
    }

    /// Builds a child's part and records the verdict. `Some` if the caller is to [`Self::propose`] it.
    pub fn child<T>(
        &mut self,
        child: &'a Child,
        build: impl FnOnce(&'a Spec, &mut Scope<'a>) -> Result<T>,
    ) -> Option<T> {
        let mut scope = self.observed.scope(self.parent, &child.id.namespace);
        scope.files = self.files;
        let part = match (&child.spec, &child.variable) {
            (Err(faults), _) => Err(Outcome::Refused(faults.clone())),
            // Alertmanager replaces no variables.
            (Ok(spec), Some(field)) if !scope.is_trusted() && !matches!(spec, Spec::Routing(_)) => {
                Err(Outcome::Refused(vec![field.fault(
                    "has a `%{NAME}`, which would read the environment of the program",
                    "write the value out",
                )]))
            }
            (Ok(spec), _) => match build(spec, &mut scope) {
                Ok(_) if let Some(fault) = scope.token_fault.take() => {
                    Err(Outcome::Refused(vec![fault]))
                }
                Ok(_) if scope.incomplete => Err(Outcome::Unknown),
                result => result
                    .and_then(|part| self.keep_assets(&mut scope).map(|()| part))
                    .map_err(|fault| Outcome::Refused(vec![fault])),
            },
        };
        self.generated.wanted.extend(scope.wanted);
        let outcome = part.as_ref().err().cloned().unwrap_or(Outcome::Applied);
        self.generated.verdicts.push(child.verdict(outcome));
        part.ok()
    }

    fn keep_assets(&mut self, scope: &mut Scope) -> Result<()> {
        self.latest_assets = scope.assets.keys().cloned().collect();
        scope.assets.retain(|name, _| !self.generated.assets.contains_key(name));
        let bytes: usize = scope.assets.iter().map(|(name, text)| name.len() + text.len()).sum();
        if self.asset_bytes + bytes > MAX_ASSET_BYTES {
            let message = format!(
                "its credentials and certificates do not fit the {} KiB that all children share",
                MAX_ASSET_BYTES >> 10
            );
            bail!(Field::spec(), message, "refer to fewer or smaller keys");
        }
        self.asset_bytes += bytes;
        self.generated.assets.extend(std::mem::take(&mut scope.assets));
        Ok(())
    }

    /// Proposes the entries of a child that [`Self::child`] has just built. `access` identifies its credentials and
    /// its permissions: once they change, an earlier version of the child must not be used.
    pub fn propose(&mut self, child: &'a Child, entries: &[Value], access: &[String]) {
        let version = Version::of_tag(self.parent.image_tag);
        self.generated.notes.extend(prometheus::note(&child.id, &child.extras, version));
        let texts = entries.iter().map(|entry| emit(&json!([entry]), child.variables()));
        self.propose_texts(child, texts.collect(), access, entries.iter().any(holds_credentials));
    }

    /// Like [`Self::propose`], for entries that are already items of a YAML list.
    pub fn propose_texts(
        &mut self,
        child: &'a Child,
        entries: Vec<String>,
        access: &[String],
        quotes_credentials: bool,
    ) {
        let assets = std::mem::take(&mut self.latest_assets);
        let access = Digest::of(child.uid.iter().chain(access).chain(&assets));
        let part = Part::new(child.id.to_string(), entries, access, quotes_credentials);
        self.proposed.push((child, part));
    }

    /// Has the ledger choose among what was proposed, and returns the entries to [`Self::append`], each an item of
    /// a YAML list. The parent's own part must be written by now, and may be replaced by its last accepted version.
    pub fn choose(&mut self) -> Vec<(&'a Child, Arc<str>)> {
        let own = self.generated.configs.values().cloned().collect();
        let own = Part::own(own, self.own_access, self.generated.quotes_credentials);
        let (children, parts): (Vec<_>, _) = std::mem::take(&mut self.proposed).into_iter().unzip();
        let (own, choices, proposal) = self.observed.ledger.choose(&own, parts);
        self.generated.quotes_credentials |= own.quotes_credentials;
        for (file, text) in self.generated.configs.values_mut().zip(own.entries) {
            *file = text.as_ref().into();
        }
        self.generated.proposal = Some(proposal);
        let (mut entries, mut outcomes) = (Vec::new(), BTreeMap::new());
        for (child, Choice { part, outcome }) in children.into_iter().zip(choices) {
            outcomes.insert(&child.id, outcome);
            let Some(part) = part else { continue };
            self.generated.quotes_credentials |= part.quotes_credentials;
            entries.extend(part.entries.into_iter().map(|entry| (child, entry)));
        }
        for verdict in &mut self.generated.verdicts {
            if let Some(outcome) = outcomes.remove(&verdict.child) {
                verdict.outcome = outcome;
            }
        }
        entries
    }

    pub fn append(&mut self, file: &str, text: &str) {
        self.generated.configs.entry(file.to_owned()).or_default().push_str(text);
    }

    pub fn write(&mut self, file: &str, value: &Value, variables: Variables) {
        self.append(file, &emit(value, variables));
        self.generated.quotes_credentials |= holds_credentials(value);
    }

    /// Starts the list that `file` ends with.
    pub fn open_list(&mut self, file: &str, key: &str) {
        self.append(file, &format!("{key}:\n"));
    }
}

/// Whether a config has a key under which the programs take credentials, or a URL with a password.
fn holds_credentials(value: &Value) -> bool {
    const ENDINGS: [&str; 9] = [
        "username",
        "password",
        "token",
        "credentials",
        "client_id",
        "secret",
        "_key",
        "authKey",
        "headers",
    ];
    match value {
        Value::String(text) => text.split_once("://").is_some_and(|(_, rest)| {
            rest.split('/').next().is_some_and(|authority| authority.contains('@'))
                || rest.contains("authKey=")
        }),
        Value::Array(items) => items.iter().any(holds_credentials),
        Value::Object(_) if relabels_in_a_credential(value) => true,
        Value::Object(entries) => entries.iter().any(|(key, value)| {
            ENDINGS.iter().any(|ending| key.ends_with(ending)) || holds_credentials(value)
        }),
        _ => false,
    }
}

/// Whether a relabeling step writes out the value of a secret query parameter.
fn relabels_in_a_credential(step: &Value) -> bool {
    let name = step["target_label"].as_str().and_then(|label| label.strip_prefix("__param_"));
    let value = step["replacement"].as_str().filter(|value| !value.starts_with('$'));
    name.zip(value).is_some_and(|(name, value)| is_parameter(name, value))
}
