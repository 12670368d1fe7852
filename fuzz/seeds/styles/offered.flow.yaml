---

&key metadata:
# 8080 é
  name: &a0 web
"apiVersion": |-
   apps/v1
kind: "Deployment"
spec:
  selector: {'matchLabels': {!!str app: *a0 }}
  template: &a5
# 8080 é
    'spec': {containers: [ {ports: [ &a1 {? containerPort: 8080, !!str name: http}], 'image': &a2 'prom/node-exporter:v1.5.0', name: *a0 , readinessProbe: {httpGet: {"port": !!int 80}}, args: [ &a3 '--web.listen-address=:8080']}]}
# 8080 é
    !!str metadata: &a4 {labels: {'app': *a0 }}
---

kind: Deployment
metadata:
    name: "canary"
spec:
# 8080 é
    "selector":
       matchLabels:
         app: web
# 8080 é
    template:
       spec: {containers: [ {args: [ '--web.listen-address=:9101'], "name": &a0 web, ports: [ {containerPort: !!int 9100, name: http}], image: 'prom/node-exporter:v1.5.0'}]}
       !!str metadata:
# 8080 é
         labels:
             app: *a0 
apiVersion: &a1 apps/v1
---
 {apiVersion: &a0 v1, 'metadata': {annotations: {prometheus.io/port: '80', prometheus.io/scrape: "true"}, name: web}, kind: Service, spec: {ports: [ {port: !!int 80, targetPort: 8080, name: http},  {name: old, targetPort: &a1 9100, port: 81}], selector: {app: web}}}
---

"kind": &a0 Ingress
&key spec: {defaultBackend: &a2 {&key "service": &a1 {&key port: {'number': 8080}, !!str 'name': 'web'}}}
!!str 'metadata': &a3 {'name': "web"}
'apiVersion': &a4 "networking.k\x38s.io/v1"
