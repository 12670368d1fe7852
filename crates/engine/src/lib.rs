//! The pipeline: documents in, objects and findings out.
