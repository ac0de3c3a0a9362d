//! A rejection handler that passes the overflow to a second pool. Handles follow their tasks.

use std::error::Error;
use std::thread;
use std::time::Duration;

use cofferdam_pool::{Policy, Pool, Queue};

fn main() -> Result<(), Box<dyn Error>> {
    let overflow = Pool::builder("overflow").workers(0..=1).queue(Queue::Bounded(100)).build()?;
    let spill = Policy::custom(move |task, _| {
        // If this pool refuses too, the task is dropped and its handle says so.
        if let Err(rejected) = overflow.execute(|| task.run()) {
            eprintln!("{rejected}");
        }
    });
    let pool =
        Pool::builder("orders").workers(2..=2).queue(Queue::None).rejection(spill).build()?;

    let ship = || {
        thread::sleep(Duration::from_millis(100));
        thread::current().name().unwrap_or_default().to_owned()
    };
    let handles = (0..4).map(|_| pool.submit(ship)).collect::<Result<Vec<_>, _>>()?;
    for (order, handle) in handles.into_iter().enumerate() {
        println!("order {order}: shipped by {}", handle.join()?);
    }
    Ok(())
}
