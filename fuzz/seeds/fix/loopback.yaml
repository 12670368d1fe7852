# Probes that need a host, and a proxy that dials a default which no longer applies.
apiVersion: apps/v1
kind: Deployment
metadata: {name: exporter}
spec:
  selector: {matchLabels: {app: exporter}}
  template:
    metadata: {labels: {app: exporter}}
    spec:
      hostNetwork: true
      containers:
      - name: exporter
        image: prom/node-exporter:v1.5.0
        args: ["--web.listen-address=127.0.0.1:9101"]
        livenessProbe: {httpGet: {path: /, port: 9101}}
        readinessProbe: {httpGet: {path: /, port: 9101}}
        startupProbe: {tcpSocket: {host: "", port: 9101}}
      - name: proxy
        image: quay.io/brancz/kube-rbac-proxy:v0.18.0
        args: ["--secure-listen-address=:8443", "--upstream=http://127.0.0.1:9100/"]
        ports: [{name: https, containerPort: 8443}]
