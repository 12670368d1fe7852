//! Resolves each listener to one address.

use portwarden_model::{
    AddressError, Collision, Host, ListenAddress, Socket, dns::is_port_name,
    names::LISTENER_VARIABLE_PREFIX as PREFIX,
};

use super::{Context, Resolved, object::Origins};
use crate::{ConfigMapKey, Fault, FaultKind, Input, ListenerStatus, MAX_LISTENERS, Transport};

/// The field behind the reloader's own listener.
pub(super) const RELOAD_FIELD: &str = "/spec/config/reload";

/// The spec's enabled listeners, then `implicit`.
pub(super) fn resolve(context: &mut Context, implicit: Option<Resolved>) -> Vec<Resolved> {
    if context.spec.listeners.len() > MAX_LISTENERS {
        context.invalid(
            "/spec/listeners",
            "there are too many listeners",
            format!("keep to {MAX_LISTENERS}"),
        );
        return Vec::new();
    }
    let enabled = context.spec.listeners.iter().enumerate().filter(|(_, spec)| spec.is_enabled());
    let written = enabled.map(|(index, listener)| {
        let field = format!("/spec/listeners/{index}");
        let address_field = format!("{field}/address");
        Resolved { spec: listener.clone(), address: None, address_field, field }
    });
    let mut resolved = Vec::new();
    for mut listener in written.chain(implicit) {
        listener.look_up_address(context);
        listener.check_fields(context);
        context.faults.extend(resolved.iter().find_map(|earlier| listener.clash(earlier)));
        resolved.push(listener);
    }
    resolved
}

/// The listener that `field` refers to by name, if it is one that speaks HTTP.
pub(super) fn find_http<'a>(
    context: &mut Context<'a>,
    name: &str,
    field: &str,
) -> Option<&'a Resolved> {
    let listener = context
        .listeners
        .iter()
        .find(|listener| listener.spec.name == name && listener.speaks_http());
    if listener.is_none() {
        context.invalid(
            field,
            format!("there is no HTTP listener called {name:?}"),
            "name one of spec.listeners",
        );
    }
    listener
}

/// The name of the container that binds `listener`.
pub(super) fn container_of(context: &Context, listener: Option<&Resolved>) -> String {
    let first = || Some(context.spec.template.spec.as_ref()?.containers.first()?.name.clone());
    listener.and_then(|listener| listener.spec.container.clone()).or_else(first).unwrap_or_default()
}

/// The name of one of a listener's variables, such as `LISTENER_HTTP_URL`.
pub fn variable_name(listener: &str, suffix: &str) -> String {
    format!("{PREFIX}{}_{suffix}", listener.to_uppercase().replace('-', "_"))
}

impl Resolved {
    pub fn port(&self) -> Option<i32> {
        self.address.as_ref().map(|address| address.port().into())
    }

    pub fn host(&self) -> Option<&Host> {
        self.address.as_ref().map(ListenAddress::host)
    }

    pub fn is_reloader(&self) -> bool {
        self.field == RELOAD_FIELD
    }

    pub fn is_loopback(&self) -> bool {
        self.host().is_some_and(Host::is_loopback)
    }

    pub fn scheme(&self) -> &str {
        let default = if self.spec.protocol == Transport::Udp { "udp" } else { "http" };
        self.spec.scheme.as_deref().unwrap_or(default)
    }

    pub fn speaks_http(&self) -> bool {
        self.spec.protocol == Transport::Tcp && matches!(self.scheme(), "http" | "https")
    }

    pub fn variable(&self, suffix: &str) -> String {
        variable_name(&self.spec.name, suffix)
    }

    /// Traces the container port at `pointer` back to this listener.
    pub fn add_port_origins(&self, origins: &mut Origins, pointer: &str) {
        origins.add(pointer, &self.address_field);
        if self.spec.host_port.is_some() {
            origins.add(format!("{pointer}/hostPort"), format!("{}/hostPort", self.field));
        }
    }

    pub fn status(&self) -> Option<ListenerStatus> {
        let address = self.address.as_ref()?.to_string();
        Some(ListenerStatus { name: self.spec.name.clone(), address, protocol: self.spec.protocol })
    }

