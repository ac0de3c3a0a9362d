//! Clients that keep a server busy while a test acts on it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::eventually;

/// Repeats each of `clients` on a thread while `action` runs. Each returns how many requests it
/// made. `action` is given a function that waits until every client has made some more.
pub(crate) fn while_running(
    clients: &[&(dyn Fn() -> usize + Sync)],
    action: impl FnOnce(&dyn Fn()),
) -> Vec<usize> {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }
    let stopped = AtomicBool::new(false);
    let counts: Vec<_> = clients.iter().map(|_| AtomicUsize::new(0)).collect();
    let read_counts = || counts.iter().map(|count| count.load(SeqCst)).collect::<Vec<_>>();
    thread::scope(|scope| {
        let _stop = StopOnDrop(&stopped);
        for (client, count) in clients.iter().zip(&counts) {
            scope.spawn(|| {
                let _stop = StopOnDrop(&stopped);
                while !stopped.load(SeqCst) {
                    count.fetch_add(client(), SeqCst);
                }
            });
        }
        action(&|| {
            let before = read_counts();
            eventually("every client has made progress", || {
                assert!(!stopped.load(SeqCst), "a request failed");
                read_counts().iter().zip(&before).all(|(now, before)| now > before)
            });
        });
    });
    read_counts()
}
