//! Values with their place in the input.

use std::fmt;

use compact_str::CompactString;
use portwarden_model::{Port, Span};

/// A value and where it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct At<T> {
    pub value: T,
    pub span: Option<Span>,
}

/// A port field as written, valid or not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum PortRef {
    #[default]
    Absent,
    Number(i64),
    Name(CompactString),
    Unknown,
}

impl At<PortRef> {
    pub(crate) fn number(&self) -> Option<i64> {
        if let PortRef::Number(number) = self.value { Some(number) } else { None }
    }

    /// Kubernetes takes 0 for no port.
    pub(crate) fn is_set(&self) -> bool {
        self.number().is_some_and(|number| number != 0)
    }

    pub(crate) fn port(&self) -> Option<Port> {
        self.number().and_then(Port::new)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        if let PortRef::Name(name) = &self.value { Some(name) } else { None }
    }
}

impl fmt::Display for PortRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => write!(f, "{name:?}"),
            Self::Absent | Self::Unknown => f.write_str("?"),
        }
    }
}
