//! The port numbers in commands, variables and ConfigMaps. They are known by their value, never by a setting's name.

use std::collections::BTreeSet;
use std::ops::Range;

use portwarden_manifest::Node;

use super::changes::{Change, Kind, Survey};
use super::objects::{Target, descendants, name, namespace, number, text};

/// A number that stands by itself in a string.
struct Mention<'a> {
    port: i64,
    /// What is written before its colon; empty for none.
    host: &'a str,
    range: Range<usize>,
    kind: Kind,
}

impl Mention<'_> {
    fn is_loopback(&self) -> bool {
        matches!(self.host, "localhost" | "127.0.0.1")
    }
}

impl<'a> Survey<'a> {
    pub(super) fn settings(&mut self, pods: Target<'a>, used: &BTreeSet<i64>) {
        let strings = pods.containers().flat_map(|container| self.strings(pods, container));
        let mut mentions: Vec<_> = strings.flat_map(|(node, kind)| mentions(node, kind)).collect();
        mentions.sort_by_key(|mention| mention.range.start);
        mentions.dedup_by_key(|mention| mention.range.start);
        let is_local =
            |mention: &Mention<'_>| mention.is_loopback() || matches!(mention.host, "" | "0.0.0.0");
        for mention in &mentions {
            let range = mention.range.clone();
            if is_local(mention) {
                let same = || {
                    mentions.iter().filter(|other| is_local(other) && other.port == mention.port)
                };
                let declares = |declared: Node<'_>| {
                    number(declared.get("containerPort")) == Some(mention.port)
                };
                let is_upstream = same().any(Mention::is_loopback)
                    && (same().count() > 1 || pods.declared().any(declares));
                if is_upstream || used.contains(&mention.port) {
                    self.add(Change { range, kind: mention.kind, is_name: false, breaks: true });
                }
            } else if let Some(service_port) = self.service_port(pods, mention) {
                self.field(service_port, Kind::ServicePort, true);
                self.add(Change { range, kind: Kind::Client, is_name: false, breaks: true });
            }
        }
    }

    /// The port of a Service with a cluster IP that `SERVICE[.NAMESPACE[.svc...]]:PORT` names.
    fn service_port(&self, pods: Target<'a>, mention: &Mention<'_>) -> Option<Node<'a>> {
        let mut labels = mention.host.split('.');
        let wanted = (labels.next()?, labels.next().unwrap_or(namespace(pods.object)));
        let service = self.services.iter().find(|service| {
            (name(service.object), namespace(service.object)) == wanted
                && text(service.spec.get("clusterIP")) != "None"
        })?;
        let mut service_ports = service.spec.get("ports").items().map(|entry| entry.get("port"));
        service_ports.find(|port| number(*port) == Some(mention.port))
    }

    /// What a container is given: its commands, its variables, and the ConfigMaps that it imports or its pod mounts.
    fn strings(&self, pods: Target<'a>, container: Node<'a>) -> Vec<(Node<'a>, Kind)> {
        let data = |reference: Node<'a>| {
            let is_referenced = |object: &&portwarden_manifest::Object| {
                object.kind() == "ConfigMap"
                    && name(object) == text(reference.get("name"))
                    && namespace(object) == namespace(pods.object)
            };
            self.objects
                .iter()
                .find(is_referenced)
                .map(|object| object.root().get("data"))
                .unwrap_or_default()
        };
        let commands = descendants(container).into_iter().map(|node| node.get("command"));
        let variables = container.get("env").items().flat_map(|variable| {
            let key = variable.get("valueFrom").get("configMapKeyRef");
            [variable.get("value"), data(key).get(text(key.get("key")))]
        });
        let imports =
            container.get("envFrom").items().map(|source| data(source.get("configMapRef")));
        let settings = commands.chain([container.get("args")]).chain(variables).chain(imports);
        let volumes = descendants(pods.spec.get("volumes"));
        let files = volumes.into_iter().map(|volume| data(volume.get("configMap")));
        let settings = settings.flat_map(descendants).map(|node| (node, Kind::Setting));
        settings.chain(files.flat_map(descendants).map(|node| (node, Kind::File))).collect()
    }
}

/// Leaves out comments, and digits that are part of a word, a version or an IP address.
fn mentions(node: Node<'_>, kind: Kind) -> Vec<Mention<'_>> {
    let whole = text(node);
    let is_word = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let mut end = 0;
    let mention = |piece: &str| {
        let (start, word) = (end, piece.trim_end_matches(|c| !is_word(c)));
        end += piece.len();
        let port = word.parse::<u16>().ok().filter(|port| *port >= 20)?;
        let before = whole.get(..start)?.rsplit('\n').next().filter(|line| !line.contains('#'))?;
        let host = before.strip_suffix(':').and_then(|head| head.rsplit(|c| !is_word(c)).next());
        let span = node.exact_span_of(start..start + word.len())?;
        let range = span.start as usize..span.end as usize;
        Some(Mention { port: port.into(), host: host.unwrap_or_default(), range, kind })
    };
    whole.split_inclusive(|c| !is_word(c)).filter_map(mention).collect()
}
