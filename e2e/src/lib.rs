//! End-to-end tests on the test cluster.
