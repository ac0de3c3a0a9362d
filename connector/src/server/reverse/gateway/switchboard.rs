//! Pairs idle links with waiting requests, the longest waiting of each first.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::link::Turn;
use crate::reactor::{after, now, timeout};

/// A link that closes is dialled again at once, so the loss of the last one is believed only after this.
const REDIAL_TIME: Duration = Duration::from_secs(1);

/// Why a request gets no link.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("no engine is registered")]
    NoEngine,
    #[error("every link to an engine is busy, and the queue is full")]
    QueueFull,
    #[error("no link to an engine came free in time")]
    WaitedTooLong,
}

/// A request's place in the queue, which it keeps if a link closes under it.
#[derive(Clone, Copy)]
pub(super) struct Ticket {
    number: u64,
    deadline: Instant,
}

pub(super) struct Switchboard {
    max_queue: usize,
    max_queue_wait: Duration,
    board: Mutex<Board>,
}

/// One of `idle` and `waiting` is always empty. Their keys are in order of arrival.
#[derive(Default)]
struct Board {
    idle: BTreeMap<u64, Turn>,
    waiting: BTreeMap<u64, oneshot::Sender<Turn>>,
    arrivals: u64,
    links: usize,
    last_departure: Option<Instant>,
}

impl Board {
    fn next_number(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn expects_links(&self) -> Result<(), Refusal> {
        let redialling = self.last_departure.is_some_and(|at| now() < at + REDIAL_TIME);
        (self.links > 0 || redialling).then_some(()).ok_or(Refusal::NoEngine)
    }
}

impl Switchboard {
    pub(super) fn new(max_queue: usize, max_queue_wait: Duration) -> Self {
        Self { max_queue, max_queue_wait, board: Mutex::default() }
    }

    pub(super) fn links(&self) -> usize {
        self.board.lock().links
    }

    pub(super) fn queued(&self) -> usize {
        self.board.lock().waiting.len()
    }

    /// Counts a link for as long as the result lives.
    pub(super) fn join(&self) -> Member<'_> {
        self.board.lock().links += 1;
        Member { board: &self.board, number: 0 }
    }

    pub(super) fn ticket(&self) -> Ticket {
        let number = self.board.lock().next_number();
        Ticket { number, deadline: after(now(), self.max_queue_wait) }
    }

    pub(super) async fn turn(&self, ticket: Ticket) -> Result<Turn, Refusal> {
        let mut granted = {
            let mut board = self.board.lock();
            if let Some((_, turn)) = board.idle.pop_first() {
                return Ok(turn);
            }
            board.expects_links()?;
            if board.waiting.len() >= self.max_queue {
                return Err(Refusal::QueueFull);
            }
            let (grant, granted) = oneshot::channel();
            board.waiting.insert(ticket.number, grant);
            granted
        };
        let _place = Place { board: &self.board, number: ticket.number };
        while now() < ticket.deadline {
            let wait = (ticket.deadline - now()).min(REDIAL_TIME);
            if let Some(turn) = timeout(wait, &mut granted).await {
                return turn.map_err(|_| Refusal::NoEngine);
            }
            self.board.lock().expects_links()?;
        }
        Err(Refusal::WaitedTooLong)
    }
}

/// Takes a request that gives up out of the queue.
struct Place<'a> {
    board: &'a Mutex<Board>,
    number: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.board.lock().waiting.remove(&self.number);
    }
}

/// One link's standing on the switchboard.
pub(super) struct Member<'a> {
    board: &'a Mutex<Board>,
    /// The key of its latest offer.
    number: u64,
}

impl Member<'_> {
    pub(super) fn offer(&mut self, turn: Turn) {
        let mut board = self.board.lock();
        if let Some((_, grant)) = board.waiting.pop_first() {
            // A turn that nobody takes is dropped, and its link offers another.
            drop(grant.send(turn));
        } else {
            self.number = board.next_number();
            board.idle.insert(self.number, turn);
        }
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let mut board = self.board.lock();
        board.idle.remove(&self.number);
        board.links -= 1;
        board.last_departure = Some(now());
    }
}
