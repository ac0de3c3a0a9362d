//! A crowd of clients that keeps requests waiting on a stuck route while something else is measured.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::Fleet;
use crate::bench::peers::Server;

pub(crate) const STUCK_REQUESTS: usize = 500;
const TICK: Duration = Duration::from_millis(50);

/// What a client does about a request that gets no good answer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// Sends one request, and waits for ever.
    Wait,
    /// Sends another after each answer.
    Retry,
    /// Also hangs up after this long, and sends another.
    GiveUpAfter(Duration),
}

pub(crate) struct Crowd {
    stay: Sender<()>,
    thread: JoinHandle<Result<usize>>,
    unread: usize,
}

impl Crowd {
    /// Sends the requests, and gives the server a second to read them.
    pub(crate) fn gather(server: &Server, path: &str, manner: Manner) -> Result<Self> {
        let mut fleet = Fleet::new(server.address, path)?;
        (0..STUCK_REQUESTS).try_for_each(|_| fleet.send())?;
        let (stay, staying) = mpsc::channel();
        let thread = thread::spawn(move || wait(fleet, manner, &staying));
        let start = Instant::now();
        loop {
            thread::sleep(4 * TICK);
            let unread = server.unread_connections()?;
            if unread == 0 || start.elapsed() > Duration::from_secs(1) {
                return Ok(Self { stay, thread, unread });
            }
        }
    }

    /// Hangs up. Returns how many requests the server had read at the start and still held.
    pub(crate) fn leave(self) -> Result<usize> {
        drop(self.stay);
        let waiting = self.thread.join().map_err(|_| anyhow!("the crowd's thread panicked"))??;
        Ok(waiting.saturating_sub(self.unread))
    }
}

fn wait(mut fleet: Fleet, manner: Manner, staying: &Receiver<()>) -> Result<usize> {
    loop {
        // Pacing the retries keeps the crowd from taking the CPU that is being measured.
        thread::sleep(TICK);
        let leaving = staying.try_recv() == Err(TryRecvError::Disconnected);
        fleet.receive(Duration::ZERO, drop)?;
        if leaving {
            return Ok(fleet.in_flight());
        }
        if let Manner::GiveUpAfter(patience) = manner {
            fleet.give_up(patience);
        }
        if manner != Manner::Wait {
            (fleet.in_flight()..STUCK_REQUESTS).try_for_each(|_| fleet.send())?;
        }
    }
}
