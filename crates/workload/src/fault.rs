//! Why a `Workload` is refused.

use std::{collections::HashSet, fmt};

use jsonptr::Pointer;
use portwarden_model::{Rule, credentials::redact};

portwarden_model::page! {
    /// A `Workload` cannot be rendered.
    ///
    /// **Error** for an unknown field, a wrong type or contradictory settings. The operator refuses it and leaves running
    /// pods alone.
    ///
    /// ```yaml
    /// listeners:
    /// - {name: http, adress: ":8080"}
    /// ```
    InvalidWorkload
}

/// A reason why a `Workload` cannot be rendered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// What sort of fault it is.
    pub kind: FaultKind,
    /// The field at fault, as a JSON pointer into the `Workload`.
    pub field: String,
    /// What is wrong.
    pub message: String,
    /// What to do.
    pub help: String,
    /// The port number that it is about, if any.
    pub port: Option<i64>,
}

/// The sorts of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// A field is missing, malformed, or contradicts another.
    Invalid,
    /// A listen address cannot be read.
    Address,
    /// A port's name or number would be refused.
    Port,
    /// Two listeners want one socket.
    Collision,
    /// Something outside the pod would dial a loopback listener.
    Loopback,
    /// A ConfigMap, Secret or key does not exist yet.
    MissingInput,
}

impl FaultKind {
    /// The rule under which `check` reports it.
    pub fn rule(self) -> Rule {
        match self {
            Self::Invalid | Self::MissingInput => RULE,
            Self::Address => Rule::InvalidListenAddress,
            Self::Port => Rule::InvalidPort,
            Self::Collision => Rule::PodPortConflict,
            Self::Loopback => Rule::LoopbackUnreachable,
        }
    }
}

impl Fault {
    /// A fault of `field`, a JSON pointer.
    pub fn new(
        kind: FaultKind,
        field: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        let message = redact(message.into());
        Self { kind, field: field.into(), message, help: help.into(), port: None }
    }

    /// The fault of a field that is missing, malformed, or contradicts another.
    pub fn invalid(
        field: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self::new(FaultKind::Invalid, field, message, help)
    }

    /// The fault of a field that refers to something that does not exist.
    pub fn missing(field: impl Into<String>, what: impl fmt::Display) -> Self {
        Self::new(FaultKind::MissingInput, field, format!("{what} does not exist"), "create it")
    }

    /// Leaves out each fault that reads like an earlier one.
    pub fn distinct(faults: Vec<Self>) -> Vec<Self> {
        let mut seen = HashSet::new();
        faults.into_iter().filter(|fault| seen.insert(fault.to_string())).collect()
    }

    pub(crate) fn on_port(self, port: impl Into<i64>) -> Self {
        Self { port: Some(port.into()), ..self }
    }

    /// The field as people write it: `spec.listeners[0].address`.
    pub fn field_path(&self) -> String {
        let mut path = String::new();
        for token in Pointer::parse(&self.field).into_iter().flat_map(Pointer::tokens) {
            let step = &*token.decoded();
            match step.parse::<usize>() {
                Ok(_) => path.extend(["[", step, "]"]),
                Err(_) if path.is_empty() => path.push_str(step),
                Err(_) => path.extend([".", step]),
            }
        }
        path
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} (help: {})", self.field_path(), self.message, self.help)
    }
}
