//! What is kept of each object: small, owned, and enough for every rule.

mod container;
mod listener;
mod network;
mod pods;
mod report;

use std::fmt;

pub(crate) use container::{Check, Container, Declared, PROBES, Probe, ProbeKind, Sight, Stage};
pub(crate) use listener::{
    BadAddress, Call, CertainPort, Certainty, Channel, Flaw, Listener, Origin, Purpose, Upstream,
    UpstreamKind,
};
pub(crate) use network::{
    Backend, Machine, Monitor, MonitorTarget, Namespaces, PolicyPort, PolicyRule, Service,
    ServicePort,
};
pub(crate) use pods::{AntiAffinity, Controller, HostClaim, HostPath, Opening, Pods};

use compact_str::CompactString;
use portwarden_model::{ObjectRef, Port, Span, placement::Labels};
pub(crate) use report::Report;

/// Something that the input does not reveal. Displays as a phrase that holds no value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unknown {
    /// The object that needs it.
    pub object: ObjectRef,
    /// Where it is needed.
    pub span: Option<Span>,
    /// What it is, such as `ConfigMap settings` or `flag --listen`.
    pub what: String,
    /// Why it is not known.
    pub reason: UnknownReason,
}

/// Why something is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum UnknownReason {
    /// A placeholder such as `${PORT}` is filled in later.
    Templated,
    /// SOPS has encrypted it.
    Encrypted,
    /// It comes from an object that is not in the input.
    Missing,
    /// The object is a patch, not a whole workload.
    Partial,
    /// It is a config file with more bytes or settings than are read.
    PastLimit,
}

impl UnknownReason {
    /// Why this text is not the final value, if it is not.
    pub(crate) fn of(text: &str) -> Option<Self> {
        if text.starts_with("ENC[") {
            return Some(Self::Encrypted);
        }
        let templated =
            text.contains(['$', '{', '<']) || text.contains("__") || text.starts_with('%');
        templated.then_some(Self::Templated)
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = match self.reason {
            UnknownReason::Templated => "is templated",
            UnknownReason::Encrypted => "is encrypted",
            UnknownReason::Missing => "is not in the input",
            UnknownReason::Partial => "is incomplete",
            UnknownReason::PastLimit => "is larger than 256 KiB or has over 2,000 settings",
        };
        write!(f, "{} {reason}", self.what)
    }
}

/// The facts of one object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub object: ObjectRef,
    /// With the default filled in; empty for a cluster-scoped object.
    pub namespace: CompactString,
    /// Its name is only a `generateName`, which others may share.
    pub anonymous: bool,
    pub fact: Fact,
    pub unknowns: Vec<Unknown>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fact {
    Pods(Box<Pods>),
    Service(Box<Service>),
    Node(Box<Machine>),
    Report(Report),
    Monitor(Box<Monitor>),
    Policy(Vec<PolicyRule>),
    Backends(Vec<Backend>),
    /// The labels of the pod templates in a kind that no rule knows.
    ForeignPods(Vec<Labels>),
    /// Only its unknowns matter.
    Unreadable,
}

impl Entry {
    pub(crate) fn pods(&self) -> Option<Named<'_, Pods>> {
        if let Fact::Pods(pods) = &self.fact { Some(self.with(&**pods)) } else { None }
    }

    pub(crate) fn service(&self) -> Option<Named<'_, Service>> {
        if let Fact::Service(service) = &self.fact { Some(self.with(&**service)) } else { None }
    }

    pub(crate) fn node(&self) -> Option<Named<'_, Machine>> {
        if let Fact::Node(node) = &self.fact { Some(self.with(&**node)) } else { None }
    }

    pub(crate) fn report(&self) -> Option<Named<'_, Report>> {
        if let Fact::Report(report) = &self.fact { Some(self.with(report)) } else { None }
    }

    pub(crate) fn monitor(&self) -> Option<Named<'_, Monitor>> {
        if let Fact::Monitor(monitor) = &self.fact { Some(self.with(&**monitor)) } else { None }
    }

    pub(crate) fn policy(&self) -> Option<Named<'_, Vec<PolicyRule>>> {
        if let Fact::Policy(rules) = &self.fact { Some(self.with(rules)) } else { None }
    }

    pub(crate) fn backends(&self) -> Option<Named<'_, Vec<Backend>>> {
        if let Fact::Backends(backends) = &self.fact { Some(self.with(backends)) } else { None }
    }

    fn with<'a, T>(&'a self, fact: &'a T) -> Named<'a, T> {
        Named { object: &self.object, namespace: &self.namespace, fact }
    }
}

/// A fact with the object that it is about. Displays as `Kind name`.
pub(crate) struct Named<'a, T> {
    pub object: &'a ObjectRef,
    pub namespace: &'a str,
    pub fact: &'a T,
}

impl<T> Named<'_, T> {
    pub(crate) fn is(self, other: Self) -> bool {
        std::ptr::eq(self.fact, other.fact)
    }
}

impl<T> Clone for Named<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Named<'_, T> {}

impl<T> std::ops::Deref for Named<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.fact
    }
}

impl<T> fmt::Display for Named<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.object.kind, self.object.name)
    }
}

/// A value and where it was written.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct At<T> {
    pub value: T,
    pub span: Option<Span>,
}

/// A port field as written, valid or not.
#[derive(Clone, Debug, Default, PartialEq)]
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
