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
  - {remoteWrite: *remotes, hpa: &hpa {maxReplicas: 9}, license: &licensed {key: a}}
  VMSingle:
  - {ingestOnlyMode: false, selectAllByDefault: true, streamAggrConfig: *rules, storage: &claim {resources: {requests: {storage: 1Gi}}}}
  - {license: *licensed, vmBackup: &backup {destination: "s3://a"}}
  - {downsampling: &thinning {rules: [{periods: [{offset: 1d, interval: 1m}]}]}}
  VMCluster:
  - {vmstorage: {}, downsampling: *thinning}
  - vmstorage: &nodes {claimTemplates: *claims, storage: *storage, replicaCount: 5}
    vmselect: {claimTemplates: *claims, storage: *storage}
    vminsert: {}
    requestsLoadBalancer: &balancer {enabled: true}
  - vmstorage: {vmBackup: *backup}
    vmselect: &scaled {hpa: *hpa}
    vminsert: *scaled
    requestsLoadBalancer: &scaled-balancer {enabled: true, spec: {hpa: *hpa, license: *licensed}}
    license: *licensed
    discovery: &discovery {enabled: true}
  - {vmstorage: {}, vmselect: {discovery: *discovery}, vminsert: {discovery: *discovery}}
  VMAlert:
  - {datasource: {url: "http://a"}, hpa: *hpa}
  VMAuth:
  - {hpa: *hpa}
  VLAgent:
  - remoteWrite: &stores [{url: "http://a"}]
    claimTemplates: *claims
    storage: *storage
    syslogSpec: &syslog {tcpListeners: [{listenPort: 514, tlsConfig: {}}], udpListeners: [{listenPort: 514}]}
  - {remoteWrite: *stores, k8sCollector: {enabled: true}, license: *licensed}
  VLSingle:
  - {storage: *claim, syslogSpec: *syslog}
  - {license: *licensed}
  VLCluster:
  - {vlstorage: *nodes, vlselect: {}, vlinsert: {syslogSpec: *syslog}, requestsLoadBalancer: *balancer}
  - {vlselect: *scaled, vlinsert: *scaled, requestsLoadBalancer: *scaled-balancer, license: *licensed}
  VTSingle:
  - {storage: *claim}
  VTCluster:
  - {storage: *nodes, select: {}, insert: {}, requestsLoadBalancer: *balancer}
  - {select: *scaled, insert: *scaled, requestsLoadBalancer: *scaled-balancer}

# The keys of every ConfigMap and Secret.
keys:
  list: "- {job_name: a}\n"
  config.yaml: "users: []"

# Values by the name of a field or of its type.
samples:
  port: [9000]
  listenPort: &number [9000]
  graphitePort: *number
  influxPort: *number
  openTSDBPort: *number
  openTSDBHTTPPort: *number
  outputs: [[min]]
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
  EnvFromSource: [{prefix: a}]
  StatefulSetPersistentVolumeClaimRetentionPolicy: [{whenDeleted: Delete}]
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
