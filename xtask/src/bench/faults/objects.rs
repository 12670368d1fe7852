//! Just enough of Kubernetes to follow a reference. None of it is the checker's code.

use portwarden_manifest::{Node, Object};

/// The pods of a workload, or a Service.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub object: &'a Object,
    pub metadata: Node<'a>,
    pub spec: Node<'a>,
}

impl<'a> Target<'a> {
    pub fn pods(object: &'a Object) -> Option<Self> {
        match object.kind() {
            "Pod" => Some(Self::at(object, object.root())),
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController" => {
                Some(Self::at(object, object.root().get("spec").get("template")))
            }
            _ => None,
        }
    }

    pub fn service(object: &'a Object) -> Option<Self> {
        (object.kind() == "Service").then(|| Self::at(object, object.root()))
    }

    fn at(object: &'a Object, root: Node<'a>) -> Self {
        Self { object, metadata: root.get("metadata"), spec: root.get("spec") }
    }

    pub fn containers(self) -> impl Iterator<Item = Node<'a>> {
        let is_sidecar = |init: &Node<'_>| init.get("restartPolicy").as_str() == Some("Always");
        let sidecars = self.spec.get("initContainers").items().filter(is_sidecar);
        self.spec.get("containers").items().chain(sidecars)
    }

    pub fn declared(self) -> impl Iterator<Item = Node<'a>> {
        self.containers().flat_map(|container| container.get("ports").items())
    }

    pub fn scrape(self) -> Node<'a> {
        let annotations = self.metadata.get("annotations");
        let is_on = text(annotations.get("prometheus.io/scrape")) == "true";
        if is_on { annotations.get("prometheus.io/port") } else { Node::default() }
    }

    /// Whether a Service's selector, a plain mapping, picks it.
    pub fn has_labels(self, wanted: Node<'_>) -> bool {
        let labels = self.metadata.get("labels");
        wanted.entries().all(|(key, value)| labels.get(key).as_text() == value.as_text())
    }

    pub fn matches(self, selector: Node<'_>) -> bool {
        let holds = |term: Node<'_>| {
            let label = self.metadata.get("labels").get(text(term.get("key")));
            let is_in = term.get("values").items().any(|value| value.as_text() == label.as_text());
            match text(term.get("operator")) {
                "In" => is_in,
                "NotIn" => !is_in,
                operator => label.exists() == (operator == "Exists"),
            }
        };
        self.has_labels(selector.get("matchLabels"))
            && selector.get("matchExpressions").items().all(holds)
    }
}

pub fn text(node: Node<'_>) -> &str {
    node.as_str().unwrap_or_default()
}

pub fn number(node: Node<'_>) -> Option<i64> {
    node.as_text()?.parse().ok()
}

pub fn name(object: &Object) -> &str {
    text(object.root().get("metadata").get("name"))
}

pub fn namespace(object: &Object) -> &str {
    object.root().get("metadata").get("namespace").as_str().unwrap_or("default")
}

/// A node and all below it.
pub fn descendants(node: Node<'_>) -> Vec<Node<'_>> {
    let children = node.items().chain(node.entries().map(|(_, value)| value));
    [node].into_iter().chain(children.flat_map(descendants)).collect()
}
