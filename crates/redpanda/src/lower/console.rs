//! Console, the web interface, as a second `Workload` and the objects around it.

use serde_json::{Value as Json, json};

use super::{
    Labels,
    accounts::{self, Accounts},
    context::{Context, INSTANCE_LABEL, NAME_LABEL},
    host,
    listeners::{Chosen, internal},
    patch::merge,
    surroundings::Account,
    tls, unless_empty,
};
use crate::{chart::Api, key::Key, values::Value};

const PORT: &str = "http";
const CONFIG_DIRECTORY: &str = "/etc/console/configs";
const CERTIFICATES: &str = "redpanda-certificates";
const CERTIFICATE_DIRECTORY: &str = "/etc/tls/certs";
/// How the names of its settings for credentials end.
const CREDENTIALS: [&str; 5] = ["password", "secret", "token", "key", "license"];

pub(crate) struct Console {
    pub workload: Json,
    pub selector: Labels,
    pub objects: Vec<Json>,
}

/// What Console needs in order to reach the brokers.
#[derive(Default)]
struct Client {
    config: Json,
    variables: Vec<Json>,
    /// The sources of a projected volume.
    files: Vec<Json>,
}

pub(super) fn of<'a>(
    context: &mut Context<'a>,
    chosen: &[Chosen<'a>],
    accounts: Option<&Accounts>,
) -> Option<Console> {
    let values =
        Some(context.values.get("console")).filter(|values| values.get("enabled").is_true())?;
    if let Some(why) = reason_to_omit(context, &values, chosen) {
        context.note(why);
        return None;
    }
    let (release, app) =
        (&context.merged.release.name, values.get("nameOverride").as_str().unwrap_or("console"));
    let usual =
        if app.contains(release.as_str()) { app.to_owned() } else { format!("{release}-{app}") };
    let name = values.get("fullnameOverride").as_str().map_or(usual, str::to_owned);
    let selector =
        Labels::from([(NAME_LABEL.into(), app.into()), (INSTANCE_LABEL.into(), release.clone())]);
    let mut labels = context.values.get("commonLabels").labels();
    labels.extend(values.get("commonLabels").labels().into_iter().chain(selector.clone()));

    let mut client = Client::of(context, chosen, accounts);
    if accounts.is_some() && values.at("config.authentication").is_empty() {
        context.note("whoever reaches Console is a superuser; console.config.authentication gives it a login");
    }
    refuse_credentials(context, &values.get("config"));
    merge(&mut client.config, context.json(&values.get("config")));
    let port =
        client.config["server"]["listenPort"].as_i64().or(values.at("service.targetPort").as_i64());
    client.config["server"]["listenPort"] = json!(port.unwrap_or(8080));
    portwarden_workload::drop_nulls(&mut client.config);

    let account = values.get("serviceAccount");
    let Account { name: account_name, is_ours } = Account::of(&account, &name);
    let spec = workload_spec(context, &values, &name, account_name, &client);
    let object = |api_version, kind, name: &str, annotations: &Value, mut object: Json| {
        merge(&mut object, context.object(api_version, kind, name));
        object["metadata"]["labels"] = json!(labels);
        object["metadata"]["annotations"] =
            json!(unless_empty(json!(annotations.get("annotations").labels())));
        portwarden_workload::drop_nulls(&mut object);
        object
    };
    let (service, ingress) = (values.get("service"), values.get("ingress"));
    let config = serde_saphyr::to_string(&client.config).unwrap_or_default();
    let mut objects = vec![
        object("v1", "ConfigMap", &name, &values, json!({"data": {"config.yaml": config}})),
        object(
            "v1",
            "Service",
            &name,
            &service,
            json!({"spec": service_spec(&service, &selector)}),
        ),
    ];
    if is_ours {
        objects.push(object("v1", "ServiceAccount", account_name, &account, json!({})));
    }
    let workload =
        object("portwarden.dev/v1alpha1", "Workload", &name, &values, json!({"spec": spec}));
    if ingress.get("enabled").is_true() {
        let mut own = object("networking.k8s.io/v1", "Ingress", &name, &ingress, json!({}));
        own["spec"] = ingress_spec(context, &ingress, &name);
        objects.push(own);
    }
    Some(Console { workload, selector, objects })
}

