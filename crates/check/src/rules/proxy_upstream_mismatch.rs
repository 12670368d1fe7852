use portwarden_model::{Collision, Finding, Host, Protocol, Severity, Socket};

use super::Scope;
use crate::{
    dial::Dial,
    evidence::{Inquiry, Meant, may_listen, point_at},
    facts::{Certainty, Container, Named, Opening, Pods, Purpose, Upstream, UpstreamKind},
    listen::names::squash,
};

rule! {
    /// A container dials a port of its own pod where nothing listens.
    ///
    /// A proxy, reloader or exporter fails while the pod looks healthy.
    ///
    /// **Error** if the catalogue knows all the pod's listeners; `--fix` replaces a Service's port or an overridden default.
    /// **Warning** if another container has a fitting, unused listener, or binds the port on another address.
    ///
    /// ```yaml
    /// containers:
    /// - {name: manager, args: ["--metrics-bind-address=127.0.0.1:8082"]}
    /// - {name: proxy, args: ["--upstream=http://127.0.0.1:8080/"]}
    /// ```
    ProxyUpstreamMismatch, check
}

fn check(scope: &Scope<'_, '_>, findings: &mut Vec<Finding>) {
    for pods in scope.pods() {
        for container in pods.fact.running() {
            findings.extend(
                container
                    .upstreams
                    .iter()
                    .filter_map(|upstream| judge(scope, pods, container, upstream)),
            );
        }
    }
}

fn judge<'a>(
    scope: &Scope<'_, 'a>,
    pods: Named<'a, Pods>,
    container: &Container,
    upstream: &Upstream,
) -> Option<Finding> {
    let Upstream { port, origin, .. } = upstream;
    let is_other = |it: &Container| !std::ptr::eq(it, container);
    let start = |severity, fault: &str| {
        let message = format!(
            "container {} of {pods} dials port {port} on loopback, {fault}",
            container.name
        );
        let consequence = if upstream.kind == UpstreamKind::Reload {
            "a changed config is never reloaded"
        } else {
            "its requests fail while the pod looks healthy"
        };
        Finding::new(RULE, severity, message)
            .at(
                origin.object(pods.object),
                origin.span,
                format!("{} dials {port}", origin.setting()),
            )
            .note(consequence)
    };
    let is_client = matches!(upstream.kind, UpstreamKind::Client(_));
    let mut bound = pods
        .fact
        .openings()
        .filter(|it| it.port == *port && (is_other(it.container) || !is_client));
    if bound.clone().all(|it| misses(upstream, &it))
        && !is_client
        && let Some(opening) = bound.find(|it| is_other(it.container))
    {
        let finding = point_at(
            start(Severity::Warning, "but it is bound to another address").port(*port),
            pods,
            opening,
        );
        return Some(
            finding.help("dial the address that is bound, or bind the one that is dialled"),
        );
    }
    if may_listen(pods.running().filter(|it| is_other(it)), *port)
        || container.listens_on(*port)
        || container.declares(*port)
    {
        return None;
    }
    let inquiry = Inquiry::new(scope.world, pods, *port);
    let meant =
        meant(&inquiry, container, upstream).filter(|meant| is_other(meant.opening.container))?;
    let severity = if is_client { Severity::Warning } else { inquiry.severity(meant) };
    let spans = [origin.span.filter(|_| !origin.secret && origin.steps.len() == 1 && !is_client)];
    Some(inquiry.explain(start(severity, "where nothing is known to listen"), meant, &spans))
}

fn misses(upstream: &Upstream, opening: &Opening<'_>) -> bool {
    opening.listener.is_some_and(|listener| {
        let dialled =
            Socket { host: upstream.host.clone(), port: upstream.port, protocol: Protocol::Tcp };
        let by_name = upstream.host == Host::Localhost && listener.socket.host.is_loopback();
        listener.certainty > Certainty::Default
            && !by_name
            && !listener.socket.host.is_wildcard()
            && dialled.collision(&listener.socket) == Collision::Never
    })
}

fn meant<'a>(
    inquiry: &Inquiry<'a>,
    container: &Container,
    upstream: &Upstream,
) -> Option<Meant<'a>> {
    // A helper that dials this container, such as its reloader, is not what this one is after.
    let is_helper = |other: &Container| {
        other
            .upstreams
            .iter()
            .any(|it| container.listens_on(it.port) || container.declares(it.port))
    };
    let is_served = |it: &Opening<'_>| {
        !std::ptr::eq(it.container, container)
            && it.protocol == Protocol::Tcp
            && !is_helper(it.container)
    };
    let is_free = |it: &Opening<'_>| is_served(it) && !inquiry.is_dialled(it, Dial::is_upstream);
    let is_main = |it: &Opening<'_>| it.purpose() == Purpose::Main;
    let reason = "no other port of the pod fits";
    if let UpstreamKind::Client(topic) = &upstream.kind {
        let is_named = |it: &Opening<'_>| {
            it.container
                .programs
                .iter()
                .chain([&it.container.name])
                .any(|name| name.len() > 2 && topic.starts_with(&squash(name)))
        };
        return inquiry.find(reason, |it| {
            is_free(it) && is_named(it) && is_main(it) && it.listener.is_some()
        });
    }
    let fits = |it: &Opening<'_>| {
        matches!(it.purpose(), Purpose::Main | Purpose::Metrics) || it.is_loopback()
    };
    inquiry
        .moved()
        .or_else(|| {
            inquiry.find(reason, |it| {
                is_free(it)
                    && it.is_loopback()
                    && inquiry.is_idle(it)
                    && it.purpose() != Purpose::Debug
            })
        })
        .or_else(|| inquiry.find(reason, |it| is_free(it) && fits(it) && inquiry.is_idle(it)))
        .or_else(|| {
            inquiry.find(reason, |it| {
                is_free(it)
                    && fits(it)
                    && it.listener.is_some()
                    && !inquiry.is_dialled(it, |dial| !dial.is_probe())
            })
        })
        .or_else(|| {
            inquiry.find(reason, |it| {
                is_served(it) && is_main(it) && upstream.kind == UpstreamKind::Reload
            })
        })
        .or_else(|| inquiry.offered())
        .or_else(|| {
            inquiry.find(reason, |it| {
                is_served(it) && inquiry.pods.is_fully_known() && !inquiry.pods.host_network
            })
        })
}
