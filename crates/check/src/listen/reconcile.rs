//! Merges listeners that were found more than once.

use portwarden_model::Host;

use crate::facts::{Certainty, Channel, Container, Listener};

/// Merges what several settings of one container say about one port.
pub(super) fn within(container: &mut Container) {
    let mut found = std::mem::take(&mut container.listeners);
    // A setting goes before a default, a flag before the rest, and a stated host before none.
    found.sort_by_key(|listener| {
        let is_flag = listener.channel == Some(Channel::Flag);
        (std::cmp::Reverse(listener.certainty), !is_flag, listener.socket.host == Host::Any)
    });
    let mut kept = Vec::<Listener>::with_capacity(found.len());
    for listener in found {
        let on_port = kept.iter().filter(|other| other.socket.port == listener.socket.port);
        let mut on_socket = on_port.filter(|other| {
            !other.protocol_known
                || !listener.protocol_known
                || other.socket.protocol == listener.socket.protocol
        });
        let repeats = on_socket.any(|other| {
            other.socket.host == listener.socket.host
                || other.channel != listener.channel
                || listener.socket.host == Host::Any
        });
        // The same setting, given another way.
        let overridden = kept.iter().any(|other| {
            other.channel == Some(Channel::Flag)
                && listener.channel != other.channel
                && other.topic == listener.topic
                && !listener.catalogued
        });
        let is_second_server = kept.iter().any(|other| other.is_separate_from(&listener));
        if (repeats && !is_second_server) || overridden {
            container.hints.push(listener.socket.port);
        } else {
            kept.push(listener);
        }
    }
    // Where no protocol is stated, the declared ports decide.
    for listener in kept {
        let declared = container.declared.iter().filter(|declared| {
            !listener.protocol_known && declared.number.port() == Some(listener.socket.port)
        });
        let mut protocols: Vec<_> = declared.map(|declared| declared.protocol).collect();
        protocols.dedup();
        let last = protocols.pop().unwrap_or(listener.socket.protocol);
        let with = |mut listener: Listener, protocol| {
            listener.socket.protocol = protocol;
            listener
        };
        container
            .listeners
            .extend(protocols.into_iter().map(|protocol| with(listener.clone(), protocol)));
        container.listeners.push(with(listener, last));
    }
    container.hints.sort_unstable();
    container.hints.dedup();
}

/// Containers often share variables and files that only one of them acts on: a worker gets the web server's
/// `PORT`, and a reloader mounts its config. Such a listener stays with those that declare or probe it, or else the first.
pub(crate) fn attribute_shared_settings(containers: &mut [Container]) {
    let mut borrowed = Vec::new();
    for (position, container) in containers.iter().enumerate() {
        for listener in &container.listeners {
            let port = listener.socket.port;
            let may_be_shared = listener.channel != Some(Channel::Flag)
                && !listener.catalogued
                && listener.certainty > Certainty::Default;
            let mut others = containers.iter().enumerate().filter(|(index, _)| *index != position);
            if may_be_shared
                && !container.vouches_for(port)
                && others.any(|(index, other)| has_better_claim(other, index < position, listener))
            {
                borrowed.push((position, port));
            }
        }
    }
    for (position, port) in borrowed {
        if let Some(container) = containers.get_mut(position) {
            container.listeners.retain(|listener| listener.socket.port != port);
            container.hints.push(port);
        }
    }
}

fn has_better_claim(other: &Container, is_earlier: bool, listener: &Listener) -> bool {
    let (port, origin) = (listener.socket.port, &listener.origin);
    let mut on_port = other.listeners.iter().filter(|theirs| theirs.socket.port == port);
    let claims = other.vouches_for(port) || on_port.clone().any(|theirs| theirs.catalogued);
    let shares = on_port.any(|theirs| {
        theirs.origin.setting() == origin.setting()
            || (theirs.origin.span == origin.span && origin.span.is_some())
    });
    let reads_same_file = listener.channel == Some(Channel::File) && other.declares(port);
    reads_same_file || (shares && (claims || is_earlier))
}