/// Why it is not made although the chart would make it, unless the values ask for it.
fn reason_to_omit<'a>(
    context: &mut Context<'a>,
    values: &Value,
    chosen: &[Chosen<'a>],
) -> Option<&'static str> {
    if context.options.is_import {
        return Some("left out: Console");
    } else if values.is_written() && !values.is_written_empty() {
        return None;
    } else if context.options.running.inherited.is_some() {
        return Some(
            "Console is left as upstream made it; set console.enabled to true to have it run here",
        );
    }
    let kafka = internal(chosen, Api::Kafka)?.listener;
    let is_protected = accounts::method(context, kafka).is_some_and(|method| method != "none")
        || tls::serve(context, kafka).is_some_and(|served| served.requires_client_auth);
    is_protected.then_some(
        "Console is not made, as it would let anyone past the brokers' login; set console.enabled to decide",
    )
}

impl Client {
    fn of<'a>(
        context: &mut Context<'a>,
        chosen: &[Chosen<'a>],
        accounts: Option<&Accounts>,
    ) -> Self {
        let mut client = Self::default();
        let namespace = context.namespace();
        let domain = host::internal_domain(context, namespace);
        for (api, path) in [
            (Api::Kafka, "kafka"),
            (Api::Admin, "redpanda.adminApi"),
            (Api::SchemaRegistry, "schemaRegistry"),
        ] {
            let Some(listener) = internal(chosen, api).map(|own| own.listener) else { continue };
            let tls =
                tls::serve(context, listener).map(|served| client.trust(context, &served, api));
            let port = listener.port().map_or(0, |number| number.port.get());
            let scheme = match (api, &tls) {
                (Api::Kafka, _) => "",
                (_, Some(_)) => "https://",
                (_, None) => "http://",
            };
            let address = |ordinal| format!("{scheme}{}-{ordinal}.{domain}.:{port}", context.name);
            let addresses: Vec<_> = (0..context.replicas()).map(address).collect();
            let user = accounts.map(|accounts| &accounts.bootstrap);
            let (section, password) = if api == Api::Kafka {
                let sasl = user.map(|user| json!({"enabled": true, "username": user.name, "mechanism": user.mechanism}));
                (json!({"brokers": addresses, "tls": tls, "sasl": sasl}), "sasl.password")
            } else {
                let login = user.map(|user| json!({"basic": {"username": user.name}}));
                (
                    json!({"enabled": true, "urls": addresses, "tls": tls, "authentication": login}),
                    "authentication.basic.password",
                )
            };
            *path.split('.').fold(&mut client.config, |parent, key| &mut parent[key]) = section;
            client
                .variables
                .extend(user.map(|user| variable(&format!("{path}.{password}"), &user.password)));
        }
        client
    }

    /// Mounts no key of the brokers'.
    fn trust(&mut self, context: &mut Context, served: &tls::Served, api: Api) -> Json {
        let own = || Key::secret(&served.secret, "tls.crt");
        let mut files = vec![(
            "caFilepath",
            served.authority.as_ref().map_or_else(own, |(key, _)| key.clone()),
        )];
        if let Some((secret, _)) = served.client(context) {
            files.extend(
                [("certFilepath", "tls.crt"), ("keyFilepath", "tls.key")]
                    .map(|(setting, key)| (setting, Key::secret(&secret, key))),
            );
        }
        let mut tls = json!({"enabled": true});
        for (setting, key) in files {
            let path = format!("{}/{setting}", api.key());
            tls[setting] = json!(format!("{CERTIFICATE_DIRECTORY}/{path}"));
            self.files.push(key.projected(&path, false));
        }
        tls
    }
}

/// The variable that gives a setting its value.
fn variable(setting: &str, key: &Key) -> Json {
    key.variable(&setting.replace('.', "_").to_uppercase())
}

fn refuse_credentials(context: &mut Context, value: &Value) {
    for (key, inner) in value.entries() {
        let is_credential = CREDENTIALS.iter().any(|end| key.to_lowercase().ends_with(end));
        if is_credential && inner.as_str().is_some_and(|text| !text.is_empty()) {
            let help = "give it as a variable from a Secret, in console.extraEnv";
            context.refuse(&inner, "it would put a credential into a ConfigMap", help);
        }
        refuse_credentials(context, &inner);
    }
    for item in value.items() {
        refuse_credentials(context, &item);
    }
}

