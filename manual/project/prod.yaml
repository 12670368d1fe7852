statefulset: {replicas: 5}
