//! The sidecar's command line.

use crate::{
    Confirm, InputKind, Reload,
    render::{
        Context, Resolved, access,
        listener::{RELOAD_FIELD as FIELD, find_http},
    },
};

/// `None` when there is a fault, or an address that could not be looked up.
pub(super) fn for_sidecar(context: &mut Context, reload: &Reload) -> Option<Vec<String>> {
    let trigger = trigger(context, reload);
    let confirm = reload.confirm.as_ref().map(|confirm| confirmation(context, reload, confirm));
    let own = context.listeners.iter().find(|listener| listener.is_reloader())?;
    let mut arguments = vec![format!("--listen-address=$({})", own.variable("ADDRESS"))];
    if let Some(source) = access::watched_source(context) {
        let source_flag = if source.kind == InputKind::Secret { "secret" } else { "config-map" };
        arguments.push(format!("--{source_flag}={}", literal(&source.name)));
    }
    arguments.extend(trigger?);
    if let Some(confirm) = confirm {
        arguments.extend(confirm?);
    }
    Some(arguments)
}

fn trigger(context: &mut Context, reload: &Reload) -> Option<[String; 2]> {
    match reload {
        Reload { listener: Some(name), signal: None, process: None, path, method, .. } => {
            let listener = find_http(context, name, &format!("{FIELD}/listener"))?;
            let url = url(context, listener, path.as_deref().unwrap_or("/-/reload"), FIELD)?;
            Some([
                format!("--reload-url={url}"),
                format!("--reload-method={}", method.unwrap_or_default()),
            ])
        }
        Reload {
            signal: Some(signal),
            process: Some(process),
            listener: None,
            path: None,
            method: None,
            ..
        } => Some([format!("--signal={signal}"), format!("--process={}", literal(process))]),
        _ => {
            let help = "set either listener (with path and method), or signal and process";
            context.invalid(FIELD, "a reload is either a request or a signal", help);
            None
        }
    }
}

fn confirmation(context: &mut Context, reload: &Reload, confirm: &Confirm) -> Option<[String; 2]> {
    let field = format!("{FIELD}/confirm");
    let Confirm { metric, listener, path } = confirm;
    if metric.is_empty()
        || !metric.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == ':')
    {
        context.invalid(
            format!("{field}/metric"),
            format!("{metric:?} is not a metric's name"),
            "give the name alone",
        );
    }
    let Some(name) = listener.as_ref().or(reload.listener.as_ref()) else {
        context.invalid(
            field,
            "it is not known where the metric is served",
            "set confirm.listener",
        );
        return None;
    };
    let listener = find_http(context, name, &format!("{field}/listener"))?;
    let scraped_path = listener.spec.metrics.as_ref().and_then(|metrics| metrics.path.as_deref());
    let url =
        url(context, listener, path.as_deref().or(scraped_path).unwrap_or("/metrics"), &field)?;
    Some([format!("--confirm-url={url}"), format!("--confirm-metric={metric}")])
}

fn url(context: &mut Context, listener: &Resolved, path: &str, field: &str) -> Option<String> {
    if !path.starts_with('/') || !path.chars().all(|c| c.is_ascii_graphic() && !"<>`#".contains(c))
    {
        let help = "start it with a slash, and percent-encode spaces and the like";
        context.invalid(
            format!("{field}/path"),
            format!("{path:?} is not the path of a URL"),
            help,
        );
    }
    listener.address.as_ref().map(|_| format!("$({}){}", listener.variable("URL"), literal(path)))
}

/// Keeps the kubelet from expanding `$(VAR)` in the user's text.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}
