//! Closures that are stored in the queue's slots, and those that do not fit there.

use std::sync::{Arc, mpsc};

use allocation_counter::measure;
use cofferdam_pool::{Pool, Queue, Task};

use crate::support::{Gate, PATIENCE, finish, sized};

/// The allocations of queueing 1,000 closures that capture `WORDS` words, which then run.
fn allocations_of_a_burst<const WORDS: usize>(pool: &Pool) -> u64 {
    let (gate, numbers) = (Gate::holding(pool, 1), [7_u64; WORDS]);
    let counts = measure(|| {
        for _ in 0..1000 {
            pool.execute(move || assert_eq!(numbers, [7; WORDS])).unwrap();
        }
    });
    gate.open();
    pool.submit(|| ()).unwrap().join().unwrap();
    counts.count_total
}

#[test]
fn a_small_closure_needs_no_allocation_of_its_own() {
    let pool = sized(1..=1, Queue::Unbounded).timing(true).build().unwrap();
    // The queue allocates a block for 63 entries.
    assert!(allocations_of_a_burst::<3>(&pool) <= 16);
}

#[test]
fn the_box_of_a_larger_closure_is_reused() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let [first, second] = [(); 2].map(|()| allocations_of_a_burst::<20>(&pool));
    assert!(first >= 1000 && second < 64, "{first}, then {second}");
}

#[test]
fn a_closure_of_any_size_is_run_once_or_dropped_once() {
    #[repr(align(128))]
    struct Aligned(u8);

    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    let (owner, (sender, results)) = (Arc::new(()), mpsc::channel());
    let sender = Arc::new(sender);
    let queue_four = || {
        let [a, b, c, d] = [(); 4].map(|()| Arc::new((Arc::clone(&owner), Arc::clone(&sender))));
        let (large, aligned, boxed) = ([2; 500], Aligned(3), [4; 100]);
        pool.execute(move || a.1.send(1).unwrap()).unwrap();
        pool.execute(move || b.1.send(large[499]).unwrap()).unwrap();
        pool.execute(move || c.1.send({ aligned }.0).unwrap()).unwrap();
        pool.execute(move || d.1.send(boxed[99]).unwrap()).unwrap();
    };
    let gate = Gate::holding(&pool, 1);
    queue_four();
    let taken: Vec<Task> = pool.take_queued();
    taken.into_iter().for_each(Task::run);
    queue_four();
    drop(pool.take_queued());
    queue_four();
    gate.open();
    finish(&pool);
    assert_eq!(Vec::from_iter(results.try_iter()), [1, 2, 3, 4, 1, 2, 3, 4]);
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
