# A declared port that did not follow its listener, and all that dials it by number.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: exporter}
spec:
  selector: {matchLabels: {app: exporter}}
  template:
    metadata:
      labels: {app: exporter}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      hostNetwork: true
      containers:
      - name: exporter
        image: prom/node-exporter:v1.5.0
        args: ["--web.listen-address=:9101"]
        ports: [{name: metrics, containerPort: 9100, hostPort: 9100}]
        livenessProbe: {httpGet: {port: 9100}}
        readinessProbe: {httpGet: {port: 9100}}
---
apiVersion: v1
kind: Service
metadata: {name: exporter}
spec:
  selector: {app: exporter}
  ports: [{name: metrics, port: 80, targetPort: 9100}]
