use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use futures::StreamExt;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::api::{RUNTIME, to_json};
use crate::eventually;

/// Every state that some objects pass through, for claims such as "never more than one was down".
pub struct Recording {
    states: Arc<Mutex<Vec<Vec<Value>>>>,
    task: JoinHandle<()>,
}

impl Recording {
    #[track_caller]
    pub(crate) fn start(api: Api<DynamicObject>, selector: &str) -> Self {
        let states = Arc::<Mutex<Vec<_>>>::default();
        let shared = Arc::clone(&states);
        let config = watcher::Config::default().labels(selector);
        let task = RUNTIME.spawn(async move {
            let mut events = std::pin::pin!(watcher::watcher(api, config).default_backoff());
            let mut objects = BTreeMap::new();
            while let Some(event) = events.next().await {
                let Ok(event) = event else { continue };
                let listing = matches!(event, Event::Init | Event::InitApply(_));
                match event {
                    Event::Init => objects.clear(),
                    Event::InitApply(object) | Event::Apply(object) => {
                        objects.insert(object.name_any(), to_json(object));
                    }
                    Event::Delete(object) => _ = objects.remove(&object.name_any()),
                    Event::InitDone => {}
                }
                if !listing {
                    shared
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner)
                        .push(objects.values().cloned().collect());
                }
            }
        });
        let recording = Self { states, task };
        eventually("the watch starts", || -> Result<_> {
            recording.states().pop().context("no state yet")
        });
        recording
    }

    /// The objects, by name, as they stood at the start and after each change so far.
    pub fn states(&self) -> Vec<Vec<Value>> {
        self.states.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.task.abort();
    }
}
