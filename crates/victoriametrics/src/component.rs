//! One program of a resource: the parts that all programs share.
//!
//! A kind picks a [`Program`], makes a [`Component`] of it, and adds its own flags, ports, volumes and files.
//! [`Component::lower`] then gives the `Workload`s and the objects around them.

mod auth;
mod backup;
mod client;
mod credentials;
mod expansion;
mod files;
mod flags;
mod generate;
mod image;
mod license;
mod listeners;
mod masking;
mod merge;
mod pod;
mod policies;
mod port;
mod rbac;
mod reload;
mod scrape;
mod security;
mod service;
mod settings;
mod stopping;
mod upstream;
mod volumes;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::EnvVar};
use portwarden_model::names::CREDENTIALS_ANNOTATION;
use portwarden_workload::{Contents, Mode, Rollout, Strategy};
use serde_json::{Value, json};

pub use self::{
    backup::Backup,
    client::{Client, LogClient},
    files::{Files, config_secret_name},
    flags::{Flags, Row, if_true},
    port::Port,
    service::Exposure,
    workload::Lowered,
};
use crate::{
    context::Context,
    program::{Family, Program},
    spec::{
        Base, Common, DeploymentStrategy, HorizontalScaling, Labels, License, Mapping, Reloader,
        RollingUpdate, StatefulStrategy, Updates,
    },
};

/// A program as one resource configures it.
pub struct Component {
    pub program: &'static Program,
    /// `APP-NAME`, the name of nearly all its objects.
    pub name: String,
    /// Where its spec is in the resource, as a JSON pointer.
    pub field: String,
    pub common: Common,
    pub reloader: Reloader,
    pub mode: Mode,
    pub rollout: Rollout,
    /// Splits it into this many `Workload`s. [`SHARD`] in a flag stands for the number of each.
    pub shards: Option<i32>,
    pub flags: Flags,
    pub env: Vec<EnvVar>,
    /// The first is the main HTTP port.
    pub ports: Vec<Port>,
    /// The index of the port that probes, reloads and scrapes dial.
    pub admin_port: usize,
    /// Whether HTTP is served over TLS, and whether callers must show a certificate.
    pub tls: Tls,
    /// Its config, which brings a reloader.
    pub files: Option<Files>,
    /// Whether its Service lists pods that are not Ready, as peers must find each other.
    pub has_peers: bool,
    pub exposure: Exposure,
    pub autoscaler: Option<HorizontalScaling>,
    pub license: License,
    /// Whether it needs root to read the node's files.
    pub needs_root: bool,
    /// Whether it calls the API server.
    needs_token: bool,
    /// The generated containers beside the program, and those that run before it.
    sidecars: Vec<Value>,
    preparers: Vec<Value>,
    /// A sidecar whose tag the spec does not give, and the field of its `image`.
    unpinned_sidecar: Option<(&'static Program, String)>,
    /// Fields of its controller's spec that a `Workload` does not have. A null removes one.
    pub controller_fields: Mapping,
    /// A second number under which the Service offers the main port.
    pub alias: Option<u16>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    claims: Vec<Value>,
    /// The projections of the volume that holds single keys of Secrets and ConfigMaps, by path.
    keys: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tls {
    Off,
    On,
    Mutual,
}

/// Upstream's placeholder for a shard's number.
pub const SHARD: &str = "%SHARD_NUM%";

impl Component {
    /// A Deployment of `program`, whose spec is at `field`.
    pub fn new(context: &Context, program: &'static Program, field: &str, common: Common) -> Self {
        let mut component = Self {
            program,
            name: context.object_name(program.app),
            field: field.to_owned(),
            flags: Flags::new(&common.extra_args),
            common,
            reloader: Reloader::default(),
            mode: Mode::Deployment,
            rollout: Rollout::default(),
            shards: None,
            env: Vec::new(),
            ports: Vec::new(),
            admin_port: 0,
            tls: Tls::Off,
            files: None,
            has_peers: false,
            exposure: Exposure::ByMode,
            autoscaler: None,
            license: context.resource.license.clone(),
            needs_root: false,
            needs_token: false,
            sidecars: Vec::new(),
            preparers: Vec::new(),
            unpinned_sidecar: None,
            controller_fields: Mapping::new(),
            alias: None,
            volumes: Vec::new(),
            mounts: Vec::new(),
            claims: Vec::new(),
            keys: BTreeMap::new(),
        };
        component.listen_on_main_port(context);
        if component.is_native() {
            component.add_native_flags();
        }
        component
    }

    /// Like [`Self::new`], for a resource that runs only this program.
    pub fn of_resource(context: &mut Context, program: &'static Program, base: Base) -> Self {
        context.resource = base.resource;
        Self { reloader: base.reloader, ..Self::new(context, program, "/spec", base.common) }
    }

    fn listen_on_main_port(&mut self, context: &Context) {
        let dialect = self.program.dialect;
        let default = self
            .operator_default(context, "PORT")
            .map_or_else(|| self.program.port.to_string(), str::to_owned);
        let written = self.common.port.0.clone();
        let proxy_protocol = self.flags.is_on("httpListenAddr.useProxyProtocol");
        let port =
            self.listen(dialect.port_name, dialect.listen_flag, ("port", &written), &default);
        (port.service_name, port.proxy_protocol) = ("http".to_owned(), proxy_protocol);
    }

    fn add_native_flags(&mut self) {
        self.flags.set("loggerLevel", &self.common.log_level);
        self.flags.set("loggerFormat", &self.common.log_format);
        let Common { extra_envs, extra_envs_from, .. } = &self.common;
        self.flags.switch("envflag.enable", !extra_envs.is_empty() || !extra_envs_from.is_empty());
        self.tls = match (self.flags.is_on("tls"), self.flags.is_on("mtls")) {
            (true, true) => Tls::Mutual,
            (true, false) => Tls::On,
            (false, _) => Tls::Off,
        };
    }

    /// Makes it a StatefulSet.
    pub fn roll_as_stateful_set(&mut self, strategy: StatefulStrategy) {
        self.mode = Mode::StatefulSet;
        self.rollout.strategy = Some(match strategy {
            StatefulStrategy::OnDelete => Strategy::Portwarden,
            StatefulStrategy::RollingUpdate => Strategy::RollingUpdate,
        });
    }

    pub fn roll_as_deployment(&mut self, updates: &Updates) {
        self.autoscaler.clone_from(&updates.hpa);
        self.limit_rolling_update(&updates.rolling_update);
        if updates.update_strategy == DeploymentStrategy::Recreate {
            self.rollout.strategy = Some(Strategy::Recreate);
        }
    }

    pub fn limit_rolling_update(&mut self, limits: &RollingUpdate) {
        self.rollout.max_unavailable.clone_from(&limits.max_unavailable);
        self.rollout.max_surge.clone_from(&limits.max_surge);
    }

    fn is_native(&self) -> bool {
        self.program.dialect.family != Family::Alertmanager
    }

    /// The names of its controllers.
    pub fn names(&self) -> Vec<String> {
        match self.shards {
            Some(count) => (0..count).map(|shard| format!("{}-{shard}", self.name)).collect(),
            None => vec![self.name.clone()],
        }
    }

    /// One of its controllers, as it runs now.
    fn running<'a>(&self, context: &Context<'a>) -> Option<&'a Value> {
        self.names().iter().find_map(|name| context.running(self.mode, name))
    }

