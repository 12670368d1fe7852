//! The scrape object through which a program and its reloader are monitored.

use portwarden_model::ListenAddress;
use portwarden_workload::{Fault, Mode, RELOADER_ADDRESS, RELOADER_LISTENER, items_of};
use serde_json::{Value, json};

use super::{
    Component, Exposure, Tls,
    auth::Login,
    merge::merge,
    service::{ADDITIONAL_LABEL, JOB_LABEL},
};
use crate::{API_VERSION, ParentKind, config::Child, context::Context, names::SECRET_REFERENCE};

/// The fields of an endpoint that exclude each other.
const AUTHENTICATION: [&str; 5] =
    ["authorization", "basicAuth", "bearerTokenFile", "bearerTokenSecret", "oauth2"];

impl Component {
    pub(super) fn add_self_scrape(&self, context: &mut Context, login: &Login) {
        let by_default = context.observed.defaults.is_on("VM_DISABLESELFSERVICESCRAPECREATION");
        if self.common.disable_self_service_scrape.unwrap_or(by_default) {
            return;
        }
        // Without a Service there are no endpoints to discover.
        let by_pod = self.mode == Mode::DaemonSet || self.admin().is_loopback();
        // As upstream, so that the `job` stays.
        let by_pod = by_pod || context.kind == ParentKind::VLAgent;
        let (kind, list) = if by_pod {
            ("VMPodScrape", "podMetricsEndpoints")
        } else {
            ("VMServiceScrape", "endpoints")
        };
        let mut spec = self.common.service_scrape_spec.clone();
        let written = items_of(&spec.remove("endpoints").unwrap_or_default()).cloned().collect();
        let generated = self
            .own_endpoint(context, by_pod, login)
            .into_iter()
            .chain(self.reloader_endpoint(context, by_pod))
            .chain(self.sidecar_endpoints(by_pod));
        let endpoints = combine(written, generated);
        if endpoints.is_empty() {
            return;
        }
        let not_additional = json!([{"key": ADDITIONAL_LABEL, "operator": "DoesNotExist"}]);
        let mut labels = self.selector(context);
        if matches!(self.exposure, Exposure::Balanced { .. }) && !by_pod {
            labels.insert(JOB_LABEL.to_owned(), self.name.clone());
            spec.entry("jobLabel").or_insert(json!(JOB_LABEL));
        }
        let selector =
            json!({"matchLabels": labels, "matchExpressions": (!by_pod).then_some(not_additional)});
        spec.retain(|name, value| name != "selector" || *value != json!({}));
        spec.entry("selector").or_insert(selector);
        spec.insert(list.to_owned(), json!(endpoints));
        let metadata = json!({"name": self.name});
        let scrape =
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec});

        let field = format!("{}/serviceScrapeSpec", self.field);
        for fault in Child::from_json(&scrape).iter().flat_map(Child::faults) {
            let field = fault
                .field
                .replacen("/spec", &field, 1)
                .replace("podMetricsEndpoints", "endpoints");
            context.faults.push(Fault { field, ..fault.clone() });
        }
        self.add(context, scrape, &field);
    }

    fn own_endpoint(&self, context: &mut Context, by_pod: bool, login: &Login) -> Option<Value> {
        let admin = self.admin();
        let has_spec = !self.common.service_scrape_spec.is_empty();
        let obstacle = match login {
            _ if admin.is_loopback() => Some("it listens on loopback".to_owned()),
            _ if admin.proxy_protocol => Some("it expects the PROXY protocol".to_owned()),
            _ if has_spec => None,
            _ if self.tls == Tls::Mutual => {
                Some("serviceScrapeSpec gives no client certificate".to_owned())
            }
            Login::Unknown(flag) => {
                Some(format!("its {flag} could not be looked up, and serviceScrapeSpec gives none"))
            }
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            context.note(format!("{} has no self-scrape: {obstacle}", self.name));
            return None;
        }
        let mut endpoint = json!({"port": if by_pod { &admin.name } else { &admin.service_name }, "path": self.path("/metrics")});
        if self.tls != Tls::Off {
            endpoint["scheme"] = json!("https");
            endpoint["tlsConfig"] = json!({"insecureSkipVerify": true});
        }
        merge(&mut endpoint, self.scrape_login(context, login));
        Some(endpoint)
    }

    /// The fields of an endpoint that refer to `login`. A scrape can refer only to whole keys, so they are copied.
    fn scrape_login(&self, context: &mut Context, login: &Login) -> Value {
        let name = format!("{}-self-scrape", self.name);
        let key = |key| json!({"name": name, "key": key});
        let (data, fields) = match login {
            Login::Nothing | Login::Unknown(_) => return Value::Null,
            Login::Basic { username, password } => (
                vec![("username", username), ("password", password)],
                json!({"basicAuth": {"username": key("username"), "password": key("password")}}),
            ),
            Login::Key(key) => (
                vec![("authKey", key)],
                json!({"params": {"authKey": [format!("{SECRET_REFERENCE}{name}/authKey")]}}),
            ),
        };
        let data = data.into_iter().map(|(key, value)| (key.to_owned(), value.clone().into()));
        self.add_secret(context, name, data.collect(), true);
        fields
    }

    fn reloader_endpoint(&self, context: &mut Context, by_pod: bool) -> Option<Value> {
        self.files.as_ref()?;
        let address: ListenAddress =
            self.reloader_address().unwrap_or(RELOADER_ADDRESS).parse().ok()?;
        if address.host().is_loopback() {
            context.note(format!(
                "the reloader of {} has no self-scrape: it listens on loopback",
                self.name
            ));
            return None;
        }
        let (key, port) = if by_pod {
            ("port", json!(RELOADER_LISTENER))
        } else {
            ("targetPort", json!(address.port().get()))
        };
        Some(json!({key: port, "path": "/metrics", "relabelConfigs": [own_job(RELOADER_LISTENER)]}))
    }

    fn sidecar_endpoints(&self, by_pod: bool) -> impl Iterator<Item = Value> {
        let ports = self.ports.iter().filter(|port| port.sidecar.is_some() && !port.is_loopback());
        ports.map(move |port| {
            let name = if by_pod { &port.name } else { &port.service_name };
            json!({"port": name, "path": "/metrics", "relabelConfigs": [own_job(&port.service_name)]})
        })
    }
}

