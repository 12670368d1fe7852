//! Reads a setting's value as addresses, and turns one into a listener.

use std::net::Ipv4Addr;

use portwarden_model::{AddressError, Host, ListenValue, Port, Protocol, Socket};

use super::{
    Channel, Finder, Setting,
    setting::Weight,
    text::{NODE_IP, POD_IP, Text},
};
use crate::{
    UnknownReason,
    facts::{BadAddress, Certainty, Flaw, Listener, Origin, Purpose, Sight},
};

const UNKNOWN_HOST: &str = "?";

pub(super) fn unknown_host() -> Host {
    Host::Name(UNKNOWN_HOST.into())
}

/// Whether the host is some other machine's name.
pub(super) fn is_remote(host: &Host) -> bool {
    matches!(host, Host::Name(name) if &**name != UNKNOWN_HOST)
}

pub(super) enum Value<'a> {
    Off,
    Unknown(UnknownReason),
    Invalid(AddressError),
    Address(Address<'a>),
}

#[derive(Clone)]
pub(super) struct Address<'a> {
    pub host: Option<Host>,
    pub port: Option<Port>,
    pub protocol: Option<Protocol>,
    pub text: Text<'a>,
}

impl Address<'_> {
    pub(super) fn is_url(&self) -> bool {
        self.protocol.is_none() && self.text.as_str().contains("://")
    }

    pub(super) fn origin(&self, setting: &Setting<'_>) -> Origin {
        self.text
            .origin(setting.describe(), &self.port.map(|port| port.to_string()).unwrap_or_default())
    }
}

/// The items of a value, which may be a list.
pub(super) fn values<'a>(text: &Text<'a>) -> Vec<Value<'a>> {
    let whole = text.as_str();
    if whole.starts_with("ENC[") || whole.contains("{{") {
        return vec![Value::Unknown(text.doubt().unwrap_or(UnknownReason::Templated))];
    }
    // Options may follow an address, as in HAProxy's `bind :443 ssl`.
    let items = whole.split(',').flat_map(|item| {
        let mut words = item.split_whitespace();
        words
            .next()
            .into_iter()
            .chain(words.filter(|word| word.contains([':', '.']) && !word.starts_with('/')))
    });
    let values: Vec<_> = items
        .take(16)
        .map(|item| value(text.part(&whole, item.trim_matches(['"', '\'']))))
        .collect();
    if values.is_empty() { vec![Value::Off] } else { values }
}

