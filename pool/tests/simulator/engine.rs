//! Plays a scenario's requests against the learner and admission, event by event.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use cofferdam_pool::admission::{Admission, Ending, Entry, Place, Settings, Waiter};
use cofferdam_router::{Learner, RouteId};

use crate::outcome::{Outcome, RequestOutcome};
use crate::traffic::{HangEnd, ONSET, Scenario};

/// How long the run goes on after the last arrival, so that requests can finish.
const TAIL: f64 = 30.0;

enum Event {
    Arrive(usize),
    Deadline(usize),
    End(usize, Place, Ending),
    Resize,
    Tick,
}

struct WakeRequest(usize, mpsc::Sender<usize>);

impl Wake for WakeRequest {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

struct Engine<'a> {
    scenario: &'a Scenario,
    auto_fence: bool,
    learner: Learner,
    /// The route of each request that the learner has not been told the end of.
    routes: HashMap<usize, RouteId>,
    admission: Admission,
    epoch: Instant,
    now: Duration,
    /// By time, and then in the order that they were added.
    events: BTreeMap<(Duration, usize), Event>,
    events_added: usize,
    waiters: HashMap<usize, Waiter>,
    wake: mpsc::Sender<usize>,
    stuck: Vec<Place>,
    outcome: Outcome,
}

pub(crate) fn with_fences(scenario: &Scenario, seed: u64) -> Outcome {
    run(scenario, seed, true)
}

pub(crate) fn without_fences(scenario: &Scenario, seed: u64) -> Outcome {
    run(scenario, seed, false)
}

fn settings(places: usize, auto_fence: bool) -> Settings {
    Settings::new(places).queue(1024).auto_fence(auto_fence)
}

fn run(scenario: &Scenario, seed: u64, auto_fence: bool) -> Outcome {
    let (wake, woken) = mpsc::channel();
    let mut engine = Engine {
        scenario,
        auto_fence,
        learner: Learner::new(),
        routes: HashMap::new(),
        admission: Admission::new(settings(scenario.places, auto_fence)),
        epoch: Instant::now(),
        now: Duration::ZERO,
        events: BTreeMap::new(),
        events_added: 0,
        waiters: HashMap::new(),
        wake,
        stuck: Vec::new(),
        outcome: Outcome::new(scenario.requests(seed)),
    };
    engine.schedule_fixed_events();
    while let Some(((time, _), event)) = engine.events.pop_first() {
        engine.now = time;
        engine.handle(event);
        while let Ok(request) = woken.try_recv() {
            engine.poll(request);
        }
    }
    engine.outcome
}

impl Engine<'_> {
    fn schedule_fixed_events(&mut self) {
        for request in 0..self.outcome.requests.len() {
            self.schedule(self.outcome.requests[request].arrival, Event::Arrive(request));
        }
        for tick in 0..((self.scenario.end + TAIL) * 4.0) as u32 {
            self.schedule(f64::from(tick) / 4.0, Event::Tick);
        }
        self.schedule(ONSET, Event::Resize);
    }

    fn schedule(&mut self, seconds: f64, event: Event) {
        self.schedule_exactly(Duration::from_secs_f64(seconds), event);
    }

    fn schedule_exactly(&mut self, time: Duration, event: Event) {
        self.events_added += 1;
        self.events.insert((time, self.events_added), event);
    }

    fn instant(&self) -> Instant {
        self.epoch + self.now
    }

    fn target(&self, request: usize) -> (&str, &str) {
        self.outcome.requests[request].target.split_once(' ').unwrap()
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Arrive(request) => self.arrive(request),
            Event::Deadline(request) => self.poll(request),
            Event::End(request, place, ending) => self.end(request, place, ending),
            Event::Resize => {
                let settings = settings(self.scenario.later_places, self.auto_fence);
                self.admission.configure(settings, self.instant());
            }
            Event::Tick => self.tick(),
        }
    }

    fn arrive(&mut self, request: usize) {
        let ((method, path), now) = (self.target(request), self.instant());
        let route = self.auto_fence.then(|| self.learner.classify(method, path, None, now));
        self.routes.extend(route.map(|route| (request, route)));
        match self.admission.enter(route.map_or(0, u64::from), now) {
            Ok(Entry::Admitted(place)) => self.start(request, place),
            Ok(Entry::Queued(waiter)) => {
                self.waiters.insert(request, waiter);
                self.poll(request);
            }
            Err(_) => self.refuse(request),
        }
    }

    fn poll(&mut self, request: usize) {
        let Some(mut waiter) = self.waiters.remove(&request) else { return };
        let waker = Waker::from(Arc::new(WakeRequest(request, self.wake.clone())));
        match waiter.poll(&mut Context::from_waker(&waker), self.instant()) {
            Poll::Ready(Ok(place)) => self.start(request, place),
            Poll::Ready(Err(_)) => self.refuse(request),
            Poll::Pending => {
                self.schedule_exactly(waiter.deadline() - self.epoch, Event::Deadline(request));
                self.waiters.insert(request, waiter);
            }
        }
    }

    fn release(&mut self, request: usize) {
        if let Some(route) = self.routes.remove(&request) {
            let (method, path) = self.target(request);
            self.learner.release(route, method, path, None);
        }
    }

    fn refuse(&mut self, request: usize) {
        self.release(request);
        self.outcome.fates[request] = RequestOutcome::Refused(self.now.as_secs_f64());
    }

    fn start(&mut self, request: usize, place: Place) {
        let (now, cured) = (self.now.as_secs_f64(), self.scenario.cured);
        let drawn = &self.outcome.requests[request];
        let time = if (ONSET..cured).contains(&now) { drawn.sick_time } else { drawn.time };
        self.outcome.hung += usize::from(time.is_infinite());
        let (end, ending) = match self.scenario.hang_end {
            _ if time.is_finite() => (now + time, Ending::Answered),
            HangEnd::Never => return self.stuck.push(place),
            HangEnd::Answers => (cured, Ending::Answered),
            HangEnd::Fails => (cured, Ending::Failed),
            HangEnd::Expires => (cured, Ending::Expired),
            HangEnd::KilledAfter(time) => (now + time, Ending::Failed),
            HangEnd::ExpiresAfter(time) => (now + time, Ending::Expired),
        };
        self.schedule(end, Event::End(request, place, ending));
    }

    fn end(&mut self, request: usize, place: Place, ending: Ending) {
        place.finish(ending, self.instant());
        if ending != Ending::Expired {
            self.release(request);
        }
        if ending == Ending::Answered {
            self.outcome.fates[request] = RequestOutcome::Answered(self.now.as_secs_f64());
            if self.auto_fence {
                let (method, path) = self.target(request);
                self.learner.observe(method, path, None, 200, self.instant());
            }
        }
    }

    fn tick(&mut self) {
        let now = self.now.as_secs_f64();
        for event in self.admission.tick(self.instant()) {
            let template = self.learner.template(event.route.into());
            let name = template.map_or_else(String::new, |template| template.to_string());
            self.outcome.fences.push((now, name, event));
        }
    }
}