/// Keeps a sidecar's metrics apart from the program's.
fn own_job(suffix: &str) -> Value {
    json!({"sourceLabels": ["job"], "targetLabel": "job", "regex": "(.+)", "replacement": format!("${{1}}-{suffix}")})
}

/// The user's endpoints, completed from ours of the same port, then the rest of ours.
fn combine(mut endpoints: Vec<Value>, generated: impl Iterator<Item = Value>) -> Vec<Value> {
    for mut ours in generated {
        let same_port = |theirs: &&mut Value| {
            ["port", "targetPort"]
                .iter()
                .any(|key| !ours[key].is_null() && theirs[key] == ours[key])
        };
        match endpoints.iter_mut().find(same_port) {
            Some(theirs) => {
                if !theirs["tlsConfig"].is_null() {
                    ours["tlsConfig"] = Value::Null;
                }
                if AUTHENTICATION.iter().any(|field| !theirs[field].is_null()) {
                    ours["basicAuth"] = Value::Null;
                }
                merge(&mut ours, theirs.take());
                *theirs = ours;
            }
            None => endpoints.push(ours),
        }
    }
    // Upstream's dashboards and alerts select by this label.
    let mark = json!({"targetLabel": "victoriametrics_app", "replacement": "true"});
    for endpoint in endpoints.iter_mut().filter_map(Value::as_object_mut) {
        if let Value::Array(rules) = endpoint.entry("relabelConfigs").or_insert(json!([])) {
            rules.push(mark.clone());
        }
    }
    endpoints
}
