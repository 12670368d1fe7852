//! Decides which tests run at the same time.

use std::sync::{Condvar, Mutex, PoisonError};

/// More than this, and two cores spend their time starting pods for all of them and finishing none.
const MAX_PARALLEL: usize = 6;

struct Queue {
    running: usize,
    waiting_to_share: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { running: 0, waiting_to_share: 0 });
static CHANGED: Condvar = Condvar::new();

/// The right to use the cluster, until dropped.
pub(crate) struct Turn {
    places: usize,
}

impl Turn {
    pub(crate) fn shared() -> Self {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner).waiting_to_share += 1;
        let turn = Self::take(1, |queue| queue.running < MAX_PARALLEL);
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner).waiting_to_share -= 1;
        turn
    }

    /// Waits for all the shared tests, so that they are not interrupted repeatedly.
    pub(crate) fn alone() -> Self {
        Self::take(MAX_PARALLEL, |queue| queue.running == 0 && queue.waiting_to_share == 0)
    }

    fn take(places: usize, free: impl Fn(&Queue) -> bool) -> Self {
        let queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        CHANGED
            .wait_while(queue, |queue| !free(queue))
            .unwrap_or_else(PoisonError::into_inner)
            .running += places;
        Self { places }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        QUEUE.lock().unwrap_or_else(PoisonError::into_inner).running -= self.places;
        CHANGED.notify_all();
    }
}
