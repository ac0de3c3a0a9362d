//! The places of requests that have no thread. Each is shown and watched as if it were a worker.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use cofferdam_connector::reactor::now;
use cofferdam_pool::Subject;
use cofferdam_pool::admission::{Ending, Holder, Labels, Lease, Place, Share, Shares};
use parking_lot::Mutex;

use super::Bulkhead;
use super::sharded_slab::ShardedSlab;
use crate::request::Counted;

/// The ids of held places start above any that the thread pool gives its tasks.
const FIRST_ID: u64 = 1 << 63;

/// What the holder of a place is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interrupt {
    /// Stop waiting for the answer. The place stays taken while the upstream works on it.
    GiveUp,
    /// Give the place back as well.
    Release,
}

pub struct HeldPlaces {
    /// Keeps them within `max`: the watchdog's replacements add places for blocking handlers only.
    pub room: Share,
    places: ShardedSlab<Arc<HeldPlace>>,
    ids: AtomicU64,
}

impl HeldPlaces {
    pub(super) fn new(max: usize) -> Self {
        Self { room: Shares::new(max).join(), places: ShardedSlab::new(), ids: AtomicU64::new(0) }
    }

    /// Takes room even above `max`, for a request that is already being worked on.
    fn occupy_room(&self) -> Lease {
        let room = self.room.lease(Holder::default());
        room.grow_anyway(1);
        room
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn all(&self) -> Vec<Arc<HeldPlace>> {
        self.places.values()
    }

    fn next_id(&self) -> u64 {
        FIRST_ID + self.ids.fetch_add(1, Relaxed)
    }
}

pub struct HeldPlace {
    /// The request.
    pub subject: Arc<dyn Subject>,
    /// False if the watchdog is to leave it alone.
    watched: bool,
    started: Instant,
    state: Mutex<State>,
}

struct State {
    /// `None` once the place has been given back.
    registration: Option<Registration>,
    /// When the watchdog's clock last started. `None` while the wait is for the client.
    busy_since: Option<Instant>,
    activity: Option<Cow<'static, str>>,
    pending_interrupt: Option<Interrupt>,
    interrupted: bool,
    holder: Option<Waker>,
    mirror: Option<Box<dyn PlaceMirror>>,
}

/// The same place as another process counts it, during an upgrade. Dropping it frees that one.
pub trait PlaceMirror: std::any::Any + Send {
    fn set_ending(&mut self, ending: Ending);
}

/// The pool that a held place counts against.
struct Registration {
    bulkhead: Arc<Bulkhead>,
    /// Freed before the place, so that the request that gets the place finds room.
    room: Lease,
    place: Place,
    id: u64,
    slot: usize,
}

/// A held place at one moment.
pub struct PlaceSample {
    pub id: u64,
    /// Stands where a worker's thread name does.
    pub name: String,
    pub age: Duration,
    pub busy_for: Duration,
    pub activity: Option<String>,
    pub interrupted: bool,
}

impl HeldPlace {
    /// Returns `None` if the place has been given back.
    pub fn sample(&self, now: Instant) -> Option<PlaceSample> {
        let state = self.state.lock();
        let Registration { bulkhead, id, slot, .. } = state.registration.as_ref()?;
        Some(PlaceSample {
            id: *id,
            name: format!("{}-place-{}", bulkhead.id(), slot + 1),
            age: now.saturating_duration_since(self.started),
            busy_for: state
                .busy_since
                .filter(|_| self.watched)
                .map_or(Duration::ZERO, |it| now.duration_since(it)),
            activity: state.activity.as_deref().map(str::to_owned),
            interrupted: state.interrupted,
        })
    }

    pub fn interrupt(&self, interrupt: Interrupt) {
        let mut state = self.state.lock();
        state.pending_interrupt = state.pending_interrupt.max(Some(interrupt));
        state.interrupted = true;
        if let Some(holder) = &state.holder {
            holder.wake_by_ref();
        }
    }

    /// Tells the fences that the request is not late by its own fault.
    pub(crate) fn excuse(&self) {
        if let Some(registration) = &self.state.lock().registration {
            registration.place.excuse();
        }
    }

    /// Calls `update` with the id of its pool and its mirror, unless it has been given back.
    pub fn update_mirror<T>(
        &self,
        update: impl FnOnce(&str, &mut Option<Box<dyn PlaceMirror>>) -> T,
    ) -> Option<T> {
        let State { registration, mirror, .. } = &mut *self.state.lock();
        Some(update(registration.as_ref()?.bulkhead.id(), mirror))
    }

    /// Makes it count against `bulkhead` from now on, even if that pool is full.
    pub(crate) fn move_to(self: &Arc<Self>, bulkhead: &Arc<Bulkhead>, labels: Labels) {
        let mut state = self.state.lock();
        if let Some(old) = state.registration.take_if(|it| !Arc::ptr_eq(&it.bulkhead, bulkhead)) {
            let place = bulkhead.admission.occupy(labels, Instant::now());
            state.registration = Some(self.register(bulkhead, place, bulkhead.held.occupy_room()));
            old.bulkhead.held.places.remove(old.slot);
        }
    }

