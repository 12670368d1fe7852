{
  "apiVersion": "apps/v1",
  "kind": "Deployment",
  "metadata": {
    "name": "web"
  },
  "spec": {
    "selector": {
      "matchLabels": {
        "app": "web"
      }
    },
    "template": {
      "metadata": {
        "labels": {
          "app": "web"
        }
      },
      "spec": {
        "containers": [
          {
            "args": [
              "--web.listen-address=:8080"
            ],
            "image": "prom/node-exporter:v1.5.0",
            "name": "web",
            "ports": [
              {
                "containerPort": 8080,
                "name": "http"
              }
            ],
            "readinessProbe": {
              "httpGet": {
                "port": 80
              }
            }
          }
        ]
      }
    }
  }
}
{
  "apiVersion": "apps/v1",
  "kind": "Deployment",
  "metadata": {
    "name": "canary"
  },
  "spec": {
    "selector": {
      "matchLabels": {
        "app": "web"
      }
    },
    "template": {
      "metadata": {
        "labels": {
          "app": "web"
        }
      },
      "spec": {
        "containers": [
          {
            "args": [
              "--web.listen-address=:9101"
            ],
            "image": "prom/node-exporter:v1.5.0",
            "name": "web",
            "ports": [
              {
                "containerPort": 9100,
                "name": "http"
              }
            ]
          }
        ]
      }
    }
  }
}
{
  "apiVersion": "v1",
  "kind": "Service",
  "metadata": {
    "annotations": {
      "prometheus.io/port": "80",
      "prometheus.io/scrape": "true"
    },
    "name": "web"
  },
  "spec": {
    "ports": [
      {
        "name": "http",
        "port": 80,
        "targetPort": 8080
      },
      {
        "name": "old",
        "port": 81,
        "targetPort": 9100
      }
    ],
    "selector": {
      "app": "web"
    }
  }
}
{
  "apiVersion": "networking.k8s.io/v1",
  "kind": "Ingress",
  "metadata": {
    "name": "web"
  },
  "spec": {
    "defaultBackend": {
      "service": {
        "name": "web",
        "port": {
          "number": 8080
        }
      }
    }
  }
}