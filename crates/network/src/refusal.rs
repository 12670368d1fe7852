//! Why a node is not changed.

use std::fmt;

use portwarden_workload::Fault;

/// A field of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// `NAMESPACE/NAME`.
    pub template: String,
    /// A JSON pointer.
    pub field: String,
}

/// Why a node is not changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The fields at fault. There is none if the fault is in taking something away.
    pub origins: Vec<Origin>,
    /// What is wrong.
    pub message: String,
}

impl Refusal {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { origins: Vec::new(), message: message.into() }
    }

    pub(crate) fn blames(&self, template: &str) -> bool {
        self.origins.iter().any(|origin| origin.template == template)
    }
}

impl Origin {
    pub(crate) fn refusal(&self, message: impl Into<String>) -> Refusal {
        Refusal { origins: vec![self.clone()], message: message.into() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |Origin { template, field }: &Origin| {
            format!("{template}, {}", Fault::invalid(field, "", "").field_path())
        };
        let places: Vec<_> = self.origins.iter().map(place).collect();
        f.write_str(&self.message)?;
        if places.is_empty() { Ok(()) } else { write!(f, " ({})", places.join("; ")) }
    }
}
