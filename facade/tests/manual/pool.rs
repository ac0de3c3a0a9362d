//! `pool.md`, `admission.md` and `watchdog.md`.

use std::future::poll_fn;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::mpsc;
use std::time::Instant;

use cofferdam::{Pool, task};
use cofferdam_pool::admission::{Place, Refusal, Shares, Waiter};

use crate::Done;

#[test]
fn a_task_gives_its_result() -> Done {
    use cofferdam_pool::{Pool, Queue};

    let pool = Pool::builder("orders").workers(2..=8).queue(Queue::Bounded(64)).build()?;
    let total = pool.submit(|| 19 + 23)?;
    assert_eq!(total.join()?, 42);
    Ok(())
}

#[test]
fn a_resize_uses_reserved_threads() -> Done {
    let pool = Pool::builder("orders").workers(0..=1).build()?;
    let reservation = pool.reserve_workers(200)?; // On an error, nothing has changed.
    pool.resize(200..=400)?;
    drop(reservation); // Ends any thread that the resize did not use.
    assert_eq!(pool.submit(|| 1)?.join()?, 1);
    Ok(())
}

#[test]
fn an_interrupt_ends_a_read() -> Done {
    let pool = Pool::builder("orders").workers(0..=1).build()?;
    let (mut socket, _silent_peer) = UnixStream::pair()?;
    let (started, has_started) = mpsc::channel();
    let reading = pool.submit(move || -> io::Result<bool> {
        let mut reply = Vec::new();
        started.send(()).unwrap();
        let clone = socket.try_clone()?;
        let _closer = task::on_interrupt(move || _ = clone.shutdown(Shutdown::Both));
        socket.read_to_end(&mut reply)?;
        Ok(reply.is_empty())
    })?;
    has_started.recv()?;
    pool.shutdown_now();
    assert!(reading.join()??);
    Ok(())
}

async fn wait_for(mut waiter: Waiter) -> Result<Place, Refusal> {
    poll_fn(|context| waiter.poll(context, Instant::now())).await
}

#[tokio::test]
async fn a_request_takes_a_place() -> Done {
    let (route, call_upstream) = (1, async || 200);
    use cofferdam_pool::admission::{Admission, Ending, Entry, Settings};

    let admission = Admission::new(Settings::new(16).queue(100).auto_fence(true));

    let place = match admission.enter(route, Instant::now())? {
        Entry::Admitted(place) => place,
        // Poll it on each wake-up, and at `waiter.deadline()` with your runtime's timer.
        Entry::Queued(waiter) => wait_for(waiter).await?,
    };
    let response = call_upstream().await;
    place.finish(Ending::Answered, Instant::now());
    assert_eq!(response, 200);
    Ok(())
}

#[test]
fn a_share_is_kept_for_each_holder() {
    let connections = Shares::new(80);
    let (stuck, healthy) = (connections.join(), connections.join());
    while stuck.try_take(1) {} // It gets 70.
    assert!(healthy.try_take(10));
}

#[expect(dead_code, clippy::unit_arg)]
#[rustfmt::skip]
mod watchdog {
    use std::time::Duration;
    use cofferdam_monitor::{Alert, Mail, Policy, Watchdog};

    fn main() -> Result<(), Box<dyn std::error::Error>> {
        let pool = cofferdam_pool::Pool::builder("imports").workers(4..=4).build()?;
        let watchdog = Watchdog::builder()
            .sink(Mail::builder("localhost", "imports@example.com").to("ops@example.com").build()?)
            .sink(|alert: &Alert| Ok(println!("{}", alert.body())))
            .start()?;
        let policy = Policy::new(Duration::from_secs(30)).interrupt(true).mail_timeouts(true);
        let _watch = watchdog.watch("imports", pool.clone(), policy);
        // Submit tasks. The pool is watched until `_watch` is dropped.
        Ok(())
    }
}
