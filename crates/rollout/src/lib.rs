//! Decides the next safe step of a StatefulSet rollout.
