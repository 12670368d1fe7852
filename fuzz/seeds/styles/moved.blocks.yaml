---

apiVersion: &a0 v1
kind: List
items:
  -
    spec:
       template:
           metadata:
               annotations:
                 prometheus.io/port: &a1 '9100'
                 prometheus.io/scrape: |-
                     true
               labels:
# 8080 é
                 app: exporter
           spec: &a2 {hostNetwork: true, containers: [ {image: "prom/node-exporter:v1.5.0", 'args': [ "--web.listen-address=:9101"], name: exporter, readinessProbe: {httpGet: {port: 9100}}, ports: [ {? containerPort: 9100, hostPort: 9100, name: metrics}], livenessProbe: {httpGet: {port: 9100}}}]}
       selector:
           matchLabels:
             app: exporter
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
       name: exporter
  -
    spec: &a3
       selector:
           app: exporter
       'ports':
           -
              port: 80
              targetPort: 9100
              name: metrics
    'metadata':
       name: exporter
    kind: Service
    apiVersion: *a0 
