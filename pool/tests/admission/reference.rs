//! Random scripts. Without fences admission must match a plain list; with them it must keep its
//! counts, wake every waiter that it decides, and never keep every place free.

use std::time::Duration;

use cofferdam_pool::admission::{
    Ending, Entry, Label, LabelKind, Labels, Place, Refusal, Settings,
};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::support::{Fixture, SECOND, Watched};

const MAX_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
enum Step {
    Enter(Labels),
    Occupy(u64),
    End(Index, Option<Ending>),
    Poll(Index),
    Progress(Index),
    Withdraw(Index),
    Configure { places: usize, queue: usize, auto_fence: bool },
    PassSecond,
    Forget(u64),
    Close,
}

fn script(endings: &'static [Ending], fences: f64) -> impl Strategy<Value = Vec<Step>> {
    let ending = prop::option::of(prop::sample::select(endings));
    let configure = (0..6_usize, 0..8_usize, prop::bool::weighted(fences));
    let labels = (0..4_u64, 0..3_u64, 0..3_u64).prop_map(|(route, client, url)| {
        Labels::new(route)
            .with(LabelKind::Client, client)
            .with(LabelKind::Url, url)
            .mixed_route((route == 0).then_some(1))
    });
    let step = prop_oneof![
        120 => labels.prop_map(Step::Enter),
        3 => (0..4_u64).prop_map(Step::Occupy),
        50 => (any::<Index>(), ending).prop_map(|(index, ending)| Step::End(index, ending)),
        50 => any::<Index>().prop_map(Step::Poll),
        10 => any::<Index>().prop_map(Step::Progress),
        15 => any::<Index>().prop_map(Step::Withdraw),
        8 => configure.prop_map(|(places, queue, auto_fence)| Step::Configure { places, queue, auto_fence }),
        40 => Just(Step::PassSecond),
        5 => (0..4_u64).prop_map(Step::Forget),
        1 => Just(Step::Close),
    ];
    prop::collection::vec(step, 0..120)
}

/// What a step showed: a place, a refusal, or nothing yet.
type Seen = Option<Result<(), Refusal>>;

struct Real {
    pool: Fixture,
    places: Vec<Place>,
    waiters: Vec<Watched>,
}

impl Real {
    fn new(auto_fence: bool) -> Self {
        let settings = Settings::new(3).queue(4).max_wait(MAX_WAIT).auto_fence(auto_fence);
        Self { pool: Fixture::new(settings), places: Vec::new(), waiters: Vec::new() }
    }

    fn apply(&mut self, step: &Step) -> Seen {
        let (admission, now) = (&self.pool.admission, self.pool.now);
        match *step {
            Step::Enter(labels) => return self.enter(labels),
            Step::Occupy(route) => self.places.push(admission.occupy(route, now)),
            Step::End(index, ending) if !self.places.is_empty() => {
                let place = self.places.remove(index.index(self.places.len()));
                if let Some(ending) = ending {
                    place.finish(ending, now);
                }
            }
            Step::Poll(index) if !self.waiters.is_empty() => {
                return self.poll(index.index(self.waiters.len()));
            }
            Step::Withdraw(index) if !self.waiters.is_empty() => {
                self.waiters.remove(index.index(self.waiters.len()));
            }
            Step::Configure { places, queue, auto_fence } => {
                let settings = Settings::new(places).queue(queue).max_wait(MAX_WAIT);
                admission.configure(settings.auto_fence(auto_fence), now);
            }
            Step::Progress(index) if !self.places.is_empty() => {
                let place = index.get(&self.places);
                place.progress(now);
                place.add_label(Label::new(LabelKind::Operation, 0), now);
            }
            Step::PassSecond => drop(self.pool.pass(1)),
            Step::Forget(route) => admission.forget(route),
            Step::Close => admission.close(),
            _ => {}
        }
        None
    }

    fn enter(&mut self, labels: Labels) -> Seen {
        let (admission, now) = (&self.pool.admission, self.pool.now);
        let (foretold, entry) = (admission.check(labels, now), admission.enter(labels, now));
        assert_eq!(foretold.err(), entry.as_ref().err().copied());
        match entry {
            Ok(Entry::Admitted(place)) => self.places.push(place),
            Ok(Entry::Queued(waiter)) => {
                let mut watched = Watched::new(waiter);
                let Some(outcome) = watched.poll(now) else {
                    self.waiters.push(watched);
                    return None;
                };
                self.places.push(outcome.unwrap());
            }
            Err(refusal) => return Some(Err(refusal)),
        }
        Some(Ok(()))
    }

