//! The watchdog on a real pool, with real mail.

mod support;

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use cofferdam_monitor::{Mail, Policy, Threshold, Watchdog, WatchedPool};
use cofferdam_pool::{Handle, Pool, Queue, Subject, task};
use support::smtp::SmtpServer;
use support::{Log, PATIENCE, eventually};

const LIMIT: Duration = Duration::from_millis(500);

fn fixed_pool(workers: usize) -> Pool {
    Pool::builder("test").workers(workers..=workers).queue(Queue::Bounded(64)).build().unwrap()
}

fn quick_watchdog() -> Watchdog {
    Watchdog::builder().interval(Duration::from_millis(1)).start().unwrap()
}

/// Holds a worker, ignoring interrupts, until the returned sender is dropped.
fn block(pool: &Pool, subject: impl Subject) -> mpsc::Sender<()> {
    let (release, held) = mpsc::channel();
    let stuck = move || {
        task::set_subject(Arc::new(subject));
        task::activity("waiting for the ledger");
        held.recv().unwrap_err();
    };
    pool.execute(stuck).unwrap();
    release
}

#[track_caller]
fn result<T>(handle: Handle<T>) -> T {
    handle.join_timeout(PATIENCE).expect("the task did not end").unwrap()
}

#[test]
fn four_stuck_workers_are_replaced_reported_in_one_mail_and_then_retired() {
    let (log, server, pool) = (Log::capture(), SmtpServer::start(&[]), fixed_pool(4));
    let mail = Mail::builder("127.0.0.1", "me@example.com").port(server.port).to("ops@example.com");
    let watchdog = Watchdog::builder().sink(mail.build().unwrap()).start().unwrap();
    let restart = Threshold::new(0.5).unwrap().subject("Restart");
    // The window is wide so that a loaded machine cannot split the four.
    let policy =
        Policy::new(LIMIT).mail_timeouts(true).restart_threshold(restart).window(3 * LIMIT);
    let watch = watchdog.watch("context/shop/base", pool.clone(), policy);

    let stuck: Vec<_> = (0..4).map(|n| block(&pool, format!("GET /stuck/{n}"))).collect();
    assert_eq!(result(pool.submit(|| "fifth").unwrap()), "fifth");
    eventually("four replacements", || pool.stats().workers == 8);

    let mail = server.next_mail();
    assert_eq!(mail["headers"]["Subject"], "Blocked workers in pool context/shop/base");
    let body = mail["body"].as_str().unwrap();
    for n in 0..4 {
        assert!(
            body.contains(&format!("GET /stuck/{n}; activity: waiting for the ledger")),
            "{body}"
        );
    }
    assert_eq!(body.contains("kernel: sleeping"), cfg!(target_os = "linux"), "{body}");
    assert_eq!(server.next_mail()["headers"]["Subject"], "Restart");
    log.wait_for(&[
        "ERROR",
        "context/shop/base has 4 of 4",
        "restart of the server is recommended",
    ]);
    assert!(watch.status().restart_recommended());

    drop(stuck);
    eventually("the surplus to retire", || pool.stats().workers == 4);
    for mail in [server.next_mail(), server.next_mail()] {
        assert!(mail["headers"]["Subject"].as_str().unwrap().starts_with("Recovered: "), "{mail}");
    }
    assert!(!watch.status().restart_recommended());
    watchdog.stop();
    assert_eq!(server.finish(), [""; 0]);
}

#[test]
fn replacements_that_block_are_replaced_up_to_the_ceiling() {
    let (pool, watchdog) = (fixed_pool(2), quick_watchdog());
    let policy = Policy::new(Duration::from_millis(10)).max_replacements(3);
    let watch = watchdog.watch("ceiling", pool.clone(), policy);
    let _stuck: Vec<_> = (0..8).map(|n| block(&pool, n)).collect();
    eventually("five blocked workers", || watch.status().blocked_tasks().len() == 5);
    assert_eq!((watch.status().replacements(), pool.stats().peak, pool.queued()), (3, 5, 3));
}

#[test]
fn an_irreplaceable_worker_is_reported_but_not_replaced() {
    let (pool, watchdog) = (fixed_pool(3), quick_watchdog());
    let _stuck = [block(&pool, "proxy"), block(&pool, "proxy"), block(&pool, 7)];
    let has_subject = |worker: &cofferdam_pool::Worker| worker.task()?.subject();
    eventually("the tasks", || pool.workers().iter().filter_map(has_subject).count() == 3);

    let watched = WatchedPool::new(pool.clone()).irreplaceable(|it| (it as &dyn Any).is::<&str>());
    let watch = watchdog.watch("proxy", watched, Policy::new(Duration::from_millis(10)));
    eventually("three blocked workers", || watch.status().blocked_tasks().len() == 3);
    eventually("one replacement", || pool.stats().workers == 4);
    assert_eq!(watch.status().replacements(), 1);
}

#[test]
fn an_interrupt_ends_a_sleep_after_the_limit_and_not_before() {
    let (pool, watchdog) = (fixed_pool(1), Watchdog::builder().start().unwrap());
    let _watch = watchdog.watch("sleepy", pool.clone(), Policy::new(LIMIT).interrupt(true));
    let start = Instant::now();
    assert!(result(pool.submit(|| task::sleep(Duration::from_secs(60))).unwrap()).is_err());
    assert!(start.elapsed() > LIMIT);
}

#[test]
fn an_interrupt_never_reaches_the_next_task() {
    let (pool, watchdog, limit) = (fixed_pool(1), quick_watchdog(), Duration::from_millis(2));
    let policy = Policy::new(limit).interrupt(true).max_replacements(0);
    let _watch = watchdog.watch("racing", pool.clone(), policy);
    let mut judged = 0;
    for round in 0..150 {
        let first = pool.submit(move || {
            std::thread::sleep(limit + Duration::from_micros(round * 20));
            Instant::now()
        });
        let second = pool.submit(|| {
            let _unwatched = task::unwatched();
            (Instant::now(), task::sleep(Duration::from_millis(2)))
        });
        let (first_ended, (unwatched_from, slept)) =
            (result(first.unwrap()), result(second.unwrap()));
        // A loaded machine can keep the second task past the limit in its own right.
        if unwatched_from - first_ended < limit {
            assert_eq!(slept, Ok(()), "round {round}");
            judged += 1;
        }
    }
    assert!(judged > 0);
}

#[test]
fn streams_that_report_progress_or_are_exempt_are_not_blocked() {
    let (log, pool, watchdog) = (Log::capture(), fixed_pool(3), quick_watchdog());
    let watch = watchdog.watch("streams", pool.clone(), Policy::new(2 * LIMIT));
    let done = Arc::new(AtomicBool::new(false));
    for exempt in [true, false] {
        let done = Arc::clone(&done);
        let stream = move || {
            let _unwatched = exempt.then(task::unwatched);
            while !done.load(Ordering::Relaxed) && task::sleep(Duration::from_millis(5)).is_ok() {
                if !exempt {
                    task::progress();
                }
            }
        };
        pool.execute(stream).unwrap();
    }
    let _stuck = block(&pool, "GET /stuck");
    log.wait_for(&["Pool streams has 1 of 3 workers blocked"]);
    log.wait_for(&["Blocked worker in pool streams", "GET /stuck"]);
    assert_eq!(watch.status().blocked_tasks().len(), 1);
    done.store(true, Ordering::Relaxed);
}
