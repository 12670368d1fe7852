//! Follows the operator's own ConfigMap, which holds a `portwarden.toml`.

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Resource, runtime::watcher::Config as Selection};
use portwarden_engine::Config;

use crate::{
    context::Context,
    events::Level,
    names::OPERATOR,
    watch::{Change, Tracker},
};

const KEY: &str = "portwarden.toml";

pub(crate) async fn follow(context: &Context) {
    let (complain, complaints) = mpsc::unbounded();
    let mut seen = String::new();
    let handle = |(_, config_map): Change<ConfigMap>| {
        let config_map = config_map.unwrap_or_default();
        let text =
            config_map.data.as_ref().and_then(|data| data.get(KEY)).cloned().unwrap_or_default();
        if text == seen {
            return;
        }
        match Config::parse(&text) {
            Ok(config) => {
                tracing::info!("loaded {KEY}");
                context.set_config(config);
            }
            Err(error) => _ = complain.unbounded_send((config_map.object_ref(&()), error)),
        }
        seen = text;
    };
    let api = Api::namespaced(context.client.clone(), &context.args.namespace);
    let selection = Selection::default().fields(&format!("metadata.name={OPERATOR}"));
    let (mut tracker, events) =
        (Tracker::default(), context.watches.events_in(None, "settings", api, selection));
    let announce = complaints.for_each(async |(config_map, error)| {
        let message = format!("{KEY} is not used, and the settings stay as they were: {error}");
        context.events.publish(config_map, Level::Warning, "InvalidConfig", &message).await;
    });
    tokio::join!(tracker.follow(events, handle), announce);
}
