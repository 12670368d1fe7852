//! A parsed setting, and how it relates to the others.

use portwarden_model::{Host, Protocol, words::contains_any};

use crate::{
    facts::{Channel, Purpose},
    listen::{
        address::Value,
        names::{Name, Part},
        setting::{Setting, Weight},
    },
};

pub(super) struct Item<'a, 's> {
    pub setting: &'s Setting<'a>,
    pub name: Name,
    pub values: Vec<Value<'a>>,
}

impl Item<'_, '_> {
    pub(super) fn has_port(&self) -> bool {
        self.values.iter().any(|value| value.port().is_some())
    }

    pub(super) fn is_host(&self) -> bool {
        self.name.part == Part::Address
            && !self.has_port()
            && !self.values.iter().any(|value| matches!(value, Value::Off))
    }

    pub(super) fn is_about(&self, other: &Self) -> bool {
        self.setting.scope == other.setting.scope && self.name.topic == other.name.topic
    }
}

/// The setting that gives a port its host: one on the same topic, or for the main port the plain one.
pub(super) fn host_for<'i, 'a, 's>(
    port: &Item<'a, 's>,
    items: &'i [Item<'a, 's>],
) -> Option<&'i Item<'a, 's>> {
    let hosts = || {
        items.iter().filter(|item| {
            item.is_host()
                && item.setting.scope == port.setting.scope
                && item.setting.weight > Weight::Hint
        })
    };
    let is_main =
        matches!(port.name.purpose(), Purpose::Main | Purpose::Secure) && port.name.is_own();
    let plain = || {
        let host =
            hosts().find(|item| is_main && item.name.serving && item.name.topic.is_empty())?;
        let is_taken =
            items.iter().any(|other| other.name.part == Part::Port && other.is_about(host));
        (!is_taken).then_some(host)
    };
    // `bind` says where to listen even if `host` gives the public name.
    hosts().filter(|item| item.is_about(port)).max_by_key(|item| item.name.serving).or_else(plain)
}

/// `HOST=localhost` is as often a public name or a client's setting as an address to bind.
pub(super) fn trusts_loopback(item: &Item<'_, '_>, host: &Host) -> bool {
    let Item { setting, name, .. } = item;
    let is_introspection = matches!(name.purpose(), Purpose::Metrics | Purpose::Health);
    let by_variable = setting.channel == Channel::Variable;
    let is_server = || {
        by_variable
            && contains_any(&setting.name, &["SQL", "REDIS", "PG", "POSTGRES", "MONGO", "DB"])
    };
    name.serving || is_introspection || !(is_server() || (by_variable && *host == Host::Localhost))
}

pub(super) fn protocol_for(item: &Item<'_, '_>, items: &[Item<'_, '_>]) -> Option<Protocol> {
    let beside = |other: &&Item<'_, '_>| {
        other.name.part == Part::Protocol
            && other.setting.scope == item.setting.scope
            && item.name.topic.starts_with(&other.name.topic)
            && (item.setting.channel == Channel::File || other.is_about(item))
    };
    let stated = items.iter().find(beside).and_then(|other| {
        Protocol::from_name(other.setting.value.as_str().trim_end_matches(['4', '6']))
    });
    let topic = &item.name.topic;
    stated
        .or_else(|| topic.contains("udp").then_some(Protocol::Udp))
        .or_else(|| topic.ends_with("tcp").then_some(Protocol::Tcp))
}

pub(super) fn is_switched_off(item: &Item<'_, '_>, items: &[Item<'_, '_>]) -> bool {
    let purpose = item.name.purpose();
    items.iter().any(|switch| {
        let Part::Switch(enables) = switch.name.part else { return false };
        let topic = &switch.name.topic;
        let same_purpose = !matches!(purpose, Purpose::Main | Purpose::Other)
            && switch.name.is_own()
            && switch.name.purpose() == purpose;
        enables == switch.setting.is_false()
            && (same_purpose
                || (!topic.is_empty() && item.name.topic.starts_with(topic))
                || switch.is_about(item))
    })
}
