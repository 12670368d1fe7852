//! Follows the operator's own ConfigMap, which holds a `portwarden.toml`.

use std::sync::Arc;

use futures::{StreamExt, future};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Resource,
    runtime::watcher::{self, Event},
};
use portwarden_engine::Config;

use crate::{context::Context, events::Level, watch};

const CONFIG_MAP: &str = "portwarden";
const KEY: &str = "portwarden.toml";

pub(crate) async fn follow(context: &Context) {
    let api = Api::<ConfigMap>::namespaced(context.client.clone(), &context.args.namespace);
    let selection = watcher::Config::default().fields(&format!("metadata.name={CONFIG_MAP}"));
    let mut listed = false;
    let states = watch::events(context, "settings", api, selection).filter_map(|event| {
        future::ready(match event {
            Event::Init => {
                listed = false;
                None
            }
            Event::InitApply(config_map) | Event::Apply(config_map) => {
                listed = true;
                Some(Some(config_map))
            }
            Event::InitDone if listed => None,
            Event::InitDone | Event::Delete(_) => Some(None),
        })
    });
    let mut states = std::pin::pin!(states);
    let mut seen = String::new();
    while let Some(config_map) = states.next().await {
        let config_map = config_map.unwrap_or_default();
        let text =
            config_map.data.as_ref().and_then(|data| data.get(KEY)).cloned().unwrap_or_default();
        if text != seen {
            load(context, &config_map, &text).await;
            seen = text;
        }
    }
}

async fn load(context: &Context, config_map: &ConfigMap, text: &str) {
    match Config::parse(text) {
        Ok(config) => {
            tracing::info!("loaded {KEY}");
            context.config.send_replace(Arc::new(config));
        }
        Err(error) => {
            let message = format!("{KEY} is not used, and the settings stay as they were: {error}");
            context
                .events
                .publish(config_map.object_ref(&()), Level::Warning, "InvalidConfig", &message)
                .await;
        }
    }
}
