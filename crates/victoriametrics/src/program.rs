//! The programs that the kinds run, with upstream's defaults.

use crate::version::DEFAULT_TAG;

/// What is fixed about a program.
pub struct Program {
    /// The start of its objects' names, and its `app.kubernetes.io/name`.
    pub app: &'static str,
    pub container: &'static str,
    pub dialect: &'static Dialect,
    pub repository: &'static str,
    /// The start of the names of upstream's variables for its defaults, such as `VM_VMAGENTDEFAULT_`.
    pub variables: &'static str,
    /// What follows its family's version in its tag.
    pub version_suffix: &'static str,
    pub port: u16,
    /// Whether it gets a liveness probe. A store must not be killed while it recovers.
    pub liveness: bool,
    pub stopping: Stopping,
    /// The default CPU and memory.
    pub requests: [&'static str; 2],
    pub limits: [&'static str; 2],
    /// The metric that says whether it accepted a config.
    pub reload_metric: Option<&'static str>,
}

/// The seconds that a pod gets once it is deleted.
#[derive(Clone, Copy)]
pub struct Stopping {
    /// How long the program goes on serving, while Services, DNS and load balancers drop the pod.
    pub delay: u32,
    /// How long it then needs to exit. The delay is left out where it would cut this short.
    pub shutdown: u32,
    /// The grace period, if that of Kubernetes is too short.
    pub grace: Option<i64>,
}

/// How a family of programs spells what all of them have.
pub struct Dialect {
    pub dashes: &'static str,
    pub port_name: &'static str,
    pub listen_flag: &'static str,
    pub prefix_flag: &'static str,
    pub health_path: &'static str,
    /// The ends of the names of the variables for its repository and its version.
    pub image_variables: [&'static str; 2],
    /// The variable for the version of the whole family.
    pub version_variable: Option<&'static str>,
    pub default_version: &'static str,
    pub family: Family,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Metrics,
    Logs,
    Traces,
    Alertmanager,
}

const METRICS: Dialect = Dialect {
    dashes: "-",
    port_name: "http",
    listen_flag: "httpListenAddr",
    prefix_flag: "http.pathPrefix",
    health_path: "/health",
    image_variables: ["IMAGE", "VERSION"],
    version_variable: Some("VM_METRICS_VERSION"),
    default_version: DEFAULT_TAG,
    family: Family::Metrics,
};

const LOGS: Dialect = Dialect {
    version_variable: Some("VM_LOGS_VERSION"),
    default_version: "v1.52.0",
    family: Family::Logs,
    ..METRICS
};

const TRACES: Dialect = Dialect {
    version_variable: Some("VM_TRACES_VERSION"),
    default_version: "v0.10.0",
    family: Family::Traces,
    ..METRICS
};

const SERVER: Stopping = Stopping { delay: 15, shutdown: 1, grace: None };
/// vmstorage takes 25 s to let go of its writers, and only then saves what it has in memory.
const STORAGE_NODE: Stopping = Stopping { delay: 5, shutdown: 55, grace: Some(120) };

pub static VMAGENT: Program = Program {
    app: "vmagent",
    container: "vmagent",
    dialect: &METRICS,
    repository: "victoriametrics/vmagent",
    variables: "VM_VMAGENTDEFAULT_",
    version_suffix: "",
    port: 8429,
    liveness: true,
    stopping: SERVER,
    requests: ["50m", "200Mi"],
    limits: ["200m", "500Mi"],
    reload_metric: Some("vm_promscrape_config_last_reload_successful"),
};

pub static VMALERT: Program = Program {
    app: "vmalert",
    container: "vmalert",
    repository: "victoriametrics/vmalert",
    variables: "VM_VMALERTDEFAULT_",
    port: 8080,
    reload_metric: Some("vmalert_config_last_reload_successful"),
    ..VMAGENT
};

pub static VMAUTH: Program = Program {
    app: "vmauth",
    container: "vmauth",
    repository: "victoriametrics/vmauth",
    variables: "VM_VMAUTHDEFAULT_",
    port: 8427,
    requests: ["50m", "100Mi"],
    limits: ["200m", "300Mi"],
    reload_metric: Some("vmauth_config_last_reload_successful"),
    ..VMAGENT
};

pub static VMSINGLE: Program = Program {
    app: "vmsingle",
    container: "vmsingle",
    repository: "victoriametrics/victoria-metrics",
    variables: "VM_VMSINGLEDEFAULT_",
    liveness: false,
    requests: ["150m", "500Mi"],
    limits: ["1200m", "1500Mi"],
    ..VMAGENT
};

pub static VMSTORAGE: Program = Program {
    app: "vmstorage",
    container: "vmstorage",
    repository: "victoriametrics/vmstorage",
    variables: "VM_VMCLUSTERDEFAULT_VMSTORAGEDEFAULT_",
    port: 8482,
    liveness: false,
    stopping: STORAGE_NODE,
    requests: ["250m", "500Mi"],
    limits: ["1000m", "1500Mi"],
    ..VMSELECT
};

pub static VMSELECT: Program = Program {
    app: "vmselect",
    container: "vmselect",
    repository: "victoriametrics/vmselect",
    variables: "VM_VMCLUSTERDEFAULT_VMSELECTDEFAULT_",
    port: 8481,
    requests: ["100m", "500Mi"],
    limits: ["500m", "1000Mi"],
    version_suffix: "-cluster",
    reload_metric: None,
    ..VMAGENT
};

pub static VMINSERT: Program = Program {
    app: "vminsert",
    container: "vminsert",
    repository: "victoriametrics/vminsert",
    variables: "VM_VMCLUSTERDEFAULT_VMINSERTDEFAULT_",
    port: 8480,
    requests: ["150m", "200Mi"],
    limits: ["500m", "500Mi"],
    ..VMSELECT
};

pub static VMBACKUP: Program = Program {
    app: "vmbackupmanager",
    container: "vmbackuper",
    repository: "victoriametrics/vmbackupmanager",
    variables: "VM_VMBACKUP_",
    version_suffix: "-enterprise",
    port: 8300,
    requests: ["150m", "200Mi"],
    limits: ["500m", "500Mi"],
    ..VMSINGLE
};

pub static VMBALANCER: Program = Program { app: "vmclusterlb-vmauth-balancer", ..VMAUTH };

pub static VLBALANCER: Program = Program { app: "vlclusterlb-vmauth-balancer", ..VMAUTH };

pub static VTBALANCER: Program = Program { app: "vtclusterlb-vmauth-balancer", ..VMAUTH };

pub static VLAGENT: Program = Program {
    app: "vlagent",
    container: "vlagent",
    dialect: &LOGS,
    repository: "victoriametrics/vlagent",
    variables: "VM_VLAGENTDEFAULT_",
    port: 9429,
    reload_metric: None,
    ..VMAGENT
};

pub static VLSINGLE: Program = Program {
    app: "vlsingle",
    container: "vlsingle",
    dialect: &LOGS,
    repository: "victoriametrics/victoria-logs",
    variables: "VM_VLSINGLEDEFAULT_",
    port: 9428,
    reload_metric: None,
    ..VMSINGLE
};

pub static VLSTORAGE: Program = Program {
    app: "vlstorage",
    container: "vlstorage",
    variables: "VM_VLCLUSTERDEFAULT_VLSTORAGEDEFAULT_",
    port: 9491,
    stopping: STORAGE_NODE,
    requests: ["200m", "512Mi"],
    limits: ["1000m", "2048Mi"],
    ..VLSINGLE
};

pub static VLSELECT: Program = Program {
    app: "vlselect",
    container: "vlselect",
    variables: "VM_VLCLUSTERDEFAULT_VLSELECTDEFAULT_",
    port: 9471,
    liveness: true,
    requests: ["100m", "256Mi"],
    limits: ["1000m", "1024Mi"],
    ..VLSINGLE
};

pub static VLINSERT: Program = Program {
    app: "vlinsert",
    container: "vlinsert",
    variables: "VM_VLCLUSTERDEFAULT_VLINSERTDEFAULT_",
    port: 9481,
    ..VLSELECT
};

pub static VTSINGLE: Program = Program {
    app: "vtsingle",
    container: "vtsingle",
    dialect: &TRACES,
    repository: "victoriametrics/victoria-traces",
    variables: "VM_VTSINGLEDEFAULT_",
    port: 10428,
    ..VLSINGLE
};

pub static VTSTORAGE: Program = Program {
    app: "vtstorage",
    container: "vtstorage",
    dialect: &TRACES,
    repository: "victoriametrics/victoria-traces",
    variables: "VM_VTCLUSTERDEFAULT_STORAGE_",
    port: 10491,
    ..VLSTORAGE
};

pub static VTSELECT: Program = Program {
    app: "vtselect",
    container: "vtselect",
    dialect: &TRACES,
    repository: "victoriametrics/victoria-traces",
    variables: "VM_VTCLUSTERDEFAULT_SELECT_",
    port: 10471,
    ..VLSELECT
};

pub static VTINSERT: Program = Program {
    app: "vtinsert",
    container: "vtinsert",
    dialect: &TRACES,
    repository: "victoriametrics/victoria-traces",
    variables: "VM_VTCLUSTERDEFAULT_INSERT_",
    port: 10481,
    ..VLINSERT
};

pub static ALERTMANAGER: Program = Program {
    app: "vmalertmanager",
    container: "alertmanager",
    dialect: &Dialect {
        dashes: "--",
        port_name: "web",
        listen_flag: "web.listen-address",
        prefix_flag: "web.route-prefix",
        health_path: "/-/healthy",
        image_variables: ["ALERTMANAGERDEFAULTBASEIMAGE", "ALERTMANAGERVERSION"],
        version_variable: None,
        default_version: "v0.31.0",
        family: Family::Alertmanager,
    },
    repository: "prom/alertmanager",
    variables: "VM_VMALERTMANAGER_",
    version_suffix: "",
    port: 9093,
    liveness: true,
    stopping: SERVER,
    requests: ["30m", "56Mi"],
    limits: ["100m", "256Mi"],
    // It answers a reload only once it has accepted the config.
    reload_metric: None,
};
