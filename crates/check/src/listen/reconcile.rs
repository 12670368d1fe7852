//! Settles listeners that were found more than once.

use crate::facts::{Certainty, Channel, Container, Listener};

/// Merges what several settings of one container say about one port.
pub(super) fn within(container: &mut Container) {
    let mut found = std::mem::take(&mut container.listeners);
    // A setting goes before a default, a flag before the rest, and a stated host before none.
    found.sort_by_key(|it| {
        (
            std::cmp::Reverse(it.certainty),
            it.channel != Some(Channel::Flag),
            it.socket.host == portwarden_model::Host::Any,
        )
    });
    let mut kept = Vec::<Listener>::with_capacity(found.len());
    for listener in found {
        let on_port = kept.iter().filter(|other| other.socket.port == listener.socket.port);
        let mut rivals = on_port.filter(|it| {
            !it.protocol_known
                || !listener.protocol_known
                || it.socket.protocol == listener.socket.protocol
        });
        let repeats = rivals.any(|other| {
            other.socket.host == listener.socket.host
                || other.channel != listener.channel
                || listener.socket.host == portwarden_model::Host::Any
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
    // Where no protocol is stated, the declared ports know best.
    for listener in kept {
        let declared = container.declared.iter().filter(|it| {
            !listener.protocol_known && it.number.port() == Some(listener.socket.port)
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
        for listener in container
            .listeners
            .iter()
            .filter(|it| it.channel != Some(Channel::Flag) && !it.catalogued)
        {
            let port = listener.socket.port;
            let has_better_claim = |(other_position, other): (usize, &Container)| {
                let shares = other.listeners.iter().any(|it| {
                    it.socket.port == port
                        && (it.origin.setting() == listener.origin.setting()
                            || it.origin.span == listener.origin.span && it.origin.span.is_some())
                });
                let claims = other.vouches_for(port)
                    || other.listeners.iter().any(|it| it.socket.port == port && it.catalogued);
                let reads_same_file =
                    listener.channel == Some(Channel::File) && other.declares(port);
                other_position != position
                    && (reads_same_file || (shares && (claims || other_position < position)))
            };
            if !container.vouches_for(port)
                && listener.certainty > Certainty::Default
                && containers.iter().enumerate().any(has_better_claim)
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