fn image(context: &mut Context, image: &Value) -> String {
    let [registry, repository, tag] =
        ["registry", "repository", "tag"].map(|key| image.get(key).as_text().unwrap_or_default());
    if tag.starts_with("v2.") {
        context.refuse(
            &image.get("tag"),
            "that version reads another form of config",
            "use version 3",
        );
    }
    let tag = if tag.is_empty() { "v3.9.0" } else { &tag };
    format!("{registry}/{repository}:{tag}").trim_start_matches('/').to_owned()
}

fn workload_spec(
    context: &mut Context,
    values: &Value,
    name: &str,
    account: &str,
    client: &Client,
) -> Json {
    let mut volumes = vec![json!({"name": "configs", "configMap": {"name": name}})];
    let mut mounts =
        vec![json!({"name": "configs", "mountPath": CONFIG_DIRECTORY, "readOnly": true})];
    let live = Some([CERTIFICATES]).filter(|_| !client.files.is_empty());
    if live.is_some() {
        volumes.push(json!({"name": CERTIFICATES, "projected": {"sources": client.files}}));
        mounts.push(
            json!({"name": CERTIFICATES, "mountPath": CERTIFICATE_DIRECTORY, "readOnly": true}),
        );
    }
    let mut written = |path: &str| context.json(&values.at(path));
    let mut args = vec![json!(format!("--config.filepath={CONFIG_DIRECTORY}/config.yaml"))];
    args.extend(values.at("deployment.extraArgs").items().iter().map(|arg| json!(arg.as_text())));
    let probe = json!({"httpGet": {"path": "/admin/health", "port": PORT}});
    let mut container = json!({
        "name": "console", "args": args, "env": unless_empty(json!(client.variables)), "volumeMounts": mounts,
        "livenessProbe": probe, "readinessProbe": probe,
    });
    let settings = json!({
        "imagePullPolicy": written("image.pullPolicy"), "command": written("deployment.command"),
        "env": written("extraEnv"), "envFrom": written("extraEnvFrom"), "volumeMounts": written("extraVolumeMounts"),
    });
    merge(&mut container, settings);
    for key in ["resources", "securityContext", "livenessProbe", "readinessProbe"] {
        merge(&mut container[key], written(key));
    }
    let mut pod =
        json!({"serviceAccountName": account, "containers": [container], "volumes": volumes});
    let settings = json!({
        "securityContext": written("podSecurityContext"), "volumes": written("extraVolumes"), "containers": written("extraContainers"),
    });
    merge(&mut pod, settings);
    for key in [
        "affinity",
        "automountServiceAccountToken",
        "imagePullSecrets",
        "nodeSelector",
        "priorityClassName",
        "tolerations",
        "topologySpreadConstraints",
    ] {
        merge(&mut pod[key], written(key));
    }
    pod["containers"][0]["image"] = json!(image(context, &values.get("image")));
    let [labels, annotations] =
        ["podLabels", "podAnnotations"].map(|key| unless_empty(json!(values.get(key).labels())));
    json!({
        "replicas": values.get("replicaCount").as_i64(),
        "listeners": [{"name": PORT, "address": format!(":{}", client.config["server"]["listenPort"])}],
        "liveVolumes": live,
        "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": pod},
    })
}

fn service_spec(service: &Value, selector: &Labels) -> Json {
    let kind = service.get("type").as_str();
    let node_port = service.get("nodePort").as_i64().filter(|_| kind == Some("NodePort"));
    let port = json!({"name": PORT, "port": service.get("port").as_i64(), "targetPort": PORT, "nodePort": node_port});
    json!({"type": kind, "selector": selector, "ports": [port]})
}

fn ingress_spec(context: &mut Context, ingress: &Value, service: &str) -> Json {
    let backend = json!({"service": {"name": service, "port": {"name": PORT}}});
    let route = |path: &Value| {
        let kind = path.get("pathType").as_str().unwrap_or("ImplementationSpecific");
        json!({"path": path.get("path").as_str(), "pathType": kind, "backend": backend})
    };
    let rule = |host: &Value| {
        let paths: Vec<_> = host.get("paths").items().iter().map(route).collect();
        json!({"host": context.text(&host.get("host")), "http": {"paths": paths}})
    };
    let rules: Vec<_> = ingress.get("hosts").items().iter().map(rule).collect();
    if rules.is_empty() {
        context.refuse(ingress, "it names no host", "set its hosts");
    }
    let tls = unless_empty(context.json(&ingress.get("tls")));
    let mut spec =
        json!({"ingressClassName": ingress.get("className").as_str(), "tls": tls, "rules": rules});
    portwarden_workload::drop_nulls(&mut spec);
    spec
}