fn value(text: Text<'_>) -> Value<'_> {
    let mut written = text.as_str();
    if let Some(reason) = text.doubt() {
        let port =
            written.rsplit_once(':').and_then(|(_, port)| port.split('/').next()?.parse().ok());
        let address = |port| {
            Value::Address(Address {
                host: Some(unknown_host()),
                port: Some(port),
                protocol: None,
                text,
            })
        };
        return port.map_or(Value::Unknown(reason), address);
    }
    // ASP.NET writes the wildcard as `+`, and HAProxy IPv6's without brackets.
    for (from, to) in
        [(POD_IP, Host::POD_IP), (NODE_IP, Host::POD_IP), ("//+:", "//*:"), (":::", "[::]:")]
    {
        if written.contains(from) {
            written = written.replace(from, to).into();
        }
    }
    match written.parse() {
        Ok(ListenValue::NoPort) => Value::Off,
        Ok(ListenValue::Address { host, port, protocol }) => {
            Value::Address(Address { host, port, protocol, text })
        }
        Err(error) => Value::Invalid(error),
    }
}

/// A setting that holds only a host. Of several hosts, nothing is known unless all are loopback.
pub(super) fn host_of(setting: &Setting<'_>) -> Option<Host> {
    let written = setting.value.as_str();
    let host = |item: &str| match item.trim_matches(['"', '\'', '-']) {
        POD_IP | NODE_IP => Host::PodIp,
        item => item.parse().unwrap_or_else(|_| unknown_host()),
    };
    let mut hosts = written.split([',', ' ', '\n']).filter(|item| !item.is_empty()).map(host);
    let first = hosts.next()?;
    let agree =
        hosts.all(|other| first.is_wildcard() || (first.is_loopback() && other.is_loopback()));
    Some(if agree && setting.value.doubt().is_none() { first } else { unknown_host() })
}

/// The parts of a listener, each with the setting that gives it.
pub(super) struct Draft<'a, 's> {
    pub port: Port,
    pub origin: Origin,
    pub setting: Option<&'s Setting<'a>>,
    pub host: Option<Host>,
    pub host_setting: Option<&'s Setting<'a>>,
    pub protocol: Option<Protocol>,
    pub certainty: Certainty,
    pub purpose: Purpose,
    pub topic: String,
}

impl Finder<'_, '_> {
    pub(super) fn listen(&mut self, draft: Draft<'_, '_>) -> Option<&mut Listener> {
        let Draft {
            port,
            origin,
            setting,
            host,
            host_setting,
            protocol,
            mut certainty,
            purpose,
            topic,
        } = draft;
        let settings = || setting.into_iter().chain(host_setting);
        if settings()
            .any(|it| it.weight < Weight::Firm || it.value.unset_variables().next().is_some())
        {
            certainty = certainty.min(Certainty::Likely);
        }
        let written = host_setting.or(setting).map(|it| it.value.as_str()).unwrap_or_default();
        if written.contains(NODE_IP) && !self.site.host_network {
            if certainty == Certainty::Certain {
                let origin = host_setting.map_or(origin, |it| it.origin(""));
                self.container.bad_addresses.push(BadAddress {
                    flaw: Flaw::NodeIp,
                    port: Some(port.into()),
                    certain: true,
                    origin,
                });
            }
            self.hint(port);
            return None;
        }
        let single_family = setting.is_some_and(|it| it.single_family);
        let host = match host.unwrap_or(Host::Any) {
            Host::Any if single_family => Host::Ip(Ipv4Addr::UNSPECIFIED.into()),
            Host::Ip(ip) if single_family && ip.is_unspecified() && ip.is_ipv6() => Host::AnyV6Only,
            Host::Name(_) => unknown_host(),
            host => host,
        };
        let protocol = protocol.or_else(|| setting?.protocol);
        let listener = Listener {
            protocol_known: protocol.is_some(),
            topic,
            channel: setting.or(host_setting).map(|it| it.channel),
            host_origin: host_setting.map(|it| Box::new(it.origin(""))),
            ipv4_only: single_family && host.ip().is_some_and(|ip| ip.is_ipv4()),
            unbracketed_pod_ip: host_setting.is_none()
                && [POD_IP, NODE_IP]
                    .iter()
                    .any(|ip| written.split(ip).skip(1).any(|rest| rest.starts_with(':'))),
            ..Listener::new(
                Socket { host, port, protocol: protocol.unwrap_or_default() },
                certainty,
                purpose,
                origin,
            )
        };
        self.container.listeners.push(listener);
        self.container.listeners.last_mut()
    }

    /// Notes that a listener's port is not known.
    pub(super) fn blind(&mut self, setting: &Setting<'_>, reason: UnknownReason) {
        self.container.sight = Sight::Blind;
        let origin = setting.origin("");
        let span = origin
            .span
            .filter(|_| origin.holder.is_none())
            .or_else(|| self.site.node.get("name").span());
        self.cx.unknown(format!("the value of {}", setting.describe()), span, reason);
    }

    pub(super) fn reject(&mut self, setting: &Setting<'_>, flaw: Flaw, certain: bool) {
        self.container.sight = Sight::Blind;
        let written = setting.value.as_str();
        let digits = written.trim().rsplit(':').next().unwrap_or_default();
        let port = digits.parse().ok().filter(|_| !setting.value.is_secret());
        let certain = certain && setting.weight == Weight::Firm;
        self.container.bad_addresses.push(BadAddress {
            flaw,
            port,
            certain,
            origin: setting.origin(""),
        });
    }

    /// Reports a value that no program takes. Any other may be a syntax that is not known here.
    pub(super) fn invalid(&mut self, setting: &Setting<'_>, error: AddressError, certain: bool) {
        let written = setting.value.as_str();
        let is_ipv4 = written.bytes().all(|byte| byte.is_ascii_digit() || b".:".contains(&byte))
            && written.matches('.').count() == 3;
        // `fd00::1:2` is also an address by itself.
        let ends_in_port = written
            .rsplit(':')
            .next()
            .is_some_and(|group| group.len() > 3 || matches!(group, "53" | "80" | "443"));
        match error {
            AddressError::PortOutOfRange(_) => self.reject(setting, Flaw::Syntax(error), certain),
            AddressError::InvalidIp if is_ipv4 => {
                self.reject(setting, Flaw::Syntax(error), certain);
            }
            AddressError::UnbracketedIpv6 if ends_in_port => self.reject(
                setting,
                Flaw::Syntax(error),
                certain && setting.channel != Channel::File,
            ),
            AddressError::UnbalancedBrackets
                if written.matches('[').count() != written.matches(']').count() =>
            {
                self.reject(setting, Flaw::Syntax(error), certain);
            }
            AddressError::MissingPort if written.ends_with(':') => {
                self.reject(setting, Flaw::Syntax(error), false);
            }
            _ => self.container.sight = Sight::Blind,
        }
    }
}
