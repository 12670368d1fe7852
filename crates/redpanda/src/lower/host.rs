//! Advertised hosts. The chart's are shell. Only what has a variable of the same meaning is translated, so no text of
//! the user's is ever run.

use super::context::Context;
use crate::{listener::Listener, rules::invalid_chart_value::too_short, values::Value};

/// The name of the broker's pod.
pub(super) const POD: &str = "$(SERVICE_NAME)";
const ORDINAL: &str = "$(POD_ORDINAL)";
/// The chart's variables, and those that `broker.sh` fills in.
const VARIABLES: [(&str, &str); 5] = [
    ("POD_ORDINAL", ORDINAL),
    ("SERVICE_NAME", POD),
    ("HOSTNAME", POD),
    ("KUBERNETES_NODE_NAME", "$(KUBERNETES_NODE_NAME)"),
    ("HOST_IP_ADDRESS", "$(HOST_IP)"),
];
const HELP: &str = "use only text, $POD_ORDINAL, $SERVICE_NAME, $KUBERNETES_NODE_NAME, $HOST_IP_ADDRESS and \
    $(echo -n $HOST_IP_ADDRESS | sha256sum | head -c 7)";

/// What follows a pod's name in its DNS name, without the final dot.
pub(super) fn internal_domain(context: &mut Context, namespace: &str) -> String {
    let domain = domain(context, &context.values.get("clusterDomain")).unwrap_or_default();
    format!("{}.{namespace}.svc.{}", context.merged.service_name(), domain.trim_end_matches('.'))
}

/// A broker's name within the cluster.
pub(super) fn internal(context: &mut Context, pod: &str) -> String {
    format!("{pod}.{}.", internal_domain(context, "$(POD_NAMESPACE)"))
}

pub(super) fn domain(context: &mut Context, value: &Value) -> Option<String> {
    let text = context.text(value)?;
    if !text.chars().all(is_literal) {
        context.refuse(value, "it is not a plain domain name", "write the name out");
    }
    Some(text)
}

/// The hosts of an external listener: one for all brokers, or one for each.
pub(super) fn external(context: &mut Context, listener: &Listener) -> Vec<String> {
    if ["external.domain", "external.addresses"]
        .iter()
        .all(|path| context.values.at(path).is_empty())
    {
        context.note("outside, each broker advertises only its pod's name; set external.domain or external.addresses");
    }
    let own = Some(listener.value.get("prefixTemplate")).filter(|prefix| prefix.as_str().is_some());
    hosts(context, &own.unwrap_or_else(|| context.values.at("external.prefixTemplate")))
}

fn hosts(context: &mut Context, prefix: &Value) -> Vec<String> {
    let addresses = context.values.at("external.addresses");
    if let Some(refusal) = too_short(context.merged, &addresses)
        && !context.refusals.contains(&refusal)
    {
        context.refusals.push(refusal);
    }
    let translated_prefix = prefix.as_str().and_then(|shell| translate(shell, None));
    let mut hosts = Vec::new();
    for address in addresses.items() {
        let shell = address.as_text().unwrap_or_default();
        match translate(&shell, translated_prefix.as_deref()).filter(|host| !host.is_empty()) {
            Some(host) if host == "0.0.0.0" => {
                context.refuse(&address, "a broker cannot advertise it", "give a client's address");
            }
            Some(host) => hosts.push(host),
            None if shell.contains("PREFIX_TEMPLATE") && translated_prefix.is_none() => {
                context.refuse(prefix, "it is missing, or takes a shell to work out", HELP);
            }
            None => context.refuse(&address, "it takes a shell to work out", HELP),
        }
    }
    if hosts.is_empty() {
        hosts.push(POD.to_owned());
    }
    if let Some(domain) = domain(context, &context.values.at("external.domain")) {
        for host in &mut hosts {
            host.extend([".", &domain]);
        }
    }
    hosts
}

/// Each broker's external host, unless it depends on the node.
pub(super) fn fixed(context: &mut Context) -> Option<Vec<String>> {
    let hosts = hosts(context, &context.values.at("external.prefixTemplate"));
    let of_broker = |ordinal: usize| {
        let host = hosts.get(ordinal).or(hosts.last())?;
        let host = host.replace(POD, &format!("{}-{ordinal}", context.name));
        Some(host.replace(ORDINAL, &ordinal.to_string())).filter(|host| !host.contains('$'))
    };
    (0..context.merged.replicas()).map(of_broker).collect()
}

/// The host that external-dns is to publish for each broker's load balancer.
pub(super) fn published(context: &mut Context) -> Vec<String> {
    let switch = context.values.at("external.externalDns.enabled");
    if !switch.is_true() || !context.merged.uses_load_balancers() {
        return Vec::new();
    }
    fixed(context).unwrap_or_else(|| {
        context.refuse(&switch, "a broker's host depends on its node", "give hosts that do not");
        Vec::new()
    })
}

fn is_literal(character: char) -> bool {
    character.is_ascii_alphanumeric() || ".-:_".contains(character)
}

fn translate(shell: &str, prefix: Option<&str>) -> Option<String> {
    let (mut template, mut rest) = (String::new(), shell);
    while let Some((text, after)) = rest.split_once('$') {
        let (placeholder, after) = if let Some(command) = after.strip_prefix('(') {
            let (command, after) = command.split_once(')')?;
            (is_the_short_hash(command).then_some("$(HOST_IP_HASH)")?, after)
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
                Some("rp$(POD_ORDINAL)-$(HOST_IP_HASH)"),
            ),
            (
                "$SERVICE_NAME.$KUBERNETES_NODE_NAME",
                Some("$(SERVICE_NAME).$(KUBERNETES_NODE_NAME)"),
            ),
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
