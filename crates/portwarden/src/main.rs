//! Knows who listens where in Kubernetes.

fn main() {}
