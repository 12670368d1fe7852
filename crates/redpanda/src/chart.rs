//! What the chart brings itself.

use std::{str::FromStr, sync::LazyLock};

use serde_json::{Value, json};

/// The two behaviours of the chart that are modelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// Up to 5.7, as 5.7.37 behaves.
    V5_7,
    /// Any later one, as 26.2 behaves.
    #[default]
    Newest,
}

impl FromStr for Version {
    type Err = String;

    /// Of a version, or of the highest that a range such as `5.7.x` or `>=5.7.0 <5.8.0` allows.
    fn from_str(text: &str) -> Result<Self, String> {
        let is_operator = |c: char| "<>=~^v ".contains(c);
        let bound = text.rfind('<').and_then(|at| text.get(at..)).unwrap_or(text).trim();
        let numbers = bound.trim_start_matches(is_operator).split(['.', '-', '+', ' ', ',']);
        let numbers: Vec<u32> = numbers.map_while(|number| number.parse().ok()).collect();
        let part = |index: usize, absent| numbers.get(index).copied().unwrap_or(absent);
        let is_old = match bound.chars().next() {
            Some('*' | '>') => false,
            _ if numbers.is_empty() => {
                return Err(format!("{text:?} is no version, such as 5.7.37"));
            }
            Some('<') if !bound.starts_with("<=") => {
                (part(0, 0), part(1, 0), part(2, 0)) <= (5, 8, 0)
            }
            Some('^') => part(0, 0) < 5,
            _ => (part(0, 0), part(1, u32::MAX)) <= (5, 7),
        };
        Ok(if is_old { Self::V5_7 } else { Self::Newest })
    }
}

/// A key of `listeners`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum Api {
    Admin,
    Kafka,
    Http,
    SchemaRegistry,
    Rpc,
}

impl Api {
    /// In the order of the Service's ports.
    pub const ALL: [Self; 5] =
        [Self::Admin, Self::Kafka, Self::Http, Self::SchemaRegistry, Self::Rpc];

    pub fn key(self) -> &'static str {
        self.into()
    }

    /// What the names of its external ports begin with.
    pub fn prefix(self) -> &'static str {
        if self == Self::SchemaRegistry { "schema" } else { self.key() }
    }

    pub fn is_optional(self) -> bool {
        matches!(self, Self::Http | Self::SchemaRegistry)
    }

    /// Whether brokers tell its clients where to connect.
    pub fn advertises(self) -> bool {
        matches!(self, Self::Kafka | Self::Http)
    }

    /// Its section in `redpanda.yaml`, and the keys of its listeners and of their TLS settings.
    pub fn config_keys(self) -> [&'static str; 3] {
        match self {
            Self::Admin => ["redpanda", "admin", "admin_api_tls"],
            Self::Kafka => ["redpanda", "kafka_api", "kafka_api_tls"],
            Self::Http => ["pandaproxy", "pandaproxy_api", "pandaproxy_api_tls"],
            Self::SchemaRegistry => {
                ["schema_registry", "schema_registry_api", "schema_registry_api_tls"]
            }
            Self::Rpc => ["redpanda", "rpc_server", "rpc_server_tls"],
        }
    }

    /// Of a listener that names none while SASL is on.
    pub fn sasl_method(self) -> Option<&'static str> {
        match self {
            Self::Kafka => Some("sasl"),
            Self::Http | Self::SchemaRegistry => Some("http_basic"),
            Self::Admin | Self::Rpc => None,
        }
    }
}

/// The name of the external listener that the chart gives each API.
pub(crate) const DEFAULT_LISTENER: &str = "default";
/// The name of an API's own listener in `redpanda.yaml`.
pub(crate) const INTERNAL_LISTENER: &str = "internal";
/// Bound in the pod by the newest chart's sidecar.
pub(crate) const SIDECAR_PORT: u16 = 8093;

/// The chart's values, as far as they matter here. Those of the listeners are the same in both versions.
pub(crate) static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let tls = |cert| json!({"cert": cert, "requireClientAuth": false});
    let api = |internal: u16, external: u16, advertised: u16| {
        let default =
            json!({"port": external, "advertisedPorts": [advertised], "tls": tls("external")});
        json!({"port": internal, "tls": tls("default"), "external": {DEFAULT_LISTENER: default}})
    };
    // The lowering adds the selectors.
    let pod = json!({
        "terminationGracePeriodSeconds": 90,
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "kubernetes.io/hostname"}]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "ScheduleAnyway"}],
    });
    let tiered = json!({
        "cloud_storage_enable_remote_read": true,
        "cloud_storage_enable_remote_write": true,
        "cloud_storage_cache_size": 5_u64 << 30,
    });
    let console = json!({
        "enabled": true,
        "replicaCount": 1,
        "image": {"registry": "docker.redpanda.com", "repository": "redpandadata/console"},
        "automountServiceAccountToken": false,
        "serviceAccount": {"create": true},
        "podSecurityContext": {"runAsUser": 99, "fsGroup": 99},
        "securityContext": {"runAsNonRoot": true},
        "service": {"type": "ClusterIP", "port": 8080},
    });
    json!({
        "listeners": {
            "admin": api(9644, 9645, 31644),
            "kafka": api(9093, 9094, 31092),
            "http": api(8082, 8083, 30082),
            "schemaRegistry": api(8081, 8084, 30081),
            "rpc": {"port": 33145, "tls": tls("default")},
        },
        "external": {"enabled": true, "type": "NodePort", "service": {"enabled": true}},
        "tls": {"enabled": true, "certs": {"default": {"caEnabled": true}, "external": {"caEnabled": true}}},
        "statefulset": {
            "replicas": 3,
            "podTemplate": {"spec": pod},
            "initContainerImage": {"repository": "busybox", "tag": "latest"},
        },
        "podTemplate": {"spec": {"securityContext": {"runAsUser": 101, "fsGroup": 101, "fsGroupChangePolicy": "OnRootMismatch"}}},
        "resources": {"cpu": {"cores": 1}, "memory": {"container": {"max": "2.5Gi"}}},
        "serviceAccount": {"create": true},
        "console": console,
        "rackAwareness": {"nodeAnnotation": "topology.kubernetes.io/zone"},
        "logging": {"logLevel": "info"},
        "monitoring": {"scrapeInterval": "30s"},
        "tuning": {"tune_aio_events": true},
        "config": {"node": {"crash_loop_limit": 5}},
        "clusterDomain": "cluster.local",
        "image": {"repository": "docker.redpanda.com/redpandadata/redpanda"},
        "storage": {"persistentVolume": {"enabled": true, "size": "20Gi"}, "tiered": {"config": tiered}},
    })
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_stands_for_its_highest_version() {
        for old in
            ["5.7.37", "v5.7", "5.7.x", "~5.7.1", "4.0.54", ">=5.7.0 <5.8.0", "<=5.7.41", "^4"]
        {
            assert_eq!(old.parse(), Ok(Version::V5_7), "{old}");
        }
        for new in ["5.8.0", "5.10.2", "26.2.2", "5.x", "^5.7.0", ">=5.7.0", "*", ">=5.7, <6"] {
            assert_eq!(new.parse(), Ok(Version::Newest), "{new}");
        }
        assert!("soon".parse::<Version>().is_err());
    }
}
