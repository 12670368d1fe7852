//! The Workload resource and its renderer.
