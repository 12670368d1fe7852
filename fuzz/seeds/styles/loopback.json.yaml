{
  "apiVersion": "apps/v1",
  "kind": "Deployment",
  "metadata": {
    "name": "exporter"
  },
  "spec": {
    "selector": {
      "matchLabels": {
        "app": "exporter"
      }
    },
    "template": {
      "metadata": {
        "labels": {
          "app": "exporter"
        }
      },
      "spec": {
        "containers": [
          {
            "args": [
              "--web.listen-address=127.0.0.1:9101"
            ],
            "image": "prom/node-exporter:v1.5.0",
            "livenessProbe": {
              "httpGet": {
                "path": "/",
                "port": 9101
              }
            },
            "name": "exporter",
            "readinessProbe": {
              "httpGet": {
                "path": "/",
                "port": 9101
              }
            },
            "startupProbe": {
              "tcpSocket": {
                "host": "",
                "port": 9101
              }
            }
          },
          {
            "args": [
              "--secure-listen-address=:8443",
              "--upstream=http://127.0.0.1:9100/"
            ],
            "image": "quay.io/brancz/kube-rbac-proxy:v0.18.0",
            "name": "proxy",
            "ports": [
              {
                "containerPort": 8443,
                "name": "https"
              }
            ]
          }
        ],
        "hostNetwork": true
      }
    }
  }
}