    fn register(
        self: &Arc<Self>,
        bulkhead: &Arc<Bulkhead>,
        place: Place,
        room: Lease,
    ) -> Registration {
        let slot = bulkhead.held.places.insert(Arc::clone(self));
        Registration {
            bulkhead: Arc::clone(bulkhead),
            room,
            place,
            id: bulkhead.held.next_id(),
            slot,
        }
    }
}

/// Holds a place for a request that has no thread. It may outlive the request's answer.
///
/// Dropping it gives the place back, and teaches the fence nothing.
pub struct PlaceGuard {
    held: Arc<HeldPlace>,
    counted: Counted,
}

impl PlaceGuard {
    pub fn new(
        bulkhead: &Arc<Bulkhead>,
        (place, room): (Place, Lease),
        subject: Arc<dyn Subject>,
        watched: bool,
    ) -> Self {
        let state = State {
            registration: None,
            busy_since: Some(now()),
            activity: None,
            pending_interrupt: None,
            interrupted: false,
            holder: None,
            mirror: None,
        };
        let held =
            Arc::new(HeldPlace { subject, watched, started: now(), state: Mutex::new(state) });
        // Locked first, so that a change that finds it in the pool waits until it can be moved.
        let mut state = held.state.lock();
        state.registration = Some(held.register(bulkhead, place, room));
        drop(state);
        Self { held, counted: Counted::default() }
    }

    pub fn held(&self) -> &HeldPlace {
        &self.held
    }

    pub(crate) fn counting(mut self, counted: Counted) -> Self {
        self.counted = counted;
        self
    }

    /// Says what the request is waiting for.
    pub fn activity(&self, label: impl Into<Cow<'static, str>>) {
        self.held.state.lock().activity = Some(label.into());
    }

    /// Says that bytes have arrived, which resets the watchdog's clock.
    pub fn progress(&self) {
        let mut state = self.held.state.lock();
        state.busy_since = state.busy_since.and(Some(now()));
        if let Some(registration) = &state.registration {
            registration.place.progress(now());
        }
    }

    /// Time spent waiting for a slow client is not blocked time.
    pub fn set_waiting_on_client(&self, waiting: bool) {
        let mut state = self.held.state.lock();
        state.busy_since = if waiting { None } else { state.busy_since.or(Some(now())) };
    }

    /// Ready once for each interrupt.
    pub fn poll_interrupt(&self, cx: &Context<'_>) -> Poll<Interrupt> {
        let mut state = self.held.state.lock();
        if !state.holder.as_ref().is_some_and(|holder| holder.will_wake(cx.waker())) {
            state.holder = Some(cx.waker().clone());
        }
        state.pending_interrupt.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Gives the place back, and tells the fence how the request ended.
    pub fn finish(self, ending: Ending) {
        if let Some(Registration { bulkhead, place, room, .. }) = self.unregister(Some(ending)) {
            drop(room);
            bulkhead.counters.service_time.record((now() - self.held.started).as_nanos() as u64);
            place.finish(ending, now());
        }
    }

    /// Gives the place back for an answer that may never end. Admission counts that as an open
    /// stream for as long as the returned value lives.
    pub fn begin_stream(self) -> Option<Place> {
        let Registration { bulkhead, place, .. } = self.unregister(Some(Ending::Answered))?;
        bulkhead.counters.service_time.record((now() - self.held.started).as_nanos() as u64);
        place.begin_stream(now());
        Some(place)
    }

    /// Gives back the place of a future that was dropped. If it had been hanging, the fence is told:
    /// otherwise clients that time out would keep a hung route looking alive.
    #[cfg(feature = "tower")]
    pub(crate) fn abandon(self) {
        // One that has only just stopped waiting for its client says nothing about its route.
        const SHORTEST_HANG: Duration = Duration::from_millis(100);
        let busy_since = self.held.state.lock().busy_since;
        if busy_since.is_some_and(|since| now() - since >= SHORTEST_HANG)
            && let Some(Registration { place, room, .. }) = self.unregister(None)
        {
            drop(room);
            place.abandon(now());
        }
    }

    fn unregister(&self, ending: Option<Ending>) -> Option<Registration> {
        let mut state = self.held.state.lock();
        let (registration, mirror) = (state.registration.take()?, state.mirror.take());
        drop(state);
        if let Some((mut mirror, ending)) = mirror.zip(ending) {
            mirror.set_ending(ending);
        }
        registration.bulkhead.held.places.remove(registration.slot);
        Some(registration)
    }
}

impl Drop for PlaceGuard {
    fn drop(&mut self) {
        self.unregister(None);
    }
}
