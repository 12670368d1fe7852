//! Writes the status of the objects that resources select.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::{StreamExt, stream};
use k8s_openapi::jiff::Timestamp;
use portwarden_plan::Write;

use super::{api, state::State};

const CONCURRENT_PATCHES: usize = 8;
/// Lets the watches show our own writes, and a burst of changes count as one.
const SETTLING_TIME: Duration = Duration::from_millis(300);
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(SETTLING_TIME)
    .with_max_delay(Duration::from_secs(5))
    .without_max_times();

pub(super) async fn run(state: &State) {
    let mut retries = RETRIES.build();
    loop {
        state.input_statuses.notified().await;
        tokio::time::sleep(SETTLING_TIME).await;
        state.watches.wait().await;
        let now = Timestamp::now();
        let due: Vec<_> = state
            .memory()
            .products
            .values()
            .flat_map(|product| product.input_statuses(now))
            .collect();
        let writes = stream::iter(due).map(|due| write(state, due));
        if writes.buffer_unordered(CONCURRENT_PATCHES).collect::<Vec<_>>().await.contains(&false) {
            tokio::time::sleep(retries.next().unwrap_or_default()).await;
            state.input_statuses.notify_one();
        } else {
            retries = RETRIES.build();
        }
    }
}

/// Returns whether there is no need to try again.
async fn write(state: &State, write: Write) -> bool {
    match api::perform(&state.context, &write).await {
        Ok(_) => true,
        // Only the first is sure to show in the watch.
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => status.code == 404,
        Err(error) => {
            tracing::warn!(object = %write.object, %error, "could not write the status; it will be tried again");
            false
        }
    }
}
