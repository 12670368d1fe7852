//! Advertised hosts. The chart's are shell; only what has a placeholder of the same meaning is translated.

use serde_json::{Value as Json, json};

use super::importer::Importer;
use crate::{listener::Listener, rules::invalid_chart_value::too_short, values::Value};

const VARIABLES: [(&str, &str); 4] = [
    ("POD_ORDINAL", "{ordinal}"),
    ("SERVICE_NAME", "{pod}"),
    ("KUBERNETES_NODE_NAME", "{node}"),
    ("HOST_IP_ADDRESS", "{nodeAddress}"),
];
const HELP: &str = "use only text, $POD_ORDINAL, $SERVICE_NAME, $KUBERNETES_NODE_NAME, $HOST_IP_ADDRESS and \
    $(echo -n $HOST_IP_ADDRESS | sha256sum | head -c 7)";

/// A broker's name within the cluster.
pub(super) fn internal(importer: &mut Importer, pod: &str, namespace: &str) -> String {
    let domain = name(importer, &importer.merged.values.get("clusterDomain")).unwrap_or_default();
    let (service, domain) = (importer.merged.service_name(), domain.trim_end_matches('.'));
    format!("{pod}.{service}.{namespace}.svc.{domain}.")
}

fn name<'a>(importer: &mut Importer, value: &Value<'a>) -> Option<&'a str> {
    let text = value.as_str()?;
    if !text.chars().all(is_literal) {
        importer.refuse(value, "it is not a plain domain name", "write the name out");
    }
    Some(text)
}

/// The `advertise` of an external listener.
pub(super) fn external(importer: &mut Importer, listener: &Listener) -> Json {
    let (merged, settings) = (importer.merged, importer.merged.values.get("external"));
    let addresses = settings.get("addresses");
    importer.refusals.extend(too_short(merged, &addresses));
    let own_prefix =
        Some(listener.value.get("prefixTemplate")).filter(|prefix| prefix.as_str().is_some());
    let prefix = own_prefix.unwrap_or_else(|| settings.get("prefixTemplate"));
    let translated_prefix = prefix.as_str().and_then(|shell| translate(shell, None));

    let mut hosts = Vec::new();
    for address in addresses.items() {
        let shell = address.as_str().unwrap_or_default();
        match translate(shell, translated_prefix.as_deref()).filter(|host| !host.is_empty()) {
            Some(host) => hosts.push(host),
            None if shell.contains("PREFIX_TEMPLATE") && translated_prefix.is_none() => {
                importer.refuse(&prefix, "it is missing, or takes a shell to work out", HELP);
            }
            None => importer.refuse(&address, "it takes a shell to work out", HELP),
        }
    }
    let mut advertise = json!({"domain": name(importer, &settings.get("domain"))});
    if hosts.iter().any(|host| host.contains("{nodeAddress")) {
        // As the kubelet chooses `status.hostIP`.
        advertise["nodeAddress"] = json!({"types": ["InternalIP", "ExternalIP"]});
    }
    if hosts.iter().any(|host| host.contains("{nodeAddress}")) {
        // The listeners bind 0.0.0.0, and a bracketed IPv6 address would be a list in redpanda.yaml.
        advertise["nodeAddress"]["family"] = json!("IPv4");
    }
    if hosts.array_windows().all(|[one, next]| one == next) {
        advertise["hostTemplate"] = json!(hosts.first().map_or("{pod}", String::as_str));
        return advertise;
    }
    for (ordinal, host) in hosts.iter_mut().enumerate() {
        *host = host
            .replace("{pod}", &format!("{}-{ordinal}", merged.full_name()))
            .replace("{ordinal}", &ordinal.to_string());
        if host.contains('{') {
            let help = "give one address for all brokers";
            importer.refuse(&addresses, "its items differ, and depend on the node", help);
        }
    }
    advertise["hosts"] = json!(hosts);
    advertise
}

fn is_literal(character: char) -> bool {
    character.is_ascii_alphanumeric() || ".-".contains(character)
}

fn translate(shell: &str, prefix: Option<&str>) -> Option<String> {
    let (mut template, mut rest) = (String::new(), shell);
    while let Some((text, after)) = rest.split_once('$') {
        let (placeholder, after) = if let Some(command) = after.strip_prefix('(') {
            let (command, after) = command.split_once(')')?;
            (is_the_short_hash(command).then_some("{nodeAddressHash}")?, after)
        } else {
            let (variable, after) = variable(after)?;
            let known = VARIABLES
                .iter()
                .find(|(name, _)| *name == variable)
                .map(|(_, placeholder)| *placeholder);
            (known.or(prefix.filter(|_| variable == "PREFIX_TEMPLATE"))?, after)
        };
        text.chars().all(is_literal).then(|| template.extend([text, placeholder]))?;
        rest = after;
    }
    rest.chars().all(is_literal).then(|| template + rest)
}

/// The name after a `$`, and what follows it.
fn variable(text: &str) -> Option<(&str, &str)> {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}');
    }
    text.split_at_checked(
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()),
    )
}

/// Without `-n`, `echo` would add a line break and give another hash.
fn is_the_short_hash(command: &str) -> bool {
    let bare = command.replace(['"', '{', '}'], "");
    let stages: Vec<_> = bare
        .split('|')
        .map(|stage| stage.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    matches!(&stages[..], [print, hash, cut]
        if ["echo -n $HOST_IP_ADDRESS", "printf %s $HOST_IP_ADDRESS"].contains(&print.as_str())
            && hash == "sha256sum"
            && ["head -c 7", "head -c7", "cut -c 1-7", "cut -c1-7"].contains(&cut.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shell_of_known_meaning_is_translated() {
        for (shell, expected) in [
            (
                "rp${POD_ORDINAL}-$(echo -n $HOST_IP_ADDRESS | sha256sum | head -c 7)",
                Some("rp{ordinal}-{nodeAddressHash}"),
            ),
            ("$SERVICE_NAME.$KUBERNETES_NODE_NAME", Some("{pod}.{node}")),
            ("a-${PREFIX_TEMPLATE}", Some("a-p")),
            ("$(echo $HOST_IP_ADDRESS | sha256sum | head -c 7)", None),
            ("$(echo -n $HOST_IP_ADDRESS | sha256sum | head -c 8)", None),
            ("$POD_ORDINAL_X", None),
            ("$((POD_ORDINAL + 1))", None),
            ("`hostname`", None),
            ("{pod}", None),
            ("$", None),
        ] {
            assert_eq!(translate(shell, Some("p")).as_deref(), expected, "{shell}");
        }
    }
}
