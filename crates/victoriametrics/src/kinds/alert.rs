//! VMAlert: evaluates rules, and sends alerts and recorded series on.

use std::{collections::BTreeMap, mem::take};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use portwarden_model::ObjectRef;
use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ParentKind;
use crate::{
    component::{Client, Component, Files},
    config::{NamespaceSelector, RuleSettings, SecretKey, Sinks, Text, rule_files},
    context::Context,
    program::VMALERT,
    spec::{Base, Updates, flattened},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    updates: Updates,
    #[serde(flatten)]
    rules: RuleSettings,
    datasource: Server,
    remote_write: Option<RemoteWrite>,
    remote_read: Option<RemoteRead>,
    notifier: Option<Notifier>,
    notifiers: Vec<Notifier>,
    notifier_config_ref: Option<SecretKey>,
    rule_path: Vec<String>,
    evaluation_interval: String,
    external_labels: BTreeMap<String, Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Server {
    url: String,
    #[serde(flatten)]
    client: Client,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoteWrite {
    #[serde(flatten)]
    server: Server,
    concurrency: Option<u32>,
    flush_interval: String,
    max_batch_size: Option<u32>,
    max_queue_size: Option<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct RemoteRead {
    #[serde(flatten)]
    server: Server,
    lookback: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Notifier {
    #[serde(flatten)]
    server: Server,
    selector: Option<Alertmanagers>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Alertmanagers {
    label_selector: LabelSelector,
    namespace_selector: NamespaceSelector,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut alert = Component::of_resource(context, &VMALERT, take(&mut self.base));
        alert.roll_as_deployment(&self.updates);
        self.add_stores(context, &mut alert);
        self.add_notifiers(context, &mut alert);
        alert.flags.set("evaluationInterval", self.evaluation_interval);
        alert.flags.pairs("external.label", &self.external_labels);

        // The flag may be repeated, so the user's files come beside the selected rules and not in their place.
        if let Some(paths) = alert.flags.take("rule") {
            alert.flags.push("rule", paths);
        }
        alert.flags.list("rule", self.rule_path, "");
        if self.rules.selects() {
            add_rules(context, &mut alert, &self.rules);
        } else if !self.rules.enforced_namespace_label.is_empty() {
            context.note("enforcedNamespaceLabel is not used, as it selects no rules".to_owned());
        }
        vec![alert]
    }

    fn add_stores(&self, context: &mut Context, alert: &mut Component) {
        self.datasource.apply(context, alert, "datasource");
        if let Some(write) = &self.remote_write {
            write.server.apply(context, alert, "remoteWrite");
            alert.flags.set_some("remoteWrite.concurrency", write.concurrency);
            alert.flags.set("remoteWrite.flushInterval", &write.flush_interval);
            alert.flags.set_some("remoteWrite.maxBatchSize", write.max_batch_size);
            alert.flags.set_some("remoteWrite.maxQueueSize", write.max_queue_size);
        }
        if let Some(read) = &self.remote_read {
            read.server.apply(context, alert, "remoteRead");
            alert.flags.set("remoteRead.lookback", &read.lookback);
        }
    }

    fn add_notifiers(&self, context: &mut Context, alert: &mut Component) {
        let one = self.notifier.iter().map(|notifier| (notifier, "/spec/notifier".to_owned()));
        let several =
            self.notifiers.iter().zip((0..).map(|index: usize| format!("/spec/notifiers/{index}")));
        let mut targets = Vec::new();
        for (notifier, field) in one.chain(several) {
            let urls = notifier.urls(context, &field).into_iter();
            targets.extend(urls.map(|url| (url, &notifier.server.client)));
        }
        alert.flags.list("notifier.url", targets.iter().map(|(url, _)| url.clone()), "");
        alert.add_clients("notifier", targets.iter().map(|(_, client)| *client));

        if let Some(config) = self.notifier_config_ref.as_ref().filter(|key| key.is_set()) {
            if self.notifier.is_some() || !self.notifiers.is_empty() {
                context.invalid(
                    "/spec/notifierConfigRef",
                    "vmalert takes a notifier config or notifiers, not both",
                    "remove one",
                );
            }
            let path = alert.file(InputKind::Secret, config);
            alert.flags.push("notifier.config", path);
        }
    }
}

fn add_rules(context: &mut Context, alert: &mut Component, settings: &RuleSettings) {
    let has = |flag| alert.flags.get(flag).is_some_and(|value| !value.is_empty());
    let sinks = Sinks {
        alerts: has("notifier.url")
            || has("notifier.config")
            || alert.flags.is_on("notifier.blackhole"),
        recordings: has("remoteWrite.url"),
    };
    let mut files = Files::new(format!("{}-rules", alert.name), "/etc/vmalert/rules-out");
    alert.generate(context, &mut files, |parent, observed| {
        rule_files(parent, settings, sinks, observed)
    });
    alert.flags.push("rule", format!("{}/rules*.yaml", files.directory));
    alert.files = Some(files);
}

impl Server {
    /// `name` is both its field and the prefix of its flags.
    fn apply(&self, context: &mut Context, alert: &mut Component, name: &str) {
        let url = format!("{name}.url");
        alert.flags.set(&url, &self.url);
        if alert.flags.get(&url).is_none() {
            context.invalid(format!("/spec/{name}/url"), "the URL is missing", "add it");
        }
        let row = alert.client_flags(&self.client);
        alert.flags.set_row(name, row);
    }
}

impl Notifier {
    fn urls(&self, context: &mut Context, field: &str) -> Vec<String> {
        let mut urls: Vec<_> =
            Some(self.server.url.clone()).into_iter().filter(|url| !url.is_empty()).collect();
        match &self.selector {
            Some(selector) => urls.extend(selector.pod_urls(context, field)),
            None if urls.is_empty() => {
                context.invalid(field, "the notifier has neither a url nor a selector", "add one");
            }
            None => {}
        }
        urls
    }
}

impl Alertmanagers {
    /// Every replica must get every alert, so a Service will not do.
    fn pod_urls(&self, context: &mut Context, field: &str) -> Vec<String> {
        let Ok(selector) = Selector::try_from(self.label_selector.clone()) else {
            context.invalid(
                format!("{field}/selector/labelSelector"),
                "the selector is not valid",
                "correct its matchExpressions",
            );
            return Vec::new();
        };
        let NamespaceSelector { any, match_names } = &self.namespace_selector;
        let is_named = |backend: &ObjectRef| {
            backend.namespace.as_ref().is_some_and(|namespace| match_names.contains(namespace))
        };
        let backends = context.observed.backends.iter().filter(|backend| {
            backend.id.kind == ParentKind::VMAlertmanager.as_str()
                && (*any || match_names.is_empty() || is_named(&backend.id))
                && selector.matches(&backend.labels)
        });
        let mut urls: Vec<_> = backends.flat_map(|backend| backend.pod_urls.clone()).collect();
        urls.sort();
        if urls.is_empty() {
            context.note("a notifier's selector matches no VMAlertmanager".to_owned());
        }
        urls
    }
}
