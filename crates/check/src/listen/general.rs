//! Judges settings by their names and values, for any program.

use portwarden_model::{AddressError, Host, Port, Protocol};

use super::{
    Channel, Finder, Setting,
    address::{self, Address, Draft, Value},
    environment::Environment,
    names::{self, Name, Part},
    setting::Weight,
    text::NODE_IP,
};
use crate::facts::{Certainty, Flaw, Purpose, Upstream, UpstreamKind};

/// A smaller number is a switch or a count.
const LOWEST_PORT: u16 = 20;

struct Item<'a, 's> {
    setting: &'s Setting<'a>,
    name: Name,
    values: Vec<Value<'a>>,
}

impl Item<'_, '_> {
    fn has_port(&self) -> bool {
        self.values
            .iter()
            .any(|value| matches!(value, Value::Address(Address { port: Some(_), .. })))
    }

    fn is_host(&self) -> bool {
        self.name.part == Part::Address
            && !self.has_port()
            && !self.values.iter().any(|value| matches!(value, Value::Off))
    }

    fn is_about(&self, other: &Self) -> bool {
        self.setting.scope == other.setting.scope && self.name.topic == other.name.topic
    }
}

impl Finder<'_, '_> {
    pub(super) fn apply_patterns(
        &mut self,
        settings: &[Setting<'_>],
        environment: &Environment<'_>,
        catalogued: bool,
    ) {
        let mut settings =
            settings.iter().filter(|it| it.weight > Weight::Spent && may_matter(it)).peekable();
        if settings.peek().is_none() {
            return;
        }
        let programs = self.own_prefixes();
        let items: Vec<_> = settings
            .map(|setting| {
                let name = Name::of(setting, &programs);
                let is_address = !matches!(name.part, Part::Switch(_) | Part::Protocol);
                Item {
                    setting,
                    name,
                    values: if is_address { address::values(&setting.value) } else { Vec::new() },
                }
            })
            .collect();
        for item in &items {
            if item.name.part == Part::Port || item.name.serving {
                self.note_unset_variables(item.setting);
            }
            for value in &item.values {
                self.judge(item, value, &items);
            }
        }
        for item in items
            .iter()
            .filter(|item| item.is_host() && item.setting.weight > Weight::Hint && !catalogued)
        {
            self.lone_host(item, &items, environment);
        }
    }

    /// The names that the program's own settings may start with.
    fn own_prefixes(&self) -> Vec<String> {
        let names = self.container.programs.iter().chain([&self.container.name]);
        let editions = ["-server", "-ce", "-oss", "-app"];
        let names =
            names.map(|name| editions.iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name));
        let mut names: Vec<_> = names
            .map(names::squash)
            .filter(|name| name.len() > 2 && names::purpose(name) == Purpose::Other)
            .collect();
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        names
    }

    fn judge(&mut self, item: &Item<'_, '_>, value: &Value<'_>, items: &[Item<'_, '_>]) {
        let Item { setting, name, .. } = item;
        let is_own = || {
            name.is_own()
                && !name.is_foreign()
                && !name.is_proxying()
                && setting.weight > Weight::Hint
        };
        let port_set_apart =
            || items.iter().any(|other| other.name.part == Part::Port && other.is_about(item));
        let gives_port = || name.part == Part::Port || (name.serving && !port_set_apart());
        match value {
            Value::Address(address @ Address { port: Some(port), .. })
                if port.get() >= LOWEST_PORT =>
            {
                self.candidate(item, address, *port, items);
            }
            Value::Unknown(reason) if gives_port() && is_own() => self.blind(setting, *reason),
            Value::Invalid(error)
                if gives_port()
                    && is_own()
                    && (name.serving || matches!(error, AddressError::PortOutOfRange(_))) =>
            {
                self.invalid_own(setting, *error, name.serving && setting.channel != Channel::File);
            }
            _ => {}
        }
    }

