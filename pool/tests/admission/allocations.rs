//! What the steps that run for each request allocate.

use std::sync::mpsc;

use allocation_counter::measure;
use cofferdam_pool::Pool;
use cofferdam_pool::admission::{Ending, Settings, Shares};

use crate::support::Fixture;

#[test]
fn a_request_that_starts_at_once_allocates_nothing() {
    for auto_fence in [false, true] {
        let mut pool = Fixture::new(Settings::new(4).auto_fence(auto_fence));
        pool.teach(7);
        let share = Shares::new(8).join();
        let counted = measure(|| {
            let _entry = pool.admission.enter(7, pool.now).unwrap();
            pool.start(7).finish(Ending::Answered, pool.now);
            assert!(share.try_take(1));
            share.give_back(1);
        });
        assert_eq!(counted.count_total, 0);
    }
}

#[test]
fn a_task_with_a_handle_takes_one_allocation() {
    let pool = Pool::builder("counted").workers(1..=1).timing(true).build().unwrap();
    let (_release, stuck) = mpsc::channel::<()>();
    pool.execute(move || _ = stuck.recv()).unwrap();
    let captured = [7_u64; 8];
    assert_eq!(measure(|| drop(pool.submit(move || captured).unwrap())).count_total, 1);
}
