//! What a product is: a set of kinds that Portwarden understands, such as `Workload` or another operator's resources.
//!
//! A product is a [`Table`] of its kinds and one implementation of [`Product`]. All of it is pure.
//! [`workload`] is the smallest example.

mod assumptions;
mod chart;
mod documents;
mod expansion;
mod kind;
mod lowered;
mod pointer;
mod product;
mod table;
pub mod workload;

pub use assumptions::{Assumptions, ChartOptions};
pub use chart::{Chart, ChartPort, Import, ImportError, Reach, Review};
pub use documents::Documents;
pub use expansion::{Expansion, is_about_a_placeholder};
pub use kind::{Kind, Role};
pub use lowered::{Lowered, Unit};
pub use pointer::span_at;
pub use product::{Fallback, Outcome, Product, Report};
pub use table::{Part, Table};