    fn candidate(
        &mut self,
        item: &Item<'_, '_>,
        address: &Address<'_>,
        port: Port,
        items: &[Item<'_, '_>],
    ) {
        let Item { setting, name, .. } = item;
        let host_item = address.host.is_none().then(|| host_for(item, items)).flatten();
        let host = address.host.clone().or_else(|| address::host_of(host_item?.setting));
        if name.is_proxying() || name.is_reloading() || address.text.as_str().ends_with("/reload") {
            let kind = if name.is_proxying() { UpstreamKind::Proxy } else { UpstreamKind::Reload };
            if !self.dials(setting, address, kind) && address.host.is_none() {
                self.hint(port);
            }
            return;
        }
        if host.as_ref().is_some_and(address::is_remote)
            && !name.serving
            && host_item.is_none_or(|_| !self.container.declares(port))
        {
            return;
        }
        let certainty = self
            .certainty(item, address, port, host.as_ref())
            .filter(|_| !is_switched_off(item, items));
        let Some(certainty) = certainty else {
            self.dials(setting, address, UpstreamKind::Client(name.topic.clone()));
            return self.hint(port);
        };
        self.check_colon(setting, address);
        let doubted =
            |host: &Host| host.is_loopback() && !trusts_loopback(host_item.unwrap_or(item), host);
        let host = host.map(|host| if doubted(&host) { address::unknown_host() } else { host });
        let repeated = items.iter().filter(|other| other.setting.name == setting.name).count() > 1;
        let draft = Draft {
            port,
            origin: address.origin(setting),
            setting: Some(setting),
            host,
            host_setting: host_item.map(|item| item.setting),
            protocol: address
                .protocol
                .or_else(|| protocol_for(item, items))
                .or_else(|| address.is_url().then_some(Protocol::Tcp)),
            certainty: if repeated { Certainty::Likely } else { certainty },
            purpose: match name.purpose() {
                Purpose::Metrics if self.container.is_exporter() => Purpose::Main,
                purpose => purpose,
            },
            topic: name.topic.clone(),
        };
        // Go, which most programs with a flag for HOST:PORT are written in, takes 0.0.0.0 for both families.
        let literal =
            setting.channel != Channel::Flag || host_item.is_some() || name.topic.len() == 1;
        if let Some(listener) = self.listen(draft) {
            listener.ipv4_only |= literal
                && listener.socket.host.ip().is_some_and(|ip| ip.is_ipv4() && ip.is_unspecified());
        }
    }

    /// Absent if the number is no more than a hint.
    fn certainty(
        &self,
        item: &Item<'_, '_>,
        address: &Address<'_>,
        port: Port,
        host: Option<&Host>,
    ) -> Option<Certainty> {
        let Item { setting, name, .. } = item;
        if setting.weight == Weight::Hint
            || name.is_foreign()
            || host.is_some_and(address::is_remote)
        {
            return None;
        }
        let is_flag = setting.channel == Channel::Flag;
        let declared = self.container.declares(port);
        let elsewhere = self.sibling_declares(port) && !declared;
        let vouched = self.container.vouches_for(port) && !elsewhere;
        let wildcard = host.is_some_and(Host::is_wildcard);
        let loopback = host.is_some_and(Host::is_loopback);
        let is_local =
            wildcard || (host == Some(&Host::PodIp) && !setting.value.as_str().contains(NODE_IP));
        let inward = matches!(name.purpose(), Purpose::Metrics | Purpose::Health | Purpose::Debug);
        let (likely, certain) = if name.serving {
            (true, setting.channel != Channel::File)
        } else if address.is_url() {
            (
                wildcard
                    && name.part == Part::Address
                    && setting.name.to_ascii_lowercase().ends_with("urls"),
                false,
            )
        } else if is_local {
            // Go dials `:6379` as loopback, so a client may be given a wildcard.
            let own = name.is_own() || vouched;
            (own || (wildcard && !elsewhere), is_flag && own)
        } else if name.part == Part::Other {
            let short =
                is_flag && (name.topic.len() == 1 || name.is_own() && !name.topic.is_empty());
            (short && vouched, false)
        } else if loopback {
            let likely = if vouched {
                name.is_own() || (!name.names_a_server() && setting.channel != Channel::Variable)
            } else {
                name.is_own() && (inward || (!elsewhere && host != Some(&Host::Localhost)))
            };
            (likely, is_flag && name.is_own() && (inward || declared))
        } else {
            let own = name.is_own()
                && (host.is_none() || name.part == Part::Port)
                && (is_flag || inward || !elsewhere);
            (own || (declared && name.part == Part::Port), is_flag && own && declared)
        };
        likely.then_some(if certain { Certainty::Certain } else { Certainty::Likely })
    }

    /// A host with no port beside it goes with the container's only declared port.
    fn lone_host(
        &mut self,
        item: &Item<'_, '_>,
        items: &[Item<'_, '_>],
        environment: &Environment<'_>,
    ) {
        let Item { setting, name, .. } = item;
        let Some(host) = address::host_of(setting) else { return };
        if let Some(prefix) = setting
            .name
            .strip_suffix("_HOST")
            .filter(|_| host.is_wildcard() && !setting.secret_name)
        {
            let variable = format!("{prefix}_PORT");
            if !environment.names().any(|name| name.starts_with(prefix) && name.ends_with("PORT")) {
                self.reads_variable(&variable, false);
            }
        }
        let is_main = name.purpose() == Purpose::Main && name.is_own() && !name.is_foreign();
        // `--host localhost` is how a client is told of its server.
        let is_bind = name.serving || (host != Host::Localhost && self.site.siblings.len() == 1);
        let taken = items.iter().any(|other| other.name.part == Part::Port && other.is_about(item));
        let [declared] = self.container.declared.as_slice() else { return };
        let unexplained = declared.number.port().filter(|port| !self.container.listens_on(*port));
        let fits = is_main
            && is_bind
            && !taken
            && matches!(declared.purpose, Purpose::Main | Purpose::Other);
        if let Some(port) =
            unexplained.filter(|_| fits && host.is_loopback() && trusts_loopback(item, &host))
        {
            self.listen(Draft {
                port,
                origin: setting.origin(""),
                setting: None,
                host: Some(host),
                host_setting: Some(setting),
                protocol: None,
                certainty: Certainty::Likely,
                purpose: Purpose::Main,
                topic: String::new(),
            });
        }
    }

