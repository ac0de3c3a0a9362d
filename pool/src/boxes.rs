//! Reuses the boxes of closures that are too large for a queue entry.
//!
//! A box that a producer allocates and a worker frees makes both wait for the allocator's lock. So
//! workers hand their empty boxes back to the producers, a batch at a time.

use std::cell::RefCell;
use std::hint::black_box;
use std::mem;

use crossbeam_deque::Injector;
use smallbox::SmallBox;

use crate::job::Runnable;

const BATCH: usize = 32;
/// With this many, a pool keeps at most 7 MiB.
const KEPT_BATCHES: usize = 1024;

/// Room for a closure in a box that can be reused.
pub(crate) type BoxSpace = [usize; 21];
pub(crate) type TaskBox = Box<Option<SmallBox<dyn Runnable, BoxSpace>>>;

thread_local! {
    /// The empty boxes of this thread, which suit any pool.
    static SPARE: RefCell<Vec<TaskBox>> = const { RefCell::new(Vec::new()) };
}

/// Batches of empty boxes. No guarantee rests on it, so loom need not see inside.
#[derive(Default)]
pub(crate) struct SpareBoxes(Injector<Vec<TaskBox>>);

impl SpareBoxes {
    #[inline]
    pub(crate) fn take(&self) -> TaskBox {
        let reused = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            spare.pop().or_else(|| {
                *spare = self.0.steal().success()?;
                // Writing them whole, in one go, lets the cache misses overlap.
                spare.iter_mut().for_each(|empty| **empty = black_box(None));
                spare.pop()
            })
        });
        reused.ok().flatten().unwrap_or_default()
    }

    /// Only workers call this, while their thread-local values are alive.
    #[inline]
    pub(crate) fn give_back(&self, empty: TaskBox) {
        SPARE.with_borrow_mut(|spare| {
            spare.push(empty);
            if spare.len() >= BATCH {
                let batch = mem::replace(spare, Vec::with_capacity(BATCH));
                if self.0.len() < KEPT_BATCHES {
                    self.0.push(batch);
                }
            }
        });
    }
}