    /// Refuses `client`, asked for at `field`, if this listener is on loopback.
    pub fn refuse_if_loopback(&self, context: &mut Context, field: String, client: &str) {
        if let Some(address) = self.address.as_ref().filter(|_| self.is_loopback()) {
            let message = format!("{client} cannot reach listener {} on {address}", self.spec.name);
            let help = format!("listen on :{}, or remove this field", address.port());
            context.faults.push(
                Fault::new(FaultKind::Loopback, field, message, help).on_port(address.port()),
            );
        }
    }

    fn look_up_address(&mut self, context: &mut Context) {
        // The fallback is checked even while it is not in use, so that it cannot fail later.
        let written = self.spec.address.as_ref().and_then(|text| self.parse(context, text, ""));
        let source =
            self.spec.address_from.as_ref().map(|source| source.config_map_key_ref.clone());
        if self.spec.address.is_none() && source.as_ref().is_none_or(|source| source.optional) {
            let message = format!("listener {} may be left without an address", self.spec.name);
            context.invalid(
                &self.field,
                message,
                "set address, or an addressFrom that is not optional",
            );
            return;
        }
        self.address = match source {
            Some(source) => self.read_address(context, &source, written),
            None => written,
        };
    }

    fn read_address(
        &mut self,
        context: &mut Context,
        source: &ConfigMapKey,
        fallback: Option<ListenAddress>,
    ) -> Option<ListenAddress> {
        let (input, field) =
            (Input::config_map(&source.name), format!("{}/addressFrom", self.field));
        let Some(contents) = context.observed.inputs.get(&input) else {
            let outcome = match &fallback {
                Some(address) => format!("is rendered with {address}"),
                None => {
                    "has only its _ADDRESS variable, and no port, probe, Service port or reload"
                        .to_owned()
                }
            };
            context.note(format!(
                "{input} could not be looked up, so listener {} {outcome}",
                self.spec.name
            ));
            return fallback;
        };
        match contents.as_ref().and_then(|contents| contents.data.get(&source.key)) {
            Some(value) => {
                self.address_field = field;
                let place = format!(" in key {} of {input}", source.key);
                self.parse(context, &String::from_utf8_lossy(value), &place)
            }
            None if source.optional => fallback,
            None => {
                context
                    .faults
                    .push(Fault::missing(field, format_args!("key {} of {input}", source.key)));
                None
            }
        }
    }

    fn parse(&self, context: &mut Context, text: &str, place: &str) -> Option<ListenAddress> {
        let report = |error: &AddressError| {
            let shown: String = text.chars().take(80).collect();
            let message =
                format!("listener {} cannot listen on {shown:?}{place}: {error}", self.spec.name);
            let help = "addresses look like :8080, 127.0.0.1:8080 or [::1]:8080";
            let port =
                if let AddressError::PortOutOfRange(number) = error { *number } else { None };
            context.faults.push(Fault {
                port,
                ..Fault::new(FaultKind::Address, &self.address_field, message, help)
            });
        };
        text.parse().inspect_err(report).ok()
    }

    fn check_fields(&self, context: &mut Context) {
        if !is_port_name(&self.spec.name) {
            context.faults.push(Fault::new(
                FaultKind::Port,
                format!("{}/name", self.field),
                format!("{:?} cannot name a port", self.spec.name),
                "use at most 15 lower-case letters, digits and single hyphens, with at least one letter",
            ));
        }
        let is_scheme_character =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
        if self.scheme().is_empty() || !self.scheme().chars().all(is_scheme_character) {
            let message = format!("{:?} is not a URL scheme", self.scheme());
            context.invalid(
                format!("{}/scheme", self.field),
                message,
                "write it in lower case, like https",
            );
        }
    }

    fn clash(&self, earlier: &Self) -> Option<Fault> {
        let (name, other) = (&self.spec.name, &earlier.spec.name);
        if name == other {
            let message = format!("two listeners are called {name}");
            let field = format!("{}/name", earlier.field);
            return Some(Fault::new(FaultKind::Port, field, message, "rename one"));
        }
        let (socket, held) = (self.socket()?, earlier.socket()?);
        (socket.collision(&held) == Collision::Certain).then(|| {
            let message =
                format!("listeners {other} ({held}) and {name} ({socket}) want the same socket");
            Fault::new(FaultKind::Collision, &self.address_field, message, "move one of them")
                .on_port(socket.port)
        })
    }

    fn socket(&self) -> Option<Socket> {
        let address = self.address.as_ref()?;
        let host = address.host().clone();
        Some(Socket { host, port: address.port(), protocol: self.spec.protocol.into() })
    }
}
