//! Reads YAML and JSON manifests as kubectl does, with source positions.
