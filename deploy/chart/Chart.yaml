apiVersion: v2
name: portwarden
description: Knows who listens where in Kubernetes, and keeps ports and rollouts from going wrong
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
