//! The programs that the kinds run, with upstream's defaults.

/// What is fixed about a program.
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
const NATIVE: Dialect = Dialect {
    dashes: "-",
    port_name: "http",
    listen_flag: "httpListenAddr",
    prefix_flag: "http.pathPrefix",
    health_path: "/health",
    image_variables: ["IMAGE", "VERSION"],
    own_version: None,
};

pub static VMAGENT: Program = Program {
    app: "vmagent",
    container: "vmagent",
    dialect: &NATIVE,
    repository: "victoriametrics/vmagent",
    variables: "VM_VMAGENTDEFAULT_",
    version_suffix: "",
    port: 8429,
    liveness: true,
    behind_service: true,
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
    behind_service: false,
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
        own_version: Some("v0.31.0"),
    },
    repository: "prom/alertmanager",
    variables: "VM_VMALERTMANAGER_",
    version_suffix: "",
    port: 9093,
    liveness: true,
    behind_service: true,
    requests: ["30m", "56Mi"],
    limits: ["100m", "256Mi"],
    // It answers a reload only once it has accepted the config.
    reload_metric: None,
};
