//! A rejection handler that logs the state of the pool, and drops the task.

use std::error::Error;
use std::thread;
use std::time::Duration;

use cofferdam_pool::{Policy, Pool, Queue, Task};

fn log(_dropped: Task, pool: &Pool) {
    let stats = pool.stats();
    eprintln!("{} is full: active={} queued={}", pool.name(), stats.active, stats.queued);
}

fn main() -> Result<(), Box<dyn Error>> {
    let pool = Pool::builder("thumbnails")
        .workers(1..=2)
        .queue(Queue::Bounded(2))
        .rejection(Policy::custom(log))
        .build()?;

    let render = || thread::sleep(Duration::from_millis(100));
    let handles = (0..6).map(|_| pool.submit(render)).collect::<Result<Vec<_>, _>>()?;
    for (image, handle) in handles.into_iter().enumerate() {
        match handle.join() {
            Ok(()) => println!("image {image}: rendered"),
            Err(error) => println!("image {image}: {error}"),
        }
    }
    Ok(())
}
