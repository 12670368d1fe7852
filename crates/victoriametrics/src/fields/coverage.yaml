# The specs on which each field is tried, until it changes one.
bases:
  VMAgent:
  - remoteWrite: &remotes [{url: "http://a", streamAggrConfig: &rules {rules: [{interval: 1m, outputs: [total]}]}}]
    selectAllByDefault: true
    streamAggrConfig: *rules
  - remoteWrite: *remotes
    statefulMode: true
    claimTemplates: &claims [{metadata: {name: extra}}]
    statefulStorage: &storage {volumeClaimTemplate: {}}
  - {remoteWrite: *remotes, daemonSetMode: true}
  VMSingle:
  - {ingestOnlyMode: false, selectAllByDefault: true, streamAggrConfig: *rules, storage: {resources: {requests: {storage: 1Gi}}}}
  VMCluster:
  - vmstorage: {claimTemplates: *claims, storage: *storage, replicaCount: 5}
    vmselect: {claimTemplates: *claims, storage: *storage}
    vminsert: {}
  VMAlert:
  - datasource: &server {url: "http://a"}
    remoteWrite: *server
    remoteRead: *server
    notifier: *server
    notifiers: [*server]
    selectAllByDefault: true
  - {datasource: *server, notifier: &selecting {selector: {}}, notifiers: [*selecting]}
  - {datasource: *server, notifier: &narrow {selector: {namespaceSelector: {matchNames: [ns]}}}, notifiers: [*narrow]}
  - {datasource: *server}
  VMAlertmanager:
  - replicaCount: 2
    claimTemplates: *claims
    storage: *storage
    selectAllByDefault: true
    webConfig: {tls_server_config: {cert_file: a, key_file: a}}
  VMAuth:
  - selectAllByDefault: true
    ingress: {}
    unauthorizedUserAccessSpec: {url_prefix: "http://a", url_map: [{src_paths: [/a], url_prefix: "http://a"}]}
  - ingress: {tlsHosts: [a], tlsSecretName: a}
    unauthorizedUserAccessSpec: {targetRefs: [{static: *server}]}
  - unauthorizedUserAccessSpec: {targetRefs: [{crd: {kind: VMAlertmanager, name: b, namespace: other}}]}

# What the resources may select, or send to.
surroundings:
- {apiVersion: &vm operator.victoriametrics.com/v1beta1, kind: VMServiceScrape, metadata: &other {name: b, namespace: other},
   spec: {namespaceSelector: {any: true}, endpoints: [{port: a}]}}
- {apiVersion: *vm, kind: VMPodScrape, metadata: *other, spec: {podMetricsEndpoints: [{port: a}]}}
- {apiVersion: *vm, kind: VMNodeScrape, metadata: *other, spec: {bearerTokenFile: /token}}
- {apiVersion: *vm, kind: VMStaticScrape, metadata: *other, spec: {targetEndpoints: [{targets: ["a:1"]}]}}
- {apiVersion: *vm, kind: VMProbe, metadata: *other, spec: {vmProberSpec: {url: "a:1"}, targets: {staticConfig: {targets: [a]}}}}
- {apiVersion: *vm, kind: VMScrapeConfig, metadata: *other, spec: {}}
- {apiVersion: *vm, kind: VMRule, metadata: *other, spec: {groups: [{name: a, rules: [{alert: A, expr: up}]}]}}
- {apiVersion: *vm, kind: VMUser, metadata: *other, spec: {targetRefs: [{static: *server}]}}
- {apiVersion: *vm, kind: VMAlertmanager, metadata: *other, spec: {}}
- {apiVersion: *vm, kind: VMAlertmanagerConfig, metadata: *other, spec: {}}

# The keys of every ConfigMap and Secret.
keys:
  list: "- {job_name: a}\n"
  alertmanager.yaml: &routes "route: {receiver: a}"
  config.yaml: "users: []"

# Values by the name of a field or of its type.
samples:
  port: [9000]
  vmInsertPort: [9000]
  vmSelectPort: [9000]
  inlineScrapeConfig: ["- {job_name: a}"]
  configReloaderExtraArgs: [{http.listenAddr: ":9000"}]
  serviceScrapeSpec: [{jobLabel: a}]
  maxUnavailable: [2]
  clusterNativeListenPort: [9000]
  internalListenPort: [9000]
  configRawYaml: [*routes]
  url: &urls ["http://b"]
  url_prefix: *urls
  urls: [*urls]
  default_url: [*urls]
  headers: &headers [["A: b"]]
  response_headers: *headers
  src_headers: *headers
  src_query_args: [[a=b]]
  retry_status_codes: [[503]]
  load_balancing_policy: [first_available]
  kind: [VMAlertmanager]
  name: [b]
  namespace: [other]
  SecretKey: [{name: a, key: list}]
  RelabelConfig: [{targetLabel: a, replacement: b}]
  Affinity: [{nodeAffinity: {}}]
  AppArmorProfile: [{type: RuntimeDefault}]
  Capabilities: [{drop: [ALL]}]
  Container: [{name: a, image: a}]
  EmptyDirVolumeSource: [{medium: Memory}]
  EnvVar: [{name: A, value: a}]
  HostAlias: [{ip: 127.0.0.1}]
  IngressRule: [{host: a}]
  IngressTLS: [{secretName: a}]
  LabelSelector: [{matchLabels: {a: b}}]
  LocalObjectReference: [{name: a}]
  PersistentVolumeClaimSpec: [{storageClassName: a}]
  PodDNSConfig: [{searches: [a]}]
  PodReadinessGate: [{conditionType: a}]
  Probe: [{periodSeconds: 7}]
  ResourceRequirements: [{limits: {cpu: "7"}}]
  SELinuxOptions: [{level: a}]
  SeccompProfile: [{type: RuntimeDefault}]
  ServiceSpec: [{type: NodePort}]
  Sysctl: [{name: a, value: a}]
  Toleration: [{operator: Exists}]
  TopologySpreadConstraint: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
  Volume: [{name: a, emptyDir: {}}]
  VolumeMount: [{name: a, mountPath: /a}]
  WindowsSecurityContextOptions: [{runAsUserName: a}]
