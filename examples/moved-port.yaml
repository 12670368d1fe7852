# The second exporter was moved to port 9101, in one of the two places that name its port.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-exporter}
spec:
  selector: {matchLabels: {app: node-exporter}}
  template:
    metadata: {labels: {app: node-exporter}}
    spec:
      hostNetwork: true
      containers:
      - name: exporter
        image: prom/node-exporter:v1.5.0
        ports: [{name: metrics, containerPort: 9100}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpu-exporter}
spec:
  selector: {matchLabels: {app: gpu-exporter}}
  template:
    metadata: {labels: {app: gpu-exporter}}
    spec:
      hostNetwork: true
      nodeSelector: {pool: gpu}
      containers:
      - name: exporter
        image: prom/node-exporter:v1.5.0
        args: [--web.listen-address=:9101]
        ports: [{name: metrics, containerPort: 9100}]
