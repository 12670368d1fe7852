---

apiVersion: apps/v1
kind: Deployment
spec:
    selector:
      matchLabels: {app: web}
    template:
      metadata:
         labels: {app: "web"}
      spec:
         containers:
             -
                args:
                   - "--web.listen-address=:8080"
                name: web
                readinessProbe:
                   httpGet:
                      port: &a0 80
                image: &a1 "prom/node-exporter:v1.5.0"
                ports:
                   -
                      name: http
                      containerPort: 8080
metadata:
    name: web
---
 &a11
# 8080 é
'spec': &a10 {&key "selector": &a1 {"matchLabels": {"app": &a0 web}}, template: &a9 {metadata: &a2 {labels: {"app": *a0 }}, !!str 'spec': &a8 {containers: [ &a7 {ports: &a5 [ &a4 {!!str name: "http", 'containerPort': &a3 !!int 9100}], args: &a6 [ '--web.listen-address=:9101'], image: 'prom/node-exporter:v1.5.0', ? 'name': *a0 }]}}}
# 8080 é
apiVersion: "apps/v1"
# 8080 é
"metadata":
# 8080 é
   name: canary
# 8080 é
'kind': Deployment
---
 &a10
apiVersion: |-
    v1
'metadata':
   annotations:
      prometheus.io/port: "\x380"
      prometheus.io/scrape: &a0 'true'
   name: &a1 web
'kind': &a2 "Service"
!!str "spec": &a9
   !!str 'ports': &a8
     - &a5 {'targetPort': &a3 8080, name: "http", 'port': &a4 80}
     - {targetPort: &a6 9100, name: &a7 old, "port": 81}
   !!str selector:
     "app": *a1 
---
 {? metadata: &a0 {name: 'web'}, "spec": &a5 {"defaultBackend": &a4 {service: &a3 {'port': {number: &a1 !!int 8080}, !!str 'name': &a2 'web'}}}, kind: &a6 Ingress, ? 'apiVersion': "networking.k\x38s.io/v1"}
