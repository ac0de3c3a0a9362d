//! A first-in, first-out queue for many producers and consumers, which reuses its memory.
//!
//! A linked queue allocates and frees a block for every few items. The allocator hands that memory
//! back to the system after each burst, and the page faults then halve a pool's rate.
//!
//! So items go into a ring. A producer that finds it full closes it and moves on to a larger one.
//! Consumers follow once the closed ring is empty, which keeps the order. The last stage is a linked
//! queue, which bounds the memory that stays allocated.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use concurrent_queue::{ConcurrentQueue, PopError};

/// The largest holds what a producer pushes in one time slice, while it shares a core with a worker.
const RING_SIZES: [usize; 7] = [32, 128, 512, 2048, 8192, 32_768, 131_072];

pub(crate) struct Fifo<T> {
    /// Each is made when it is first needed.
    stages: [OnceLock<Box<ConcurrentQueue<T>>>; RING_SIZES.len() + 1],
    /// Every stage before this one is closed and empty.
    front: AtomicUsize,
}

impl<T> Fifo<T> {
    pub(crate) fn new() -> Self {
        Self { stages: Default::default(), front: AtomicUsize::new(0) }
    }

    // Inlined, like its callers, because each further call would copy the item once more.
    #[inline(always)]
    pub(crate) fn push(&self, mut item: T) {
        let mut index = self.front.load(Acquire);
        loop {
            let stage = self.stages[index].get_or_init(|| new_stage(index));
            match stage.push(item) {
                Ok(()) => return,
                Err(refused) => {
                    if refused.is_full() {
                        stage.close();
                    }
                    item = refused.into_inner();
                }
            }
            index += 1;
        }
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<T> {
        let mut index = self.front.load(Acquire);
        loop {
            match self.stages[index].get()?.pop() {
                Ok(item) => return Some(item),
                Err(PopError::Empty) => return None,
                Err(PopError::Closed) => index += 1,
            }
            self.front.fetch_max(index, Release);
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.stages_in_use().map(ConcurrentQueue::len).sum()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.stages_in_use().all(ConcurrentQueue::is_empty)
    }

    fn stages_in_use(&self) -> impl Iterator<Item = &ConcurrentQueue<T>> {
        self.stages[self.front.load(Acquire)..].iter().map_while(|stage| Some(&**stage.get()?))
    }
}

#[cold]
fn new_stage<T>(index: usize) -> Box<ConcurrentQueue<T>> {
    let ring = RING_SIZES.get(index).map(|&size| ConcurrentQueue::bounded(size));
    Box::new(ring.unwrap_or_else(ConcurrentQueue::unbounded))
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::{iter, thread};

    use super::*;

    #[test]
    fn the_order_and_the_length_hold_through_every_stage() {
        let (fifo, count) = (Fifo::new(), 2 * RING_SIZES.iter().sum::<usize>());
        for number in 0..count {
            fifo.push(2 * number);
            fifo.push(2 * number + 1);
            assert_eq!(fifo.pop(), Some(number));
            assert_eq!((fifo.len(), fifo.is_empty()), (number + 1, false));
        }
        assert!(iter::from_fn(|| fifo.pop()).eq(count..2 * count));
        assert_eq!((fifo.len(), fifo.is_empty()), (0, true));
        assert_eq!(fifo.front.load(Acquire), RING_SIZES.len());
    }

    #[test]
    fn an_item_behind_a_closed_and_empty_ring_is_seen() {
        let fifo = Fifo::new();
        for number in 0..=RING_SIZES[0] {
            fifo.push(number);
        }
        assert!((0..RING_SIZES[0]).all(|number| fifo.pop() == Some(number)));
        assert!(!fifo.is_empty());
        assert_eq!(fifo.pop(), Some(RING_SIZES[0]));
    }

    #[test]
    fn threads_that_race_a_change_of_ring_lose_nothing_and_keep_their_order() {
        const THREADS: usize = 3;
        const EACH: usize = 3000;
        for _ in 0..50 {
            let (fifo, start) = (Fifo::new(), Barrier::new(THREADS));
            let push_and_pop = |thread| {
                start.wait();
                let step = |number| {
                    fifo.push((thread, 2 * number));
                    fifo.push((thread, 2 * number + 1));
                    fifo.pop().expect("every thread has pushed more than it has popped")
                };
                Vec::from_iter((0..EACH).map(step))
            };
            let mut taken = thread::scope(|scope| {
                let threads = [0, 1, 2].map(|thread| scope.spawn(move || push_and_pop(thread)));
                Vec::from(threads.map(|thread| thread.join().unwrap()))
            });
            taken.push(iter::from_fn(|| fifo.pop()).collect());
            for thread in 0..THREADS {
                let from_thread = |item: &&(usize, usize)| item.0 == thread;
                assert!(taken.iter().all(|items| items.iter().filter(from_thread).is_sorted()));
                let mut numbers = Vec::from_iter(taken.iter().flatten().filter(from_thread));
                numbers.sort();
                assert!(numbers.iter().map(|item| item.1).eq(0..2 * EACH));
            }
        }
    }
}
