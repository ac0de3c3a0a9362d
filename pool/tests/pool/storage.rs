//! Closures that are stored in the queue's slots, and those that do not fit there.

use std::sync::{Arc, mpsc};

use allocation_counter::measure;
use cofferdam_pool::{Queue, Task};

use crate::support::{Gate, PATIENCE, eventually, finish, sized};

#[test]
fn a_small_closure_is_queued_with_no_allocation() {
    let pool = sized(1..=1, Queue::Unbounded).timing(true).build().unwrap();
    let (small, large) = ([7_u64; 3], [7_u64; 8]);
    let burst = || {
        let gate = Gate::holding(&pool, 1);
        let counts = measure(|| {
            for _ in 0..1000 {
                pool.execute(move || assert_eq!(small, [7; 3])).unwrap();
            }
        });
        gate.open();
        eventually("the queue is empty", || pool.queued() == 0);
        counts.count_total
    };
    // Each of its two lists grows once.
    let later = Vec::from_iter((0..10).map(|_| burst()));
    assert!(later.iter().filter(|count| **count > 0).count() <= 3, "{later:?}");
    assert_eq!(measure(|| pool.execute(move || assert_eq!(large, [7; 8])).unwrap()).count_total, 1);
}

#[test]
fn a_closure_of_any_size_is_run_once_or_dropped_once() {
    #[repr(align(128))]
    struct Aligned(u8);

    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let (owner, (sender, results)) = (Arc::new(()), mpsc::channel());
    let sender = Arc::new(sender);
    let queue_three = || {
        let [a, b, c] = [(); 3].map(|()| Arc::new((Arc::clone(&owner), Arc::clone(&sender))));
        let (large, aligned) = ([2; 500], Aligned(3));
        pool.execute(move || a.1.send(1).unwrap()).unwrap();
        pool.execute(move || b.1.send(large[499]).unwrap()).unwrap();
        pool.execute(move || c.1.send({ aligned }.0).unwrap()).unwrap();
    };
    let gate = Gate::holding(&pool, 1);
    queue_three();
    let taken: Vec<Task> = pool.take_queued();
    taken.into_iter().for_each(Task::run);
    queue_three();
    drop(pool.take_queued());
    queue_three();
    gate.open();
    finish(&pool);
    assert_eq!(Vec::from_iter(results.try_iter()), [1, 2, 3, 1, 2, 3]);
    assert_eq!(Arc::strong_count(&owner), 1);
}

#[test]
fn a_task_is_send_and_unpin() {
    fn run_elsewhere(task: impl Into<Task> + Send + Unpin + 'static) {
        std::thread::spawn(move || task.into().run());
    }

    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let (gate, (sender, ran)) = (Gate::holding(&pool, 1), mpsc::channel());
    pool.execute(move || sender.send(()).unwrap()).unwrap();
    run_elsewhere(pool.take_queued().remove(0));
    ran.recv_timeout(PATIENCE).unwrap();
    gate.open();
}
