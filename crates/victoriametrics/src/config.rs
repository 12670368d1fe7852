//! Turns scrapes, rules and users into the config files of the programs that select them.

mod loose;
mod reference;

pub use loose::{Text, Texts};
pub use reference::{Authorization, BasicAuth, OAuth2, SecretKey, SecretOrConfigMap, TlsConfig};
