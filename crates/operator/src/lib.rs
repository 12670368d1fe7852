//! Watches the cluster, runs Workloads and rolls StatefulSets.
