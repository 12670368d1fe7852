//! Turns scrapes, rules and users into the config files of the programs that select them.
//!
//! ```text
//! parent's settings + Observed ─select─▶ children ─build, each alone─▶ parts ─ledger chooses─▶ Generated
//! ```
//!
//! The programs refuse a whole file for one bad entry, so each child is checked first and skipped if it
//! is at fault. The `ledger` finds the faults that only the program sees.
//! A child is confined to the Secrets of its own namespace, and its text stays text.

mod alertmanager;
mod assembly;
mod child;
mod client;
mod emit;
mod faults;
mod field;
mod generated;
mod kind;
mod ledger;
mod mapping;
mod observed;
mod parse;
mod prometheus;
mod reference;
mod relabel;
mod rule;
mod scope;
mod scrape;
mod select;
mod string_or_list;
mod syntax;
mod unsupported;
mod user;
mod verdict;

pub use crate::names::NODE_SELECTOR_ANNOTATION;
pub(crate) use alertmanager::parse_routing;
pub use alertmanager::{BaseConfig, ROUTING_FILE, RoutingSettings, routing_config};
pub use child::Child;
pub(crate) use emit::yaml;
pub use generated::Generated;
pub use kind::{ChildId, Kind};
pub use ledger::{Ledger, PodReport, Pods, Proposal};
pub(crate) use mapping::compact;
pub use observed::Observed;
pub(crate) use parse::parse_yaml;
pub(crate) use reference::{
    Authorization, BasicAuth, OAuth2, SecretKey, SecretOrConfigMap, TlsConfig,
};
pub(crate) use relabel::{RelabelConfig, relabel_rules};
pub use rule::{RuleSettings, Sinks, rule_files};
pub use scope::{Environment, Parent};
pub(crate) use scrape::spec::NamespaceSelector;
pub use scrape::{SCRAPE_FILE, ScrapeSettings, scrape_config};
pub use select::Selectors;
pub(crate) use string_or_list::{Text, Texts};
pub(crate) use syntax::seconds;
pub(crate) use unsupported::{UNSUPPORTED_KINDS, unsupported};
pub use user::{AUTH_FILE, PublishedUsers, Revision, UserSettings, auth_config};
pub use verdict::{Outcome, Verdict};
