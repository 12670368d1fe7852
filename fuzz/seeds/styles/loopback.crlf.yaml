---
 &a22
metadata: &a1 {name: &a0 'exporter'}
'kind': &a2 Deployment
"apiVersion": &a3 apps/v1
!!str 'spec':
# 8080 é
  !!str selector: &a5 {matchLabels: &a4 {app: *a0 }}
# 8080 é
  'template': &a21
      spec: &a19
          hostNetwork: true
          'containers': &a18
# 8080 é
            - {"startupProbe": {tcpSocket: &a7 {!!str 'port': !!int 9101, host: &a6 ""}}, image: &a8 'prom/node-exporter:v1.5.0', &key "args": &a9 [ "--web.listen-address=127.0.0.1:9101"], "livenessProbe": {'httpGet': {"path": "/", 'port': 9101}}, 'readinessProbe': {? "httpGet": &a11 {'path': "/", &key port: &a10 9101}}, name: *a0 }
# 8080 é
            -
              "args": [ &a12 "--secure-listen-address=:\x38443",  &a13 "--upstream=http://127.0.0.1:9100/"]
              &key name: proxy
              "image": &a14 'quay.io/brancz/kube-rbac-proxy:v0.18.0'
              'ports': &a17
# 8080 é
                  - &a16
# 8080 é
                      "containerPort": 8443
# 8080 é
                      'name': &a15 "https"
      'metadata': &a20
# 8080 é
          labels: *a4 
