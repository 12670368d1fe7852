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

# The keys of every ConfigMap and Secret.
keys:
  list: "- {job_name: a}\n"
  config.yaml: "users: []"

# Values by the name of a field or of its type.
samples:
  port: [9000]
  vmInsertPort: [9000]
  vmSelectPort: [9000]
  configReloaderExtraArgs: [{http.listenAddr: ":9000"}]
  serviceScrapeSpec: [{jobLabel: a}]
  maxUnavailable: [2]
  clusterNativeListenPort: [9000]
  internalListenPort: [9000]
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
