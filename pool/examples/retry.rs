//! A rejection handler that tries again after longer and longer pauses, and then gives up.
//!
//! A producer that only needs to wait for room can call `Pool::submit_timeout` instead.

use std::error::Error;
use std::thread;
use std::time::Duration;

use cofferdam_pool::{Policy, Pool, Queue, Task};

fn retry(task: Task, pool: &Pool) {
    let mut run = || task.run();
    for pause in [10, 20, 40, 80, 160].map(Duration::from_millis) {
        eprintln!("{} is full; trying again in {pause:?}", pool.name());
        thread::sleep(pause);
        // Unlike `execute`, this gives the task back and does not call the handler again.
        match pool.execute_timeout(run, Duration::ZERO) {
            Ok(()) => return,
            Err(rejected) => run = rejected.into_task(),
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = Pool::builder("mail")
        .workers(1..=1)
        .queue(Queue::None)
        .rejection(Policy::custom(retry))
        .build()?;

    let send = || thread::sleep(Duration::from_millis(50));
    let handles = (0..3).map(|_| pool.submit(send)).collect::<Result<Vec<_>, _>>()?;
    for (letter, handle) in handles.into_iter().enumerate() {
        handle.join()?;
        println!("letter {letter}: sent");
    }
    Ok(())
}
