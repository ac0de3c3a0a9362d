//! What the steps that run for each request allocate.

use std::sync::mpsc;

use allocation_counter::measure;
use cofferdam_pool::Pool;
use cofferdam_pool::admission::{Ending, LabelKind, Labels, Settings, Shares};

use crate::support::{Fixture, SECOND};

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

fn visit(pool: &mut Fixture, client: u64) {
    let labels = Labels::new(7).with(LabelKind::Client, client).with(LabelKind::Url, client);
    let place = pool.start(labels);
    pool.now += SECOND / 10_000;
    place.finish(Ending::Answered, pool.now);
}

#[test]
fn endless_new_clients_and_urls_take_bounded_memory_and_displace_no_regular_client() {
    assert_memory_is_bounded(60_000);
}

#[test]
fn a_million_new_clients_and_urls_do_so_too() {
    assert_memory_is_bounded(1_000_000);
}

/// Each comes twice, so that it competes with the regular clients for a lasting record.
fn assert_memory_is_bounded(clients: u64) {
    const REGULAR: u64 = 0;
    let mut pool = Fixture::new(Settings::at_most(4).auto_fence(true));
    (0..2000).for_each(|_| visit(&mut pool, REGULAR));
    let mut flood = |clients: std::ops::Range<u64>| {
        measure(|| clients.clone().flat_map(|it| [it, it]).for_each(|it| visit(&mut pool, it)))
    };
    let (first, later) = (flood(1..40_000), flood(40_000..clients));
    println!("{} bytes at most, and then {} allocations", first.bytes_max, later.count_total);
    assert!(first.bytes_max < 20_000_000, "{first:?}");
    assert_eq!(later.count_total, 0);
    let _place = pool.start(Labels::new(7).with(LabelKind::Client, REGULAR));
    pool.now += SECOND / 10;
    let clients = pool.admission.clients(pool.now);
    assert_eq!((clients[0].client, clients[0].usual_places > 0.0), (REGULAR, true));
}

#[test]
fn a_task_with_a_handle_takes_one_allocation() {
    let pool = Pool::builder("counted").workers(1..=1).timing(true).build().unwrap();
    let (_release, stuck) = mpsc::channel::<()>();
    pool.execute(move || _ = stuck.recv()).unwrap();
    let captured = [7_u64; 8];
    assert_eq!(measure(|| drop(pool.submit(move || captured).unwrap())).count_total, 1);
}
