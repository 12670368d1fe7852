# What the agents scrape. A kubeadm cluster already has an etcd with its metrics on 127.0.0.1:2381: leave that one out there.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-exporter}
spec:
  selector: {matchLabels: {app: node-exporter}}
  template:
    metadata: {labels: {app: node-exporter}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
      - name: node-exporter
        image: prom/node-exporter:v1.5.0
        args: [--web.listen-address=127.0.0.1:9100, --collector.disable-defaults, --collector.loadavg, --collector.meminfo]
        ports: [{name: metrics, containerPort: 9100, hostPort: 9100, hostIP: 127.0.0.1}]
        readinessProbe: {httpGet: {host: 127.0.0.1, port: metrics}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: etcd}
spec:
  selector: {matchLabels: {app: etcd}}
  template:
    metadata: {labels: {app: etcd}}
    spec:
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
      - name: etcd
        image: local/etcd:1
        command: [etcd, --data-dir=/tmp/etcd, --listen-metrics-urls=http://127.0.0.1:2381]
        ports: [{name: metrics, containerPort: 2381, hostPort: 2381, hostIP: 127.0.0.1}]
        readinessProbe: {httpGet: {host: 127.0.0.1, port: metrics, path: /health}}
