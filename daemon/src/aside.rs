//! Requests take turns on one thread. Work that has no small bound is done aside, so that it holds up no other.

use phasewall_protocol::Failure;
use tokio::sync::Semaphore;

/// More than there are cores, since such work mostly waits for the disk or for git.
static THREADS: Semaphore = Semaphore::const_new(16);

pub async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    let failed =
        |error: &dyn std::error::Error| Failure::Broken(format!("the daemon's work failed: {error}"));
    // Work that is queued here, and not in the pool, goes when its connection is dropped.
    let turn = THREADS.acquire().await.map_err(|error| failed(&error))?;
    let task = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    task.await.map_err(|error| failed(&error))
}