    /// Records a dial to a loopback address; returns whether it is one.
    pub(super) fn dials(
        &mut self,
        setting: &Setting<'_>,
        address: &Address<'_>,
        kind: UpstreamKind,
    ) -> bool {
        let local = address.host.clone().filter(|host| host.is_loopback() || host.is_wildcard());
        let Some((host, port)) = local.zip(address.port).filter(|_| setting.weight > Weight::Hint)
        else {
            return false;
        };
        self.container.upstreams.push(Upstream {
            host,
            port,
            kind,
            origin: address.origin(setting),
        });
        true
    }

    pub(super) fn note_unset_variables(&mut self, setting: &Setting<'_>) {
        for variable in setting.value.unset_variables() {
            self.reads_variable(variable, setting.weight == Weight::Firm);
        }
    }

    pub(super) fn invalid_own(
        &mut self,
        setting: &Setting<'_>,
        error: AddressError,
        certain: bool,
    ) {
        if matches!(
            error,
            AddressError::MissingPort | AddressError::PortNotANumber | AddressError::InvalidHost
        ) && needs_host_and_port(setting)
        {
            self.reject(setting, Flaw::Syntax(error), false);
        } else {
            self.invalid(setting, error, certain);
        }
    }

    pub(super) fn check_colon(&mut self, setting: &Setting<'_>, address: &Address<'_>) {
        if address.host.is_none() && needs_host_and_port(setting) {
            self.reject(setting, Flaw::MissingColon, false);
        }
    }
}

/// The names that controller-runtime and Prometheus' exporter toolkit give to what they pass to Go's `net.Listen`.
fn needs_host_and_port(setting: &Setting<'_>) -> bool {
    let name = names::squash(&setting.name);
    ["metricsbindaddress", "probebindaddress", "weblistenaddress"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// A quick look that spares most settings the closer one.
fn may_matter(setting: &Setting<'_>) -> bool {
    let value = setting.value.as_str();
    let name = setting.name.as_bytes();
    let mentions =
        |word: &[u8]| name.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word));
    let has_number = value.as_bytes().windows(2).any(|pair| matches!(pair, [b':', b'0'..=b'9']))
        || value.trim().parse::<u16>().is_ok();
    let words: [&[u8]; 8] =
        [b"port", b"addr", b"host", b"listen", b"bind", b"able", b"protocol", b"interface"];
    value.len() <= 256
        && (has_number
            || value.starts_with("127.")
            || value == "0.0.0.0"
            || words.into_iter().any(mentions))
}

/// The setting that gives a port its host: one on the same topic, or for the main port the plain one.
fn host_for<'i, 'a, 's>(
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
    let plain = |item: &&Item<'_, '_>| {
        is_main
            && item.name.serving
            && item.name.topic.is_empty()
            && !items.iter().any(|other| other.name.part == Part::Port && other.is_about(item))
    };
    // `bind` says where to listen even if `host` gives the public name.
    hosts()
        .filter(|item| item.is_about(port))
        .max_by_key(|item| item.name.serving)
        .or_else(|| hosts().find(plain))
}

/// `HOST=localhost` is as often a public name or a client's setting as an address to bind.
fn trusts_loopback(item: &Item<'_, '_>, host: &Host) -> bool {
    let Item { setting, name, .. } = item;
    let inward = matches!(name.purpose(), Purpose::Metrics | Purpose::Health);
    let by_variable = setting.channel == Channel::Variable;
    let is_server = || {
        by_variable
            && ["SQL", "REDIS", "PG", "POSTGRES", "MONGO", "DB"]
                .iter()
                .any(|word| setting.name.contains(word))
    };
    name.serving || inward || !(is_server() || (by_variable && *host == Host::Localhost))
}

fn protocol_for(item: &Item<'_, '_>, items: &[Item<'_, '_>]) -> Option<Protocol> {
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

fn is_switched_off(item: &Item<'_, '_>, items: &[Item<'_, '_>]) -> bool {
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
