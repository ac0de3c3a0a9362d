//! Steady requests through a front server, to two engines that are restarted in turn.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use rustix::process::Signal;

use super::{Client, Process, Reply, eventually};

/// Restarts each engine twice, and fails if any request to the demo handler at `/shop` does.
///
/// `start` runs engine 0 or 1, and `engine_of` tells which of them gave a reply.
pub(crate) fn restart_in_turn_under_load(
    front: SocketAddr,
    mut engines: [Process; 2],
    start: impl Fn(usize) -> Process,
    engine_of: fn(&Reply) -> usize,
) {
    let load = Load::default();
    thread::scope(|scope| {
        let _stop = StopOnDrop(&load);
        (0..6).for_each(|_| drop(scope.spawn(|| load.run(front, engine_of))));
        for turn in [0, 1, 0, 1] {
            load.await_answers_from(0);
            load.await_answers_from(1);
            engines[turn].signal(Signal::TERM);
            assert_eq!(engines[turn].exit_code(), Some(0));
            load.await_answers_from(1 - turn);
            engines[turn] = start(turn);
        }
        load.await_answers_from(1);
    });
    println!("the two engines answered {:?} requests", load.answers);
}

#[derive(Default)]
struct Load {
    answers: [AtomicUsize; 2],
    stopped: AtomicBool,
}

struct StopOnDrop<'a>(&'a Load);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stopped.store(true, SeqCst);
    }
}

impl Load {
    /// Sends only `POST`s, which a front server may not retry.
    fn run(&self, front: SocketAddr, engine_of: fn(&Reply) -> usize) {
        let _stop = StopOnDrop(self);
        let cases = [("/shop/echo", "order"), ("/shop/sleep?ms=20", "Hello, World!")];
        for (target, expected) in cases.iter().cycle().take_while(|_| !self.stopped.load(SeqCst)) {
            let request =
                format!("POST {target} HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\norder");
            let reply = Client::connect(front).send(request).reply();
            assert!(reply.status == 200 && reply.body == *expected, "{reply:?}");
            self.answers[engine_of(&reply)].fetch_add(1, SeqCst);
        }
    }

    fn await_answers_from(&self, engine: usize) {
        let goal = self.answers[engine].load(SeqCst) + 30;
        eventually("the engine has answered", || {
            assert!(!self.stopped.load(SeqCst), "a request failed");
            self.answers[engine].load(SeqCst) >= goal
        });
    }
}
