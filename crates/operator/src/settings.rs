//! Follows the operator's own ConfigMap, which holds a `portwarden.toml`.

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Resource;
use portwarden_engine::Config;

use crate::{context::Context, events::Level, names::OPERATOR, watch::Watch};

const KEY: &str = "portwarden.toml";

pub(crate) async fn follow(context: &Context) {
    let (complain, complaints) = mpsc::unbounded();
    let mut seen = String::new();
    let handle = &mut |_, config_map: Option<ConfigMap>| {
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
    let watch = Watch::typed(&context.client, "settings")
        .within([&*context.args.namespace])
        .named(OPERATOR);
    let announce = complaints.for_each(async |(config_map, error)| {
        let message = format!("{KEY} is not used, and the settings stay as they were: {error}");
        context.publish(config_map, Level::Warning, "InvalidConfig", &message).await;
    });
    tokio::join!(context.watches.follow(watch, handle), announce);
}
