//! Dividing a resource among members.

use cofferdam_pool::admission::{Holder, Lease, Share, Shares};
use futures_lite::future::{block_on, poll_once};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn take_all(share: &Share) -> usize {
    while share.try_take(1) {}
    share.held()
}

#[test]
fn a_lone_member_may_use_everything() {
    for limit in [0, 1, 2, 7, 100] {
        let shares = Shares::new(limit);
        assert_eq!(take_all(&shares.join()), limit);
        assert_eq!(shares.used(), 0, "a member that leaves gives back what it held");
    }
}

#[test]
fn greedy_members_leave_each_other_member_its_reserve_and_nothing_unused() {
    let shares = Shares::new(160);
    let members = [(); 4].map(|()| shares.join());
    assert_eq!(members.each_ref().map(take_all), [130, 10, 10, 10]);
    members[1].give_back(10);
    assert_eq!(members.each_ref().map(take_all), [130, 10, 10, 10]);
}

#[test]
fn a_quarter_that_is_too_small_to_split_goes_to_members_that_hold_nothing() {
    let shares = Shares::new(8);
    let members: Vec<_> = (0..20).map(|_| shares.join()).collect();
    assert_eq!(members[..4].iter().map(take_all).collect::<Vec<_>>(), [6, 1, 1, 0]);
    members[0].give_back(1);
    assert!(!members[0].try_take(1) && !members[1].try_take(1));
    assert!(members[19].try_take(1));
}

#[test]
fn reserves_follow_the_members_and_the_limit() {
    let shares = Shares::new(80);
    let first = shares.join();
    take_all(&first);
    let second = shares.join();
    first.give_back(20);
    assert_eq!((take_all(&first), take_all(&second)), (70, 10));
    shares.set_limit(40);
    assert!(!first.try_take(1) && !second.try_take(1));
    shares.set_limit(160);
    drop(second);
    assert_eq!(take_all(&first), 160);
}

#[test]
fn headroom_serves_members_that_join_when_all_else_is_taken() {
    let shares = Shares::with_headroom(320, 1);
    let early = [(); 2].map(|()| shares.join());
    assert_eq!(early.each_ref().map(take_all), [240, 40]);
    let late = [(); 2].map(|()| shares.join());
    assert_eq!(late.each_ref().map(take_all), [5, 5]);
}

#[test]
fn headroom_serves_a_member_whose_reserve_is_smaller_than_one_take() {
    let shares = Shares::with_headroom(8000, 100);
    let members: Vec<_> = (0..1000).map(|_| shares.join()).collect();
    take_all(&members[0]);
    assert!(members[1].try_take(100) && !members[1].try_take(1));
}

#[test]
fn extreme_amounts_do_not_corrupt_the_counts() {
    let shares = Shares::new(10);
    let share = shares.join();
    assert!(!share.try_take(usize::MAX));
    let lease = share.lease(Holder::default());
    lease.grow_anyway(15);
    assert!(share.try_take(0) && !share.try_take(1));
    share.give_back(usize::MAX);
    assert_eq!(share.held(), 15, "only its lease gives those back");
    lease.shrink(usize::MAX);
    assert_eq!((share.held(), shares.used()), (0, 0));
    shares.set_limit(usize::MAX);
    assert!(share.try_take(1 << 30));
}

fn lease_all(share: &Share, route: u64, client: u64) -> Lease {
    let lease = share.lease(Holder { route, client });
    while lease.try_grow(1) {}
    lease
}

#[test]
fn the_largest_holder_is_refused_first() {
    let share = Shares::new(900).join();
    let greedy = lease_all(&share, 1, 1);
    assert_eq!(greedy.units(), 800);
    // Each lease is dropped before the next is taken.
    let room =
        [(1, 2), (2, 1), (2, 2)].map(|(route, client)| lease_all(&share, route, client).units());
    assert_eq!(room, [45, 45, 89]);
}

#[test]
fn a_client_on_many_routes_and_a_route_with_many_clients_both_leave_room() {
    for holder in [|it| Holder { route: it, client: 1 }, |it| Holder { route: 1, client: it }] {
        let share = Shares::new(170).join();
        let leases: Vec<_> = (2..500).filter_map(|it| share.try_lease_one(holder(it))).collect();
        assert_eq!(leases.len(), 160);
    }
}

