//! The watchdog's threads: watches that begin and end, and sinks and pools that misbehave.

mod support;

use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};

use cofferdam_monitor::{Alert, Phase, Policy, PoolSample, Status, Threshold, Watchdog, Watched};
use support::{FakePool, Log, PATIENCE, eager_policy, eventually};

fn recorded_watchdog() -> (Watchdog, mpsc::Receiver<Alert>) {
    let (sender, alerts) = mpsc::channel();
    let watchdog = Watchdog::builder().sink(move |alert: &Alert| Ok(sender.send(alert.clone())?));
    (watchdog.interval(Duration::from_millis(2)).start().unwrap(), alerts)
}

#[test]
fn a_watch_follows_its_policy_until_it_is_dropped() {
    let ((watchdog, _alerts), pool) = (recorded_watchdog(), FakePool::stuck_on("job"));
    let watch = watchdog.watch("guarded", Arc::clone(&pool), Policy::new(Duration::ZERO));
    eventually("a few checks", || *pool.samples.lock().unwrap() > 2);
    assert_eq!(watch.status(), Status::default());

    let restart = Threshold::new(0.5).unwrap();
    watch.set_policy(eager_policy().interrupt(true).restart_threshold(restart));
    eventually("the interrupt", || *pool.interrupts.lock().unwrap() == [7]);
    eventually("the replacement", || *pool.replacements.lock().unwrap() == 1);
    let status = watch.status();
    assert_eq!((status.blocked_tasks(), status.replacements()), (&[7][..], 1));
    assert!(status.restart_recommended());

    drop(watch);
    assert_eq!(*pool.replacements.lock().unwrap(), 0);
    eventually("the pool to be let go", || Arc::strong_count(&pool) == 1);
}

#[test]
fn a_stop_delivers_the_alert_that_was_waiting_for_its_window() {
    let (watchdog, alerts) = recorded_watchdog();
    let policy = eager_policy().window(Duration::MAX);
    let watch = watchdog.watch("stopping", FakePool::stuck_on("job"), policy);
    eventually("the block", || !watch.status().blocked_tasks().is_empty());
    watchdog.stop();
    assert_eq!(alerts.recv_timeout(PATIENCE).unwrap().reports()[0].subject(), Some("job"));
    assert_eq!(alerts.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));

    let late = FakePool::stuck_on("job");
    let _watch = watchdog.watch("late", Arc::clone(&late), eager_policy());
    assert_eq!(Arc::strong_count(&late), 1);
}

#[test]
fn a_sink_that_hangs_or_panics_holds_up_nothing() {
    let log = Log::capture();
    let (release, held) = mpsc::channel::<()>();
    let (sender, alerts) = mpsc::channel();
    let mut has_panicked = false;
    let watchdog = Watchdog::builder()
        .sink(move |_: &Alert| Ok(held.recv()?))
        .sink(move |alert: &Alert| {
            if !std::mem::replace(&mut has_panicked, true) {
                // Skips the panic hook: printing a backtrace can take longer than the queue lasts.
                std::panic::resume_unwind(Box::new("the first alert is too much"));
            }
            Ok(sender.send(alert.clone())?)
        })
        .interval(Duration::from_millis(1))
        .start()
        .unwrap();
    let policy = eager_policy().reminders(Duration::ZERO, 300);
    let _watch = watchdog.watch("flooded", FakePool::stuck_on("job"), policy);

    for _ in 0..260 {
        alerts.recv_timeout(PATIENCE).unwrap();
    }
    log.wait_for(&["pool flooded", "the sink panicked"]);
    log.wait_for(&["pool flooded", "the sink's queue is full"]);
    watchdog.stop();
    drop(release);
}

/// A pool that panics when sampled, or else hangs when interrupted.
struct Broken(Option<Arc<Barrier>>);

impl Watched for Broken {
    fn sample(&self, now: Instant) -> PoolSample {
        assert!(self.0.is_some(), "a broken pool");
        FakePool::default().sample(now)
    }

    fn interrupt(&self, _task: u64) {
        self.0.as_ref().unwrap().wait();
    }

    fn set_replacements(&self, _count: usize) {}
}

#[test]
fn a_broken_pool_does_not_stop_the_watch_on_another() {
    let (log, (watchdog, _alerts)) = (Log::capture(), recorded_watchdog());
    let (barrier, pool) = (Arc::new(Barrier::new(2)), FakePool::stuck_on("job"));
    let policy = eager_policy().interrupt(true);
    let _watches = [
        watchdog.watch("panics", Broken(None), policy.clone()),
        watchdog.watch("hangs", Broken(Some(Arc::clone(&barrier))), policy.clone()),
        watchdog.watch("sound", Arc::clone(&pool), policy),
    ];
    eventually("many checks", || *pool.samples.lock().unwrap() > 10);
    eventually("the interrupt", || *pool.interrupts.lock().unwrap() == [7]);
    barrier.wait();
    log.wait_for(&["The check of pool panics panicked"]);
    assert_eq!(log.lines_with(&["pool panics"]).len(), 1);
}

#[test]
fn a_url_cannot_forge_a_log_line() {
    let (log, (watchdog, _alerts)) = (Log::capture(), recorded_watchdog());
    let _watch = watchdog.watch("for\nged", FakePool::stuck_on("GET /a\nERROR b"), eager_policy());
    log.wait_for(&[r"pool for\nged: thread worker-1 has spent 60000 ms on GET /a\nERROR b"]);
    log.wait_for(&[r"Pool for\nged has 1 of 1 workers blocked"]);
}

#[test]
fn an_incident_is_logged_once_and_reaches_the_sinks_with_its_origin() {
    let log = Log::capture();
    let (sender, alerts) = mpsc::channel();
    let sink = move |alert: &Alert| Ok(sender.send(alert.clone())?);
    let watchdog = Watchdog::builder().sink(sink).start().unwrap();
    watchdog.set_origin("web-3", Some("shop"));
    let sent = support::alerts_of_a_hang("fenced", "GET /a\n/{id}");
    for (phase, alert) in [Phase::Raised, Phase::Recovered].into_iter().zip(sent) {
        watchdog.alert_sender().send(alert);
        let alert = alerts.recv_timeout(PATIENCE).unwrap();
        assert_eq!((alert.phase(), alert.wants_mail()), (phase, true));
        let body = alert.body();
        let facts = r"Requests for `GET /a\n/{id}` h";
        assert!(body.contains(facts) && body.contains("\nHost: web-3\nServer: shop\n"), "{body}");
    }
    log.wait_for(&["pool fenced", "ended"]);
    assert_eq!(log.lines_with(&["pool fenced"]).len(), 2);
}
