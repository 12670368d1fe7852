//! Fields that many kinds have.

use compact_str::CompactString;
use portwarden_manifest::Node;
use portwarden_model::{
    Protocol,
    placement::{Labels, Operator, Requirement, Selector},
};

use crate::{
    context::Context,
    facts::{At, Namespaces, PortRef, UnknownReason},
};

pub(super) fn string(node: Node<'_>) -> Option<At<String>> {
    let value = node.as_text().filter(|text| !text.is_empty())?.into_owned();
    Some(At { value, span: node.span() })
}

pub(super) fn strings(node: Node<'_>) -> Vec<String> {
    node.items().filter_map(Node::as_text).map(Into::into).collect()
}

pub(super) fn port(cx: &mut Context<'_>, node: Node<'_>) -> At<PortRef> {
    let span = node.span();
    let value = match (node.as_i64(), node.as_str()) {
        (Some(number), _) => PortRef::Number(number),
        (_, Some("")) => PortRef::Absent,
        (_, Some(name)) if UnknownReason::of(name).is_none() => PortRef::Name(name.into()),
        _ if node.exists() => {
            let reason = node.as_str().and_then(UnknownReason::of);
            cx.unknown("a port".to_owned(), span, reason.unwrap_or(UnknownReason::Templated));
            PortRef::Unknown
        }
        _ => PortRef::Absent,
    };
    At { value, span }
}

/// A port in a field that takes no string, not even an empty one.
pub(super) fn port_number(cx: &mut Context<'_>, node: Node<'_>) -> At<PortRef> {
    match node.as_str() {
        Some("") => At { value: PortRef::Name("".into()), span: node.span() },
        _ => port(cx, node),
    }
}

/// The protocol that was meant, and the text if the API server would refuse it.
pub(super) fn protocol(node: Node<'_>) -> (Protocol, Option<Box<At<String>>>) {
    let Some(text) = node.as_str() else { return (Protocol::Tcp, None) };
    let protocol = Protocol::from_name(text).unwrap_or_default();
    let refused = protocol.as_str() != text && UnknownReason::of(text).is_none();
    (protocol, refused.then(|| string(node)).flatten().map(Box::new))
}

/// The port that `prometheus.io` annotations ask to have scraped.
pub(super) fn scrape(metadata: Node<'_>) -> At<PortRef> {
    let annotations = metadata.get("annotations");
    let port = annotations.get("prometheus.io/port");
    let wanted =
        annotations.get("prometheus.io/scrape").as_text().is_some_and(|text| text == "true");
    let number = port.as_text().filter(|_| wanted).and_then(|text| text.parse().ok());
    At { value: number.map_or(PortRef::Absent, PortRef::Number), span: port.span() }
}

pub(super) fn labels(node: Node<'_>) -> Labels {
    node.entries().map(|(key, value)| (key, value.as_text().unwrap_or_default())).collect()
}

pub(super) fn equalities(node: Node<'_>) -> impl Iterator<Item = Requirement> {
    node.entries()
        .map(|(key, value)| Requirement::equals(key, &value.as_text().unwrap_or_default()))
}

pub(super) fn expressions(node: Node<'_>) -> impl Iterator<Item = Requirement> {
    node.items().filter_map(|expression| {
        let values: Vec<_> =
            strings(expression.get("values")).into_iter().map(CompactString::from).collect();
        let operator = match expression.get("operator").as_str()? {
            "In" => Operator::In(values),
            "NotIn" => Operator::NotIn(values),
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            "Gt" => Operator::Gt(values.first()?.parse().ok()?),
            "Lt" => Operator::Lt(values.first()?.parse().ok()?),
            _ => return None,
        };
        Some(Requirement { key: expression.get("key").as_str()?.into(), operator })
    })
}

/// A list of namespaces. An empty one stands for the object's own.
pub(super) fn namespaces(node: Node<'_>, own: &str) -> Namespaces {
    let listed = strings(node);
    Namespaces::These(if listed.is_empty() { vec![own.to_owned()] } else { listed })
}

pub(super) fn label_selector(node: Node<'_>) -> Selector {
    let labels = equalities(node.get("matchLabels"));
    Selector(labels.chain(expressions(node.get("matchExpressions"))).collect())
}