    fn poll(&mut self, index: usize) -> Seen {
        let (watched, now) = (&mut self.waiters[index], self.pool.now);
        let is_due = watched.is_woken() || now >= watched.waiter.deadline();
        let outcome = watched.poll(now)?;
        assert!(is_due, "the waiter was decided and not woken");
        self.waiters.remove(index);
        Some(outcome.map(|place| self.places.push(place)))
    }
}

#[derive(Default)]
struct Reference {
    places: usize,
    queue: usize,
    closed: bool,
    held: usize,
    /// Oldest first: how long each has waited, and its outcome if it has one.
    waiters: Vec<(Duration, Seen)>,
}

impl Reference {
    fn count(&self, outcome: Seen) -> usize {
        self.waiters.iter().filter(|waiter| waiter.1 == outcome).count()
    }

    fn running(&self) -> usize {
        self.held + self.count(Some(Ok(())))
    }

    fn apply(&mut self, step: &Step) -> Seen {
        let mut seen = None;
        match *step {
            Step::Enter(_) if self.closed => seen = Some(Err(Refusal::Closed)),
            Step::Enter(_) if self.running() < self.places => seen = Some(Ok(())),
            Step::Enter(_) if self.count(None) >= self.queue => seen = Some(Err(Refusal::Full)),
            Step::Enter(_) => self.waiters.push((Duration::ZERO, None)),
            Step::Occupy(_) => self.held += 1,
            Step::End(..) => self.held = self.held.saturating_sub(1),
            Step::Poll(index) if !self.waiters.is_empty() => {
                let index = index.index(self.waiters.len());
                let (waited, outcome) = self.waiters[index];
                seen = outcome.or((waited >= MAX_WAIT).then_some(Err(Refusal::WaitedTooLong)));
                if seen.is_some() {
                    self.waiters.remove(index);
                }
            }
            Step::Withdraw(index) if !self.waiters.is_empty() => {
                self.waiters.remove(index.index(self.waiters.len()));
            }
            Step::Configure { places, queue, .. } => (self.places, self.queue) = (places, queue),
            Step::PassSecond => {
                for (waited, _) in &mut self.waiters {
                    *waited += SECOND;
                }
            }
            Step::Close => self.closed = true,
            _ => {}
        }
        self.held += usize::from(seen == Some(Ok(())));
        while (self.closed || self.running() < self.places)
            && let Some(oldest) = self.waiters.iter_mut().find(|waiter| waiter.1.is_none())
        {
            oldest.1 = Some(if self.closed { Err(Refusal::Closed) } else { Ok(()) });
        }
        seen
    }
}

const EVERY_ENDING: &[Ending] =
    &[Ending::Answered, Ending::NotFound, Ending::Failed, Ending::ClientLeft, Ending::Expired];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn without_fences_it_is_a_first_in_first_out_queue(steps in script(EVERY_ENDING, 0.0)) {
        let mut real = Real::new(false);
        let mut reference = Reference { places: 3, queue: 4, ..Reference::default() };
        for step in &steps {
            prop_assert_eq!(real.apply(step), reference.apply(step), "{:?}", step);
            let stats = real.pool.admission.stats();
            prop_assert_eq!((stats.running, stats.queued), (reference.running(), reference.count(None)));
        }
    }

    #[test]
    fn with_fences_no_place_is_lost_or_given_above_the_limit(steps in script(EVERY_ENDING, 0.8)) {
        let mut real = Real::new(true);
        for step in &steps {
            let before = real.pool.admission.stats().running + usize::from(matches!(step, Step::Occupy(_)));
            real.apply(step);
            let stats = real.pool.admission.stats();
            prop_assert!(stats.running <= stats.places.max(before));
            let routes = real.pool.admission.routes(real.pool.now);
            prop_assert!(routes.iter().map(|route| route.running).sum::<usize>() <= stats.running);
        }
        drop((real.places, real.waiters));
        real.pool.pass(12);
        let stats = real.pool.admission.stats();
        prop_assert_eq!((stats.running, stats.queued, stats.fenced), (0, 0, 0));
    }

    #[test]
    fn no_request_waits_while_nothing_runs(steps in script(&[Ending::Answered, Ending::Failed], 0.8)) {
        let mut real = Real::new(true);
        for step in &steps {
            real.apply(step);
            let stats = real.pool.admission.stats();
            prop_assert!(stats.queued == 0 || stats.running > 0 || stats.places == 0, "{:?}", stats);
        }
    }
}
