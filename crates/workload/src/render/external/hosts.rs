//! The hosts that a listener's `advertise` states.

use crate::{
    Advertise,
    exposure::{
        HostSource,
        template::{self, Placeholder},
    },
    render::{Context, Resolved},
};

pub(super) fn stated(
    Advertise { hosts, host_template, domain, .. }: &Advertise,
) -> Option<HostSource> {
    let in_domain = |host: &str| {
        domain.as_ref().map_or_else(|| host.to_owned(), |domain| format!("{host}.{domain}"))
    };
    if !hosts.is_empty() {
        return Some(HostSource::ByOrdinal(hosts.iter().map(|host| in_domain(host)).collect()));
    }
    let template = host_template.as_deref().or(domain.as_ref().map(|_| "{pod}"))?;
    Some(HostSource::Template(in_domain(template)))
}

/// The host that a replica of a StatefulSet advertises wherever it runs.
pub(super) fn fixed(context: &Context, listener: &Resolved, ordinal: usize) -> Option<String> {
    match stated(listener.spec.advertise.as_ref()?)? {
        HostSource::ByOrdinal(hosts) => hosts.get(ordinal).cloned(),
        HostSource::Template(text)
            if !template::placeholders(&text).any(Placeholder::depends_on_node) =>
        {
            Some(example(context, &text, ordinal))
        }
        _ => None,
    }
}

/// A template as it would read for one replica on some node.
pub(super) fn example(context: &Context, text: &str, ordinal: usize) -> String {
    let namespace = context.workload.metadata.namespace.as_deref().unwrap_or("default");
    let Ok(filled) = template::fill::<std::convert::Infallible>(text, |placeholder| {
        Ok(match placeholder {
            Placeholder::Ordinal => ordinal.to_string(),
            Placeholder::Pod => format!("{}-{ordinal}", context.name),
            Placeholder::Namespace => namespace.to_owned(),
            Placeholder::Node => "node".to_owned(),
            Placeholder::NodeAddress => "192.0.2.1".to_owned(),
            Placeholder::NodeAddressHash => "0123abc".to_owned(),
        })
    });
    filled
}
