//! From which addresses a user may call. Only vmauth's enterprise build has this.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{
    field::{Field, Result, bail},
    mapping::compact,
};
use crate::version::{Feature, Version};

/// The key in the spec and in vmauth's config.
pub(super) const IP_FILTERS: &str = "ip_filters";

/// Addresses and networks.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct IpFilters {
    /// Admits only these.
    allow_list: Vec<String>,
    /// Turns these away.
    deny_list: Vec<String>,
}

impl IpFilters {
    pub fn is_set(&self) -> bool {
        !self.allow_list.is_empty() || !self.deny_list.is_empty()
    }

    /// vmauth filters by user, so filters on routes work only if they come to the same for every route.
    pub fn with_those_of_routes<'a>(
        &self,
        routes: impl IntoIterator<Item = (&'a Self, Field)>,
        version: Version,
        user: &Field,
    ) -> Result<Value> {
        version.gate(user)(IP_FILTERS, self.is_set(), Feature::IpFilters)?;
        let mut shared = self.is_set().then_some(self);
        for (filters, route) in routes {
            version.gate(&route)(IP_FILTERS, filters.is_set(), Feature::IpFilters)?;
            let effective = if filters.is_set() { filters } else { self };
            if shared.get_or_insert(effective) != &effective {
                bail!(
                    route.at(IP_FILTERS),
                    "differs from that of the user or of another route, and vmauth filters by user",
                    "set it beside `targetRefs`, or make a user of each route"
                );
            }
        }
        let Self { allow_list, deny_list } = shared.unwrap_or(self);
        Ok(compact(json!({"allow_list": allow_list, "deny_list": deny_list})))
    }
}
