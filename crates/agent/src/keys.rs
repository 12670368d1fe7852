//! What the settings of all node agents have in common: how a ConfigMap's keys are read, and the two addresses.

use std::{collections::BTreeMap, fmt, str::FromStr};

use portwarden_model::{AddressError, Collision, ListenAddress, Protocol, Socket};

/// The key and the variable for the address of `/metrics`.
pub const METRICS: &str = "METRICS_BIND_ADDRESS";
/// The same for `/healthz` and `/readyz`.
pub const HEALTH: &str = "HEALTH_BIND_ADDRESS";

/// Why settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum SettingError {
    #[error("{key} cannot be {value:?}: {reason}")]
    Value { key: &'static str, value: String, reason: String },
    #[error("{key:?} is no setting; they are {}", known.join(", "))]
    Unknown { key: String, known: Vec<&'static str> },
    #[error("{METRICS} and {HEALTH} want the same socket")]
    SameSocket,
    #[error("SAMPLE_SECONDS is more than HEARTBEAT_SECONDS, so reports would go stale")]
    SlowSamples,
}

/// A ConfigMap's data, as it is being read.
pub struct Keys {
    unread: BTreeMap<String, String>,
    known: Vec<&'static str>,
}

impl Keys {
    /// With no key read yet.
    pub fn new(data: &BTreeMap<String, String>) -> Self {
        Self { unread: data.clone(), known: Vec::new() }
    }

    /// Reads one key. If it is missing or empty, it has its default.
    pub fn take<T, E: fmt::Display>(
        &mut self,
        key: &'static str,
        default: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> Result<T, SettingError> {
        self.known.push(key);
        let given = self.unread.remove(key).unwrap_or_default();
        let text = Some(given.trim()).filter(|text| !text.is_empty()).unwrap_or(default);
        parse(text).map_err(|reason| SettingError::Value {
            key,
            value: text.chars().take(80).collect(),
            reason: reason.to_string(),
        })
    }

    /// Fails if a key is left over.
    pub fn finish(mut self) -> Result<(), SettingError> {
        let left = self.unread.pop_first();
        left.map_or(Ok(()), |(key, _)| Err(SettingError::Unknown { key, known: self.known }))
    }
}

/// Reads a time of up to a day.
pub fn seconds(text: &str) -> Result<u32, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (1..=86_400).contains(seconds));
    seconds.ok_or("write a whole number of seconds from 1 to 86400")
}

/// An address to listen on, or `0` for none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress(pub Option<ListenAddress>);

impl BindAddress {
    /// Fails if both cannot be bound.
    pub fn is_apart_from(&self, other: &Self) -> Result<(), SettingError> {
        let sockets = self.socket().zip(other.socket());
        let collides = sockets.is_some_and(|(a, b)| a.collision(&b) != Collision::Never);
        if collides { Err(SettingError::SameSocket) } else { Ok(()) }
    }

    pub(crate) fn socket(&self) -> Option<Socket> {
        let address = self.0.as_ref()?;
        Some(Socket { host: address.host().clone(), port: address.port(), protocol: Protocol::Tcp })
    }
}

impl FromStr for BindAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        (text.trim() != "0").then(|| text.parse()).transpose().map(Self)
    }
}
