//! Gathers the children's parts into a config, and keeps one child's fault from the others.

use portwarden_workload::Fault;
use serde_json::Value;

use super::{
    Child, Generated, Observed, Outcome, Parent, Verdict,
    child::Spec,
    emit::{Variables, emit},
    field::Field,
    scope::{FilePolicy, Scope},
};

/// Keeps one child's credential files from filling the memory of every pod.
const MAX_ASSET_BYTES: usize = 512 << 10;

pub(super) struct Assembly<'a> {
    parent: &'a Parent<'a>,
    observed: &'a Observed,
    pub files: FilePolicy,
    pub generated: Generated,
    asset_bytes: usize,
}

impl<'a> Assembly<'a> {
    pub fn new(parent: &'a Parent<'a>, observed: &'a Observed) -> Self {
        Self {
            parent,
            observed,
            files: FilePolicy::default(),
            generated: Generated::default(),
            asset_bytes: 0,
        }
    }

    /// Builds something from the parent's own fields. `None` if it depends on what was not looked up.
    pub fn own<T>(
        &mut self,
        build: impl FnOnce(&mut Scope<'a>) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let mut scope = Scope::new(self.parent, self.observed, self.parent.namespace);
        let part = build(&mut scope)?;
        self.generated.wanted.append(&mut scope.wanted);
        self.generated.assets.append(&mut scope.assets);
        Ok((!scope.incomplete).then_some(part))
    }

    /// Builds a child's part and records the verdict. `Some` if the caller is to add the part.
    pub fn child<T>(
        &mut self,
        child: &'a Child,
        build: impl FnOnce(&'a Spec, &mut Scope<'a>) -> Result<T, Fault>,
    ) -> Option<T> {
        let mut scope = Scope::new(self.parent, self.observed, &child.id.namespace);
        scope.files = self.files;
        let part = match (&child.spec, &child.variable) {
            (Err(faults), _) => Err(Outcome::Refused(faults.clone())),
            (Ok(Spec::Unsupported), _) => Err(Outcome::LeftOut(format!(
                "Portwarden does not implement {}",
                child.id.kind.as_str()
            ))),
            (Ok(_), Some(field)) if !scope.is_trusted() => {
                Err(Outcome::Refused(vec![field.fault(
                    "has a `%{NAME}`, which would read the environment of the program",
                    "write the value out",
                )]))
            }
            (Ok(spec), _) => match build(spec, &mut scope) {
                Ok(_) if scope.incomplete => Err(Outcome::Unknown),
                result => result
                    .and_then(|part| self.keep_assets(&mut scope).map(|()| part))
                    .map_err(|fault| Outcome::Refused(vec![fault])),
            },
        };
        self.generated.wanted.extend(scope.wanted);
        self.record(child, part.as_ref().err().cloned().unwrap_or(Outcome::Applied));
        part.ok()
    }

    fn keep_assets(&mut self, scope: &mut Scope) -> Result<(), Fault> {
        scope.assets.retain(|name, _| !self.generated.assets.contains_key(name));
        let bytes: usize = scope.assets.iter().map(|(name, text)| name.len() + text.len()).sum();
        if self.asset_bytes + bytes > MAX_ASSET_BYTES {
            let message = format!(
                "its credentials and certificates do not fit the {} KiB that all children share",
                MAX_ASSET_BYTES >> 10
            );
            return Err(Field::spec().fault(message, "refer to fewer or smaller keys"));
        }
        self.asset_bytes += bytes;
        self.generated.assets.extend(std::mem::take(&mut scope.assets));
        Ok(())
    }

    pub fn record(&mut self, child: &Child, outcome: Outcome) {
        self.generated.verdicts.push(Verdict {
            child: child.id.clone(),
            generation: child.generation,
            outcome,
        });
    }

    /// Appends a child's entry to the list that `file` ends with.
    pub fn push(&mut self, file: &str, child: &Child, entry: Value) {
        let variables =
            if child.variable.is_some() { Variables::Expanded } else { Variables::Literal };
        self.write(file, &Value::Array(vec![entry]), variables);
    }

    pub fn write(&mut self, file: &str, value: &Value, variables: Variables) {
        let file = self.generated.configs.entry(file.to_owned()).or_default();
        file.push_str(&emit(value, variables));
        self.generated.quotes_credentials |= holds_credentials(value);
    }

    /// Starts the list that `file` ends with.
    pub fn open_list(&mut self, file: &str, key: &str) {
        self.generated.configs.entry(file.to_owned()).or_default().extend([key, ":\n"]);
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
        Value::Object(entries) => entries.iter().any(|(key, value)| {
            ENDINGS.iter().any(|ending| key.ends_with(ending)) || holds_credentials(value)
        }),
        _ => false,
    }
}
