//! Finds who listens where, and the faults between them.
