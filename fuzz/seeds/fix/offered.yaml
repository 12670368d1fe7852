# A Service's own port where the pod's belongs, and the other way round. Two workloads stand behind it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: prom/node-exporter:v1.5.0
        args: ["--web.listen-address=:8080"]
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {port: 80}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: canary}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: prom/node-exporter:v1.5.0
        args: ["--web.listen-address=:9101"]
        ports: [{name: http, containerPort: 9100}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "80"}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: old, port: 81, targetPort: 9100}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  defaultBackend: {service: {name: web, port: {number: 8080}}}
