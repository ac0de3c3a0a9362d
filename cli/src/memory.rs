//! Gives memory back to the system after a backlog has gone.
//!
//! glibc returns only the free space at the top of a heap. One small allocation above a thousand
//! freed request bodies would keep them all in the process for good.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use cofferdam::Server;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// A smaller backlog frees too little to be worth the walk over the heap.
const SMALLEST_BACKLOG: usize = 128;

/// Runs `serve`. Meanwhile it trims the heap whenever the requests in flight fall to a quarter.
pub(crate) fn trimming_after_backlogs<T>(server: &Server, serve: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_serving, ended) = channel::<()>();
        let watch = move || {
            let mut peak = 0;
            while ended.recv_timeout(CHECK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let in_flight = server.in_flight();
                peak = in_flight.max(peak);
                if peak >= SMALLEST_BACKLOG && in_flight <= peak / 4 {
                    trim_heap();
                    peak = in_flight;
                }
            }
        };
        if let Err(error) =
            thread::Builder::new().name("heap-trim".into()).spawn_scoped(scope, watch)
        {
            tracing::warn!(%error, "freed memory will not be given back to the system");
        }
        serve()
    })
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "no safe crate binds this function")]
fn trim_heap() {
    // SAFETY: this is glibc's signature. The function takes no pointer, may be called from any
    // thread, and touches only memory that is free.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

/// Other allocators give free pages back by themselves.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn trim_heap() {}
