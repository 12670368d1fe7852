//! Applies a catalogue entry to a container's settings.

use portwarden_model::{Host, Port, Protocol, words::normalize};

use super::{
    address::{self, Address, Value},
    finder::{Draft, Finder},
    names,
    setting::{Setting, Weight, meet_any},
};
use crate::{
    catalogue::{KnownListener, Pattern, Program},
    facts::{Certainty, Channel, Origin, Sight, UpstreamKind},
};

/// The channels that may hold settings which are not in the input.
#[derive(Clone, Copy)]
pub(super) struct Unseen {
    pub flags: bool,
    pub variables: bool,
    pub files: bool,
}

impl Unseen {
    fn hides<'p>(self, mut patterns: impl Iterator<Item = &'p Pattern>) -> bool {
        patterns.any(|pattern| match pattern.channel {
            Channel::Flag => self.flags,
            Channel::Variable => self.variables,
            Channel::File => self.files,
        })
    }
}

/// One listener of an entry, in one container.
struct Case<'c, 'a> {
    program: &'c Program,
    known: &'c KnownListener,
    settings: &'c [Setting<'a>],
    unseen: Unseen,
}

impl<'c, 'a> Case<'c, 'a> {
    /// The settings of the first pattern that has any.
    fn given(&self, patterns: &[Pattern]) -> Vec<&'c Setting<'a>> {
        let usable = |setting: &&Setting<'_>| {
            // An empty variable is as good as none; one that a flag expands still reaches the program.
            if setting.channel == Channel::Variable {
                !setting.value.as_str().is_empty()
            } else {
                setting.weight > Weight::Hint
            }
        };
        let matching = |pattern: &Pattern| {
            self.settings
                .iter()
                .filter(|setting| setting.matches(pattern))
                .filter(usable)
                .collect::<Vec<_>>()
        };
        patterns.iter().map(matching).find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Whether every version of the program reads the setting, and nothing can override it.
    fn is_decisive(&self, setting: &Setting<'_>) -> bool {
        let Self { program, known, settings, unseen } = *self;
        let is_read = setting.channel == Channel::Flag
            || program.always_read.iter().any(|pattern| setting.matches(pattern));
        // Of a repeated setting some programs take the last value, and others all.
        let is_contradicted = |other: &Setting<'_>| {
            (other.channel == Channel::File && setting.channel != Channel::File
                || other.bare_name() == setting.bare_name())
                && other.value.as_str() != setting.value.as_str()
                && known.patterns().any(|pattern| other.matches(pattern))
        };
        let file_keys = known.patterns().filter(|pattern| pattern.channel == Channel::File);
        let switches = known.unless.iter().chain(&program.only_files_when);
        let may_change = |other: &Setting<'_>| {
            let conditions = known.when.iter().chain(switches.clone());
            let mut patterns =
                known.patterns().chain(conditions.map(|condition| &condition.setting));
            other.value.is_overridable() && patterns.any(|pattern| other.matches(pattern))
        };
        is_read
            && !settings.iter().any(|other| is_contradicted(other) || may_change(other))
            && !unseen.hides(file_keys.chain(switches.map(|condition| &condition.setting)))
    }
}

/// Takes out the settings of the program's listeners that it does not read as it is started here.
fn drop_unread(program: &Program, settings: &mut Vec<Setting<'_>>, unseen: Unseen) {
    let only_files = meet_any(settings, &program.only_files_when);
    let reads_variables = program.variables_when.is_empty()
        || unseen.flags
        || meet_any(settings, &program.variables_when);
    if reads_variables && !only_files {
        return;
    }
    settings.retain(|setting| {
        let is_read = match setting.channel {
            Channel::Flag => !only_files,
            Channel::Variable => false,
            Channel::File => true,
        };
        let mut patterns = program.listeners.iter().flat_map(KnownListener::patterns);
        is_read || !patterns.any(|pattern| setting.matches(pattern))
    });
}

impl Finder<'_, '_> {
    pub(super) fn apply_catalogue(
        &mut self,
        program: &Program,
        settings: &mut Vec<Setting<'_>>,
        mut unseen: Unseen,
    ) {
        drop_unread(program, settings, unseen);
        // The file may be the image's own, and under any name.
        unseen.files |= meet_any(settings, &program.only_files_when);
        self.container.programs.push(program.name.as_str().into());
        let patterns = || program.listeners.iter().flat_map(KnownListener::patterns);
        if program.complete && !unseen.hides(patterns()) {
            self.container.sight = Sight::Complete;
        }
        for known in &program.listeners {
            self.known_listener(&Case { program, known, settings, unseen });
        }
        for setting in settings {
            if program.upstreams.iter().any(|pattern| setting.matches(pattern)) {
                let reloads =
                    setting.name.contains("reload") || setting.value.as_str().contains("reload");
                let kind = if reloads { UpstreamKind::Reload } else { UpstreamKind::Proxy };
                for value in address::values(&setting.value) {
                    if let Value::Address(address) = value {
                        self.dials(setting, &address, kind.clone());
                    }
                }
                setting.weight = Weight::Consumed;
            } else if program.ignore.iter().any(|pattern| setting.matches(pattern)) {
                setting.weight = Weight::Consumed;
            } else if patterns().any(|pattern| setting.matches(pattern))
                && setting.weight > Weight::Hint
            {
                self.note_unset_variables(setting);
                setting.weight = Weight::Consumed;
            }
        }
    }

