---
 &a14
apiVersion: &a0 apps/v1
metadata:
   "name": exporter
spec: &a13
# 8080 é
   !!str template: &a12 {spec: &a10 {"containers": &a8 [ {name: exporter, "args": &a1 [ '--web.listen-address=127.0.0.1:9101'], readinessProbe: {httpGet: {'path': &a2 "/", !!str "port": 9101}}, "livenessProbe": {'httpGet': {port: !!int 9101, path: *a2 }}, startupProbe: {tcpSocket: {host: '', 'port': &a3 9101}}, 'image': 'prom/node-exporter:v1.5.0'},  &a7 {name: &a4 "proxy", args: [ "--secure-listen-address=:8443",  &a5 '--upstream=http://127.0.0.1:9100/'], &key ports: [ &a6 {containerPort: 8443, name: 'https'}], image: "quay.io/brancz/kube-rbac-proxy:v0.18.0"}], hostNetwork: &a9 true}, metadata: {'labels': {"app": &a11 exporter}}}
# 8080 é
   'selector':
      matchLabels:
# 8080 é
        app: *a11 
kind: Deployment
