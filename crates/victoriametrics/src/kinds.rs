//! The kinds that run programs. Each file has a kind's own fields, its [`Program`](crate::component::Program)s, and
//! a function that describes them.

mod agent;
mod aggregation;
mod alert;
mod alertmanager;
mod auth;
mod cluster;
mod ingestion;
mod single;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

pub(crate) use self::alertmanager::MAX_REPLICAS as MAX_ALERTMANAGERS;
pub use self::auth::auth_secret_name;
pub use self::ingestion::discovery_rules;
use crate::{
    API_VERSION,
    component::Component,
    config::Kind,
    context::Context,
    read::{read, read_leniently},
    spec::Whole,
};

/// A kind's spec.
trait Describe: DeserializeOwned + JsonSchema + 'static {
    /// Its programs, in the order in which they roll.
    fn describe(self, context: &mut Context) -> Vec<Component>;
}

#[derive(Clone, Copy)]
pub(crate) enum Reading {
    Strict,
    /// Passes over the fields that we lack.
    Lenient,
}

#[derive(Deserialize, JsonSchema)]
struct Resource<S> {
    spec: Spec<S>,
}

#[derive(Deserialize, JsonSchema)]
struct Spec<S> {
    #[serde(flatten)]
    whole: Whole,
    #[serde(flatten)]
    own: S,
}

fn describe<S: Describe>(json: &Value, reading: Reading, context: &mut Context) -> Vec<Component> {
    let json =
        json!({"spec": json.get("spec").filter(|spec| !spec.is_null()).unwrap_or(&json!({}))});
    let resource: Result<Resource<S>, _> = match reading {
        Reading::Strict => read(&json),
        Reading::Lenient => read_leniently(&json),
    };
    match resource {
        Ok(Resource { spec }) => {
            context.whole = spec.whole;
            spec.own.describe(context)
        }
        Err(faults) => {
            context.faults.extend(faults);
            Vec::new()
        }
    }
}

macro_rules! kinds {
    ($($kind:ident => $spec:ty),* $(,)?) => {
        /// A kind that runs programs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[expect(missing_docs, reason = "each is named after its kind")]
        pub enum ParentKind {
            $($kind),*
        }

        impl ParentKind {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// The object's `kind`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$kind => stringify!($kind)),*
                }
            }

            pub(crate) fn describe(self, json: &Value, reading: Reading, context: &mut Context) -> Vec<Component> {
                match self {
                    $(Self::$kind => describe::<$spec>(json, reading, context)),*
                }
            }

            /// The supported fields of its spec. Kubernetes' own types are references.
            #[cfg(test)]
            pub(crate) fn spec_schema(self) -> schemars::Schema {
                let generator = schemars::SchemaGenerator::default();
                match self {
                    $(Self::$kind => generator.into_root_schema_for::<Spec<$spec>>()),*
                }
            }
        }
    };
}

kinds! {
    VMAgent => agent::Spec,
    VMAlert => alert::Spec,
    VMAlertmanager => alertmanager::Spec,
    VMAuth => auth::Spec,
    VMCluster => cluster::Spec,
    VMSingle => single::Spec,
}

impl ParentKind {
    /// The kind of an object, if it is one of these.
    pub fn of(api_version: &str, kind: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.as_str() == kind && api_version == API_VERSION)
    }

    /// Whether it has selectors for that kind.
    pub fn selects(self, child: Kind) -> bool {
        match child.selector_prefix() {
            "rule" => self == Self::VMAlert,
            "user" => self == Self::VMAuth,
            "config" => self == Self::VMAlertmanager,
            _ => matches!(self, Self::VMAgent | Self::VMSingle),
        }
    }
}
