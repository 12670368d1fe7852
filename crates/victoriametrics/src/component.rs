//! One program of a resource: what all of them share is said here, once.
//!
//! A kind picks a [`Program`], makes a [`Component`] of it, and adds its own flags, ports, volumes and files.
//! [`Component::lower`] then gives the `Workload`s and the objects around them.

mod client;
mod credentials;
mod expansion;
mod exposure;
mod files;
mod flags;
mod generate;
mod guards;
mod image;
mod listeners;
mod merge;
mod pod;
mod reload;
mod scrape;
mod service;
mod settings;
mod upstream;
mod volumes;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::EnvVar};
use portwarden_model::names::CREDENTIALS_ANNOTATION;
use portwarden_workload::{Mode, Rollout, Strategy};
use serde_json::{Value, json};

pub use self::{
    client::Client,
    files::{Files, config_secret_name},
    flags::Flags,
    listeners::Port,
    workload::Stage,
};
use crate::{
    context::Context,
    spec::{
        Common, DeploymentStrategy, Labels, Reloader, RollingUpdate, StatefulBehavior,
        StatefulStrategy, Updates,
    },
};

/// What is fixed about a program.
#[derive(Debug)]
pub struct Program {
    /// The start of its objects' names, and its `app.kubernetes.io/name`.
    pub app: &'static str,
    pub container: &'static str,
    pub dialect: &'static Dialect,
    pub repository: &'static str,
    /// The start of the names of upstream's variables for its defaults, such as `VM_VMAGENTDEFAULT_`.
    pub variables: &'static str,
    /// What follows `VM_METRICS_VERSION` in its tag.
    pub version_suffix: &'static str,
    pub port: u16,
    /// Whether it gets a liveness probe. A store must not be killed while it recovers.
    pub liveness: bool,
    /// Whether clients reach it through a Service, which goes on sending requests for a moment after a pod is deleted.
    pub behind_service: bool,
    /// The default CPU and memory.
    pub requests: [&'static str; 2],
    pub limits: [&'static str; 2],
    /// The metric that says whether it accepted a config.
    pub reload_metric: Option<&'static str>,
}

/// How a family of programs spells what all of them have.
#[derive(Debug)]
pub struct Dialect {
    pub dashes: &'static str,
    pub port_name: &'static str,
    pub listen_flag: &'static str,
    pub prefix_flag: &'static str,
    pub health_path: &'static str,
    /// The ends of the names of the variables for its repository and its version.
    pub image_variables: [&'static str; 2],
    /// The default version, unless it follows `VM_METRICS_VERSION`.
    pub own_version: Option<&'static str>,
}

/// The programs of VictoriaMetrics itself.
pub const NATIVE: Dialect = Dialect {
    dashes: "-",
    port_name: "http",
    listen_flag: "httpListenAddr",
    prefix_flag: "http.pathPrefix",
    health_path: "/health",
    image_variables: ["IMAGE", "VERSION"],
    own_version: None,
};

/// A program as one resource wants it run.
pub struct Component {
    pub program: &'static Program,
    /// `APP-NAME`, the name of nearly all its objects.
    pub name: String,
    /// Where its spec stands in the resource, as a JSON pointer.
    pub field: String,
    pub common: Common,
    pub reloader: Reloader,
    pub mode: Mode,
    pub rollout: Rollout,
    /// Splits it into so many `Workload`s. [`SHARD`] in a flag stands for the number of each.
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
    /// Whether its Service is headless and lists pods that are not Ready, as peers must find each other.
    pub has_peers: bool,
    /// A second number under which the Service offers the main port.
    pub alias: Option<u16>,
    volumes: Vec<Value>,
    mounts: Vec<Value>,
    claims: Vec<Value>,
    /// The projections of the volume that holds single keys of Secrets and ConfigMaps, by path.
    keys: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tls {
    Off,
    On,
    Mutual,
}

/// Upstream's placeholder for a shard's number.
pub const SHARD: &str = "%SHARD_NUM%";

impl Component {
    /// A Deployment of `program`, whose spec stands at `field`.
    pub fn new(
        context: &mut Context,
        program: &'static Program,
        field: &str,
        common: Common,
    ) -> Self {
        let mut component = Self {
            program,
            name: format!("{}-{}", program.app, context.name),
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

    fn is_native(&self) -> bool {
        self.program.dialect.own_version.is_none()
    }

    fn add_native_flags(&mut self) {
        self.flags.set("loggerLevel", &self.common.log_level);
        self.flags.set("loggerFormat", &self.common.log_format);
        self.flags.switch("envflag.enable", !self.common.extra_envs.is_empty());
        self.tls = match (self.flags.is_on("tls"), self.flags.is_on("mtls")) {
            (true, true) => Tls::Mutual,
            (true, false) => Tls::On,
            (false, _) => Tls::Off,
        };
    }

    /// Makes it a StatefulSet.
    pub fn roll_as_stateful_set(&mut self, strategy: StatefulStrategy, behavior: StatefulBehavior) {
        self.mode = Mode::StatefulSet;
        self.rollout.max_unavailable = behavior.max_unavailable;
        self.rollout.strategy = Some(match strategy {
            StatefulStrategy::OnDelete => Strategy::Portwarden,
            StatefulStrategy::RollingUpdate => Strategy::RollingUpdate,
        });
    }

    pub fn roll_as_deployment(&mut self, updates: Updates) {
        self.limit_rolling_update(updates.rolling_update);
        if updates.update_strategy == DeploymentStrategy::Recreate {
            self.rollout.strategy = Some(Strategy::Recreate);
        }
    }

    pub fn limit_rolling_update(&mut self, limits: RollingUpdate) {
        self.rollout.max_unavailable = limits.max_unavailable;
        self.rollout.max_surge = limits.max_surge;
    }

    pub fn replicas(&self) -> i32 {
        self.common.replica_count.unwrap_or(1)
    }

    /// Upstream's selector, which running pods and their claims already have.
    pub fn selector(&self, context: &Context) -> Labels {
        context.selector(self.program.app)
    }

    /// `json`, with this component's name unless it has one, and with its labels.
    pub fn object(&self, context: &Context, json: Value) -> Value {
        let mut object = json!({"metadata": {"name": self.name, "labels": self.selector(context)}});
        merge::merge(&mut object, json);
        object
    }

    fn add_secret(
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
        context.add(self.object(context, secret), &self.field);
        context.generated.insert(name, data);
    }

    /// The DNS name of one of a StatefulSet's pods, spelled as upstream does: vminsert spreads series by its hash.
    pub fn pod_host(&self, context: &Context, ordinal: i32) -> String {
        let domain = context.cluster_domain.as_ref().map(|domain| format!(".svc.{domain}"));
        format!(
            "{0}-{ordinal}.{0}.{1}{2}",
            self.name,
            context.namespace,
            domain.unwrap_or_default()
        )
    }

    /// The URL of its HTTP port at `host`, without a slash at the end.
    pub fn url(&self, host: &str, port: u16) -> String {
        format!("{}://{host}:{port}{}", self.scheme(), self.path(""))
    }

    fn scheme(&self) -> &'static str {
        if self.tls == Tls::Off { "http" } else { "https" }
    }

    /// `path` under the program's prefix.
    fn path(&self, path: &str) -> String {
        match self.flags.get(self.program.dialect.prefix_flag).unwrap_or_default().trim_matches('/')
        {
            "" => path.to_owned(),
            prefix => format!("/{prefix}{path}"),
        }
    }

    fn on_host_network(&self) -> bool {
        self.common.pod.host_network == Some(true)
    }
}