    fn known_listener(&mut self, case: &Case<'_, '_>) {
        let Case { known, settings, unseen, .. } = *case;
        let is_on = (known.when.is_empty() || meet_any(settings, &known.when))
            && !meet_any(settings, &known.unless);
        let (addresses, ports) = (case.given(&known.address), case.given(&known.port));
        if !is_on {
            // A file or a variable that cannot be seen may switch it on.
            if unseen.files || unseen.variables || unseen.flags {
                let values = addresses
                    .iter()
                    .chain(&ports)
                    .flat_map(|setting| address::values(&setting.value));
                let written = values.filter_map(|value| value.port());
                self.container.hints.extend(written.chain(known.default.port));
            }
            return;
        }
        if addresses.is_empty() && ports.is_empty() {
            let patterns = known.port.iter().chain(&known.address);
            for pattern in patterns.filter(|pattern| pattern.channel == Channel::Variable) {
                self.reads_variable(&pattern.name, true);
            }
        }
        let mut hosts = case.given(&known.host);
        let mut has_port = false;
        for setting in addresses {
            for value in address::values(&setting.value) {
                match value {
                    Value::Address(Address { port: None, .. }) => hosts.push(setting),
                    // Where the port is set apart, this may be a name or a bare IPv6 address.
                    Value::Invalid(_) | Value::Unknown(_) if !ports.is_empty() => {
                        hosts.push(setting);
                    }
                    value => {
                        has_port = true;
                        self.known_value(case, setting, value, &hosts);
                    }
                }
            }
        }
        for setting in ports.iter().filter(|_| !has_port) {
            for value in address::values(&setting.value) {
                self.known_value(case, setting, value, &hosts);
            }
        }
        if let Some(port) = known.default.port.filter(|_| !has_port && ports.is_empty()) {
            let switches = known.unless.iter().map(|condition| &condition.setting);
            if known.optional
                || unseen.hides(known.address.iter().chain(&known.port).chain(switches))
            {
                self.hint(port);
            } else {
                let steps = vec![format!("the default of {}", case.program.name)];
                let origin =
                    Origin { steps, span: self.site.node.get("image").span(), ..Origin::default() };
                self.known_socket(case, (port, origin), None, &hosts);
            }
        }
    }

    fn known_value(
        &mut self,
        case: &Case<'_, '_>,
        setting: &Setting<'_>,
        value: Value<'_>,
        hosts: &[&Setting<'_>],
    ) {
        match value {
            Value::Off => {}
            Value::Unknown(reason) => self.blind(setting, reason),
            Value::Invalid(error) => self.invalid(setting, error, case.is_decisive(setting)),
            Value::Address(address) => {
                if let Some(port) = address.port {
                    self.check_colon(setting, &address);
                    let origin = address.origin(setting);
                    self.known_socket(case, (port, origin), Some((setting, &address)), hosts);
                }
            }
        }
    }

    fn known_socket(
        &mut self,
        case: &Case<'_, '_>,
        (port, origin): (Port, Origin),
        given: Option<(&Setting<'_>, &Address<'_>)>,
        hosts: &[&Setting<'_>],
    ) {
        let Case { program, known, settings, unseen } = *case;
        let (setting, address) = given.unzip();
        let own_host = address.and_then(|address| address.host.clone());
        let beside = hosts.iter().find(|host| setting.is_some_and(|port| port.scope == host.scope));
        // A file may have several blocks, each with a host and a port of its own.
        let elsewhere = hosts.last().filter(|host| {
            setting.is_none_or(|port| port.scope.0 != host.scope.0 || hosts.len() == 1)
        });
        let host_setting = beside.or(elsewhere).copied().filter(|_| own_host.is_none());
        let written_host = own_host.or_else(|| address::host_of(host_setting?));
        let hidden = unseen.hides(known.host.iter().chain(&known.address));
        let default_host =
            if hidden { Some(address::unknown_host()) } else { known.default.host.clone() };
        let assumes_loopback =
            written_host.is_none() && default_host.as_ref().is_some_and(Host::is_loopback);
        let certainty = match setting {
            Some(_) if assumes_loopback => Certainty::Likely,
            Some(setting)
                if self.is_single_process
                    && case.is_decisive(setting)
                    && host_setting.is_none_or(|host| case.is_decisive(host)) =>
            {
                Certainty::Certain
            }
            Some(_) => Certainty::Configured,
            None if host_setting.is_none() => Certainty::Default,
            None => Certainty::Likely,
        };
        let stated = address.and_then(|address| address.protocol).or_else(|| setting?.protocol);
        let protocols: Vec<Option<Protocol>> = match known.protocol.each() {
            each if stated.is_none() && !each.is_empty() => {
                each.iter().copied().map(Some).collect()
            }
            _ => vec![stated],
        };
        let ipv4_only = program.ipv4_only && !meet_any(settings, &program.dual_stack_when);
        for protocol in protocols {
            let draft = Draft {
                port,
                origin: origin.clone(),
                setting,
                host: written_host.clone().or_else(|| default_host.clone()),
                host_setting,
                protocol,
                certainty,
                purpose: names::purpose_of_port(Some(&known.name), &program.name),
                topic: normalize(&known.name),
            };
            if let Some(listener) = self.listen(draft) {
                let host = &listener.socket.host;
                listener.ipv4_only |=
                    ipv4_only && (*host == Host::Any || host.ip().is_some_and(|ip| ip.is_ipv4()));
                listener.moved_from = known.default.port.filter(|default| *default != port);
                listener.shared = known.shared;
                listener.catalogued = true;
            }
        }
    }
}
