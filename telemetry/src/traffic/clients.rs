//! The clients that use the most, found in a fixed amount of memory.

use std::mem;
use std::time::{Duration, Instant};

use cofferdam_router::ClientId;
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use super::slices::Slices;
use super::{Counts, PerSelector, RATE_SPAN};

const SETS: usize = 128;
const SLOTS_IN_A_SET: usize = 4;

/// The clients of all pools together.
#[derive(Default)]
pub(crate) struct Clients {
    fresh: PerSelector<HeavyClients>,
    merged: Mutex<Slices<HeavyClients>>,
}

impl Clients {
    pub(crate) fn record(&self, client: ClientId, counts: &Counts) {
        let mut counts = *counts;
        // The rest of a long request's time lies before what the rates cover.
        counts.load.worker_time = counts.load.worker_time.min(RATE_SPAN);
        self.fresh.get_or_default().lock().add(client, &counts);
    }

    /// Call it once a second.
    pub(crate) fn tick(&self, now: Instant) {
        self.collect().advance(now, RATE_SPAN);
    }

    /// Returns the counts of the last seconds by the client's number, and the time that they cover.
    pub(super) fn latest(&self, now: Instant) -> (HashMap<u64, (ClientId, Counts)>, Duration) {
        let (slices, mut clients) = (self.collect(), HashMap::default());
        for slot in slices.last(now, RATE_SPAN).flat_map(|(_, table)| table.slots()) {
            clients.entry(slot.number).or_insert((slot.client, Counts::default())).1 +=
                &slot.counts;
        }
        (clients, slices.covered(now, RATE_SPAN))
    }

    fn collect(&self) -> MutexGuard<'_, Slices<HeavyClients>> {
        let mut slices = self.merged.lock();
        for fresh in &self.fresh {
            // The selector waits only for the swap.
            let mut taken = HeavyClients::default();
            mem::swap(&mut taken, &mut fresh.lock());
            taken.slots().for_each(|slot| slices.newest().add(slot.client, &slot.counts));
        }
        slices
    }
}

/// A weighted Misra-Gries summary in each set. A stranger wears down the lightest client of its
/// set, and takes that slot once nothing is left. So counts are never too high, and a client that
/// outweighs the rest of its set is never lost.
struct HeavyClients(Vec<[Option<Slot>; SLOTS_IN_A_SET]>);

#[derive(Clone, Copy)]
struct Slot {
    /// A keyed hash, so that nobody can choose a set.
    number: u64,
    client: ClientId,
    weight: Duration,
    counts: Counts,
}

impl Default for HeavyClients {
    fn default() -> Self {
        Self(vec![[None; SLOTS_IN_A_SET]; SETS])
    }
}

impl HeavyClients {
    fn add(&mut self, client: ClientId, counts: &Counts) {
        let (number, mut weight) = (client.number(), counts.weight());
        let set = &mut self.0[number as usize % SETS];
        if let Some(slot) = set.iter_mut().flatten().find(|slot| slot.number == number) {
            slot.weight += weight;
            slot.counts += counts;
            return;
        }
        let lightest = set.iter_mut().min_by_key(|slot| slot.as_ref().map(|it| it.weight));
        let lightest = lightest.expect("a set has slots");
        if let Some(slot) = lightest {
            if slot.weight > weight {
                return slot.weight -= weight;
            }
            weight -= slot.weight;
        }
        *lightest = Some(Slot { number, client, weight, counts: *counts });
    }

    fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.0.iter().flatten().flatten()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use cofferdam_router::RequestLabels;

    use super::*;
    use crate::traffic::Load;

    fn client(address: u32) -> ClientId {
        RequestLabels::of_address(Some(Ipv4Addr::from(address).into())).client().unwrap()
    }

    fn request(millis: u64) -> Counts {
        Counts { load: Load::of_one(Some(Duration::from_millis(millis))), ..Counts::default() }
    }

    #[test]
    fn a_busy_and_a_slow_client_stand_out_among_a_million_on_two_selectors() {
        let (clients, busy, slow) = (Clients::default(), client(1), client(2));
        std::thread::scope(|scope| {
            for first in [1 << 20, 2 << 20] {
                let clients = &clients;
                scope.spawn(move || {
                    for number in 0..500_000 {
                        clients.record(client(first + number), &request(2));
                        if number % 50 == 0 {
                            clients.record(busy, &request(2));
                        }
                        if number % 50_000 == 0 {
                            clients.record(slow, &request(5_000));
                        }
                    }
                });
            }
        });
        let (found, _) = clients.latest(Instant::now());
        assert!(found.len() <= SETS * SLOTS_IN_A_SET);
        let requests = |client: ClientId| found[&client.number()].1.load.requests;
        assert!((19_800..=20_000).contains(&requests(busy)), "{}", requests(busy));
        assert_eq!(requests(slow), 20);
    }
}
