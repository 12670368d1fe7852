//! Notices a hang, and says which input caused it.

use std::{
    panic,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::Duration,
};

/// How many inputs were begun, and the last of them.
#[derive(Default)]
pub(crate) struct Progress(Mutex<(u64, Vec<u8>)>);

impl Progress {
    pub(crate) fn begin(&self, input: &[u8]) {
        let (count, last) = &mut *self.lock();
        *count += 1;
        input.clone_into(last);
    }

    fn lock(&self) -> MutexGuard<'_, (u64, Vec<u8>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Does the work on a thread, which is left behind if one input takes longer than `limit`. That input is the error.
pub(crate) fn watch<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce(&Progress) -> T + Send + 'static,
) -> Result<T, Vec<u8>> {
    let progress = Arc::new(Progress::default());
    let (alive, ended) = mpsc::channel::<()>();
    let shared = Arc::clone(&progress);
    let worker = thread::spawn(move || {
        let _alive = alive;
        work(&shared)
    });
    let mut seen = None;
    while ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
        let (count, last) = &*progress.lock();
        if *count > 0 && seen.replace(*count) == Some(*count) {
            return Err(last.clone());
        }
    }
    Ok(worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_is_reported_with_its_input() {
        let (_release, released) = mpsc::channel::<()>();
        let outcome = watch(Duration::from_millis(10), move |progress| {
            progress.begin(b"endless");
            released.recv()
        });
        assert_eq!(outcome, Err(b"endless".to_vec()));
    }
}
