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
        mentions.sort_by_key(|it| it.range.start);
        mentions.dedup_by_key(|it| it.range.start);
        let is_local = |it: &Mention<'_>| it.is_loopback() || matches!(it.host, "" | "0.0.0.0");
        for mention in &mentions {
            let range = mention.range.clone();
            if is_local(mention) {
                let same = || mentions.iter().filter(|it| is_local(it) && it.port == mention.port);
                let declares = |it: Node<'_>| number(it.get("containerPort")) == Some(mention.port);
                let is_upstream = same().any(Mention::is_loopback)
                    && (same().count() > 1 || pods.declared().any(declares));
                if is_upstream || used.contains(&mention.port) {
                    self.add(Change { range, kind: mention.kind, is_name: false, breaks: true });
                }
            } else if let Some(offer) = self.offer(pods, mention) {
                self.field(offer, Kind::Offer, true);
                self.add(Change { range, kind: Kind::Client, is_name: false, breaks: true });
            }
        }
    }

    /// The port of a Service with a cluster IP that `SERVICE[.NAMESPACE[.svc...]]:PORT` names.
    fn offer(&self, pods: Target<'a>, mention: &Mention<'_>) -> Option<Node<'a>> {
        let mut labels = mention.host.split('.');
        let wanted = (labels.next()?, labels.next().unwrap_or(namespace(pods.object)));
        let service = self.services.iter().find(|it| {
            (name(it.object), namespace(it.object)) == wanted
                && text(it.spec.get("clusterIP")) != "None"
        })?;
        let mut offers = service.spec.get("ports").items().map(|it| it.get("port"));
        offers.find(|it| number(*it) == Some(mention.port))
    }

    /// What a container is given: its commands, its variables, and the ConfigMaps that it imports or its pod mounts.
    fn strings(&self, pods: Target<'a>, container: Node<'a>) -> Vec<(Node<'a>, Kind)> {
        let data = |reference: Node<'a>| {
            let is_meant = |it: &&portwarden_manifest::Object| {
                it.kind() == "ConfigMap"
                    && name(it) == text(reference.get("name"))
                    && namespace(it) == namespace(pods.object)
            };
            self.objects.iter().find(is_meant).map(|it| it.root().get("data")).unwrap_or_default()
        };
        let commands = descendants(container).into_iter().map(|it| it.get("command"));
        let variables = container.get("env").items().flat_map(|it| {
            let key = it.get("valueFrom").get("configMapKeyRef");
            [it.get("value"), data(key).get(text(key.get("key")))]
        });
        let imports = container.get("envFrom").items().map(|it| data(it.get("configMapRef")));
        let settings = commands.chain([container.get("args")]).chain(variables).chain(imports);
        let volumes = descendants(pods.spec.get("volumes"));
        let files = volumes.into_iter().map(|it| data(it.get("configMap")));
        let settings = settings.flat_map(descendants).map(|it| (it, Kind::Setting));
        settings.chain(files.flat_map(descendants).map(|it| (it, Kind::File))).collect()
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
        let before = whole.get(..start)?.rsplit('\n').next().filter(|it| !it.contains('#'))?;
        let host = before.strip_suffix(':').and_then(|it| it.rsplit(|c| !is_word(c)).next());
        let span = node.exact_span_of(start..start + word.len())?;
        let range = span.start as usize..span.end as usize;
        Some(Mention { port: port.into(), host: host.unwrap_or_default(), range, kind })
    };
    whole.split_inclusive(|c| !is_word(c)).filter_map(mention).collect()
}