    pub fn replicas(&self) -> i32 {
        self.common.replica_count.unwrap_or(1)
    }

    /// Upstream's selector, which running pods and their claims already have.
    pub fn selector(&self, context: &Context) -> Labels {
        context.selector(self.program.app)
    }

    /// Adds `json` for the sake of `field`, with this component's name unless it has one, and with its labels.
    pub fn add(&self, context: &mut Context, json: Value, field: &str) {
        let mut object = json!({"metadata": {"name": self.name, "labels": self.selector(context)}});
        merge::merge(&mut object, json);
        context.objects.push((object, field.to_owned()));
    }

    pub fn add_secret(
        &self,
        context: &mut Context,
        name: String,
        data: BTreeMap<String, Vec<u8>>,
        holds_credentials: bool,
    ) {
        let encoded: BTreeMap<_, _> =
            data.iter().map(|(key, value)| (key, ByteString(value.clone()))).collect();
        let annotations = holds_credentials.then(|| json!({CREDENTIALS_ANNOTATION: "true"}));
        let metadata = json!({"name": name, "annotations": annotations});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encoded});
        self.add(context, secret, &self.field);
        context.generated.insert(name, Contents { uid: None, data });
    }

    /// The DNS name of one of a StatefulSet's pods, spelled as upstream does: vminsert spreads series by its hash.
    pub fn pod_host(&self, context: &Context, ordinal: i32) -> String {
        format!("{}-{ordinal}.{}", self.name, self.service_host(context))
    }

    /// The DNS name of the Service that selects its pods.
    pub fn service_host(&self, context: &Context) -> String {
        let domain = context.cluster_domain.as_ref().map(|domain| format!(".svc.{domain}"));
        format!("{}.{}{}", self.own_service(), context.namespace, domain.unwrap_or_default())
    }

    /// The URL of its HTTP port at `host`, without a slash at the end.
    pub fn url(&self, host: &str, port: u16) -> String {
        format!("{}://{host}:{port}{}", self.scheme(), self.path(""))
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls == Tls::Off { "http" } else { "https" }
    }

    /// `path` under the program's prefix.
    pub fn path(&self, path: &str) -> String {
        let prefix = self.flags.get(self.program.dialect.prefix_flag);
        match prefix.unwrap_or_default().trim_matches('/') {
            "" => path.to_owned(),
            prefix => format!("/{prefix}{path}"),
        }
    }

    fn on_host_network(&self) -> bool {
        self.common.pod.host_network == Some(true)
    }
}