#[test]
fn a_client_limit_holds_for_each_client_alone() {
    let share = Shares::new(usize::MAX).join();
    share.shares().set_client_limit(Some(3));
    assert_eq!([1, 2].map(|client| lease_all(&share, 0, client)).map(|it| it.units()), [3, 3]);
}

#[test]
fn waiters_are_served_oldest_first_but_not_behind_a_larger_holder() {
    let share = Shares::new(18).join();
    let (_greedy, rest) = (lease_all(&share, 1, 1), lease_all(&share, 0, 0));
    let wait = |it| Box::pin(share.lease_one(Holder { route: it, client: it }));
    let mut waiters = [1, 3, 2].map(wait);
    let mut poll = |index: usize| block_on(poll_once(&mut waiters[index]));
    assert!((0..3).all(|index| poll(index).is_none()));
    rest.shrink(1);
    assert!(share.try_lease_one(Holder::default()).is_none(), "it was handed over");
    assert!(poll(0).is_none() && poll(2).is_none());
    drop(poll(1).unwrap());
    assert!(poll(2).is_some() && poll(0).is_none());
}

#[test]
fn a_member_that_fills_its_reserve_frees_what_was_kept_for_it() {
    let takes: [fn(&Share, &Lease); 3] = [
        |share, _| assert!(share.try_take(1)),
        |_, lease| assert!(lease.try_grow(1)),
        |_, lease| block_on(lease.grow(1)),
    ];
    for take_one in takes {
        let shares = Shares::new(80);
        let (small, large) = (shares.join(), shares.join());
        assert!(small.try_take(9));
        assert_eq!(take_all(&large), 61);
        let mut waiter = Box::pin(large.lease_one(Holder::default()));
        assert!(block_on(poll_once(&mut waiter)).is_none());
        let lease = small.lease(Holder::default());
        take_one(&small, &lease);
        assert!(block_on(poll_once(&mut waiter)).is_some());
    }
}

#[test]
fn units_that_are_kept_between_leases_are_free_for_anyone_and_under_any_limit() {
    let lease_many = |share: &Share, most| -> Vec<_> {
        let holder = Holder { route: 1, client: 1 };
        std::iter::from_fn(|| share.try_lease_one(holder)).take(most).collect()
    };
    let shares = Shares::new(800);
    let (first, second) = (shares.join(), shares.join());
    drop(lease_many(&first, 90));
    drop(lease_many(&first, 90));
    assert_eq!((first.held(), shares.used(), first.given_back()), (0, 0, 180));
    assert_eq!(take_all(&second), 700);
    second.give_back(700);

    drop(lease_many(&first, 90));
    shares.set_limit(8);
    assert_eq!(lease_many(&first, 90).len(), 7);

    shares.set_limit(800);
    drop(lease_many(&first, 90));
    let inherited = second.lease(Holder::default());
    inherited.grow_anyway(800);
    assert!(lease_many(&first, 1).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_take_within_the_reserve_succeeds_and_none_passes_the_limit(
        limit in 16..400_usize,
        steps in prop::collection::vec((0..4_usize, prop::bool::weighted(0.7), 1..40_usize), 0..100),
    ) {
        let shares = Shares::new(limit);
        let members = [(); 4].map(|()| shares.join());
        let (mut held, reserve) = ([0; 4], limit / 16);
        for (member, takes, units) in steps {
            if takes {
                let mut after = held;
                after[member] += units;
                let taken = members[member].try_take(units);
                let fits = after.map(|held| held.max(reserve)).iter().sum::<usize>() <= limit;
                prop_assert!(fits || !taken, "it took another member's reserve");
                prop_assert!(taken || after[member] > reserve, "it was denied its own reserve");
                held = if taken { after } else { held };
            } else {
                members[member].give_back(units);
                held[member] = held[member].saturating_sub(units);
            }
            prop_assert_eq!(members.each_ref().map(Share::held), held);
            prop_assert_eq!(shares.used(), held.iter().sum::<usize>());
        }
    }
}
