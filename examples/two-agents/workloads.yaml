# Two host-network scrapers that share the control-plane nodes. Everything listens on loopback.
# Both run and are Ready side by side, and both follow a change to their Secret.
apiVersion: v1
kind: Secret
metadata: {name: agent-node}
stringData:
  scrape.yaml: |
    global: {scrape_interval: 5s}
    scrape_configs:
    - {job_name: node-exporter, static_configs: [{targets: ["127.0.0.1:9100"]}]}
    - {job_name: self, static_configs: [{targets: ["$(LISTENER_HTTP_ADDRESS)", "$(LISTENER_RELOADER_HTTP_ADDRESS)"]}]}
---
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: agent-node}
spec:
  mode: DaemonSet
  listeners:
  - name: http
    container: vmagent
    address: 127.0.0.1:8429
    probes: {readiness: {path: /health}, liveness: {path: /health}}
  config:
    secret: agent-node
    mountPath: /etc/agent
    reload: {listener: http, path: /-/reload}
    reloaderAddress: 127.0.0.1:8435
  template:
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      tolerations: [{operator: Exists}]
      containers:
      - name: vmagent
        image: victoriametrics/vmagent:v1.112.0
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        args:
        - -httpListenAddr=$(LISTENER_HTTP_ADDRESS)
        - -remoteWrite.label=node=$(NODE)
        - -promscrape.config=/etc/agent/scrape.yaml
        - -remoteWrite.url=http://store.default.svc:8428/api/v1/write
        - -remoteWrite.tmpDataPath=/tmp/queue
---
apiVersion: v1
kind: Secret
metadata: {name: agent-control-plane}
stringData:
  scrape.yaml: |
    global: {scrape_interval: 5s}
    scrape_configs:
    - {job_name: etcd, static_configs: [{targets: ["127.0.0.1:2381"]}]}
---
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: agent-control-plane}
spec:
  mode: DaemonSet
  listeners:
  - name: http
    container: vmagent
    address: 127.0.0.1:8430
    probes: {readiness: {path: /health}, liveness: {path: /health}}
  config:
    secret: agent-control-plane
    mountPath: /etc/agent
    reload: {listener: http, path: /-/reload}
    reloaderAddress: 127.0.0.1:8436
  template:
    spec:
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
      - name: vmagent
        image: victoriametrics/vmagent:v1.112.0
        env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
        args:
        - -httpListenAddr=$(LISTENER_HTTP_ADDRESS)
        - -remoteWrite.label=node=$(NODE)
        - -promscrape.config=/etc/agent/scrape.yaml
        - -remoteWrite.url=http://store.default.svc:8428/api/v1/write
        - -remoteWrite.tmpDataPath=/tmp/queue
---
apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: store}
spec:
  mode: Deployment
  listeners:
  - name: http
    address: ":8428"
    probes: {readiness: {path: /health}}
    service: {type: ClusterIP}
  template:
    spec:
      containers:
      - name: store
        image: victoriametrics/victoria-metrics:v1.112.0
        args: [-httpListenAddr=$(LISTENER_HTTP_ADDRESS), -storageDataPath=/tmp/data]
