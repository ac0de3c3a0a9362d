//! Plays requests against the learner, admission and an application, event by event.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use cofferdam_pool::admission::{Admission, Ending, Entry, Labels, Place, Settings, Waiter};
use cofferdam_router::{Classified, Learner, RequestLabels, RouteId, Target};

use crate::application::Application;
use crate::outcome::{Fate, Outcome};
use crate::play::{HangEnd, Kind, Play};

/// How long the run goes on after the last arrival, so that requests can finish.
const TAIL: f64 = 30.0;
const QUEUE: usize = 1024;

enum Event {
    Arrive(usize),
    Deadline(usize),
    GiveUp(usize),
    End(usize, Ending),
    /// The proxy closes the request, and its worker does not notice.
    Close(usize),
    Resize(usize),
    Tick,
}

struct WakeRequest(usize, mpsc::Sender<usize>);

impl Wake for WakeRequest {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

struct Engine<'a> {
    play: &'a Play,
    learner: Learner,
    /// The route of each request that the learner has not been told the end of.
    routes: HashMap<usize, RouteId>,
    admission: Admission,
    application: Application,
    epoch: Instant,
    now: f64,
    /// By the bits of their time, and then in the order that they were added.
    events: BTreeMap<(u64, usize), Event>,
    events_added: usize,
    waiters: HashMap<usize, Waiter>,
    places: HashMap<usize, Place>,
    streams: Vec<usize>,
    /// For a request that the application sent, the one that waits for it.
    callers: HashMap<usize, usize>,
    wake: mpsc::Sender<usize>,
    outcome: Outcome,
}

impl Play {
    pub(crate) fn run(&self) -> Outcome {
        let (wake, woken) = mpsc::channel();
        let mut engine = Engine {
            play: self,
            learner: Learner::new(),
            routes: HashMap::new(),
            admission: Admission::new(self.complete(self.settings)),
            application: Application::new(self.workers),
            epoch: Instant::now(),
            now: 0.0,
            events: BTreeMap::new(),
            events_added: 0,
            waiters: HashMap::new(),
            places: HashMap::new(),
            streams: Vec::new(),
            callers: HashMap::new(),
            wake,
            outcome: Outcome::new(self),
        };
        engine.schedule_fixed_events();
        while engine.step() {
            while let Ok(request) = woken.try_recv() {
                engine.poll(request);
            }
            while let Some(request) = engine.application.take() {
                engine.work_on(request);
            }
        }
        engine.outcome
    }

    fn complete(&self, settings: Settings) -> Settings {
        settings.queue(QUEUE).auto_fence(self.has_fences)
    }
}

impl<'a> Engine<'a> {
    fn schedule_fixed_events(&mut self) {
        for (index, request) in self.play.requests.iter().enumerate() {
            self.schedule(request.arrival, Event::Arrive(index));
        }
        for tick in 0..((self.play.end + TAIL) * 4.0) as u32 {
            self.schedule(f64::from(tick) / 4.0, Event::Tick);
        }
        if let Some(places) = self.play.later_places {
            self.schedule(self.play.onset, Event::Resize(places));
        }
    }

    fn schedule(&mut self, time: f64, event: Event) {
        self.events_added += 1;
        if time.is_finite() {
            self.events.insert((time.to_bits(), self.events_added), event);
        }
    }

    fn instant(&self) -> Instant {
        self.epoch + Duration::from_secs_f64(self.now)
    }

    /// The method, path and query.
    fn target(&self, request: usize) -> (&'a str, &'a str, &'a str) {
        let (method, rest) = self.play.requests[request].target.split_once(' ').unwrap();
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        (method, path, query)
    }

    /// Returns false when nothing is left to happen.
    fn step(&mut self) -> bool {
        let event_at = self.events.first_key_value().map(|(key, _)| f64::from_bits(key.0));
        let done_at =
            self.application.next_done_at().filter(|&it| event_at.is_none_or(|at| it < at));
        let Some(now) = done_at.or(event_at) else { return false };
        self.now = now;
        self.application.advance(now);
        if done_at.is_some() {
            let request = self.application.take_done();
            self.finish_work(request);
            return true;
        }
        match self.events.pop_first().unwrap().1 {
            Event::Arrive(request) => self.arrive(request),
            Event::Deadline(request) => self.poll(request),
            Event::GiveUp(request) => {
                if self.waiters.remove(&request).is_some() {
                    self.settle(request, Fate::Unanswered);
                }
            }
            Event::End(request, ending) => self.end(request, ending),
            Event::Close(request) => self.places.remove(&request).unwrap().abandon(self.instant()),
            Event::Resize(places) => {
                self.application.workers.threads = places.max(self.application.workers.threads);
                self.admission.configure(self.play.complete(Settings::new(places)), self.instant());
            }
            Event::Tick => self.tick(),
        }
        true
    }

    fn labels(&mut self, request: usize) -> Labels {
        let ((method, path, query), now) = (self.target(request), self.instant());
        let Classified { route, likely_route, parameters, .. } =
            self.learner.classify_fully(method, path, None, now);
        self.routes.insert(request, route);
        // Each client is in a network of its own.
        let address = self.play.requests[request].client.map(|it| Ipv4Addr::from(it << 8).into());
        let target = Target { method, host: "", path, query, parameters };
        Labels::of_request(route.into(), &RequestLabels::of_address(address), &target)
            .mixed_route(likely_route.map(u64::from))
    }

    fn arrive(&mut self, request: usize) {
        let labels = if self.play.has_fences { self.labels(request) } else { Labels::new(0) };
        match self.admission.enter(labels, self.instant()) {
            Ok(Entry::Admitted(place)) => self.send(request, place),
            Ok(Entry::Queued(waiter)) => {
                self.schedule(self.leaves_at(request), Event::GiveUp(request));
                self.waiters.insert(request, waiter);
                self.poll(request);
            }
            Err(_) => self.settle(request, Fate::Refused(self.now)),
        }
    }

    fn leaves_at(&self, request: usize) -> f64 {
        let request = &self.play.requests[request];
        request.arrival + request.time + self.play.patience
    }

    fn poll(&mut self, request: usize) {
        let Some(mut waiter) = self.waiters.remove(&request) else { return };
        let waker = Waker::from(Arc::new(WakeRequest(request, self.wake.clone())));
        match waiter.poll(&mut Context::from_waker(&waker), self.instant()) {
            Poll::Ready(Ok(place)) => self.send(request, place),
            Poll::Ready(Err(_)) => self.settle(request, Fate::Refused(self.now)),
            Poll::Pending => {
                // A microsecond makes up for rounding.
                let deadline = (waiter.deadline() - self.epoch).as_secs_f64() + 1e-6;
                self.schedule(deadline, Event::Deadline(request));
                self.waiters.insert(request, waiter);
            }
        }
    }

    fn send(&mut self, request: usize, place: Place) {
        self.places.insert(request, place);
        self.application.send(request);
    }

    fn work_on(&mut self, request: usize) {
        let (&Play { onset, cured, pause, hang_end, .. }, now) = (self.play, self.now);
        let drawn = &self.play.requests[request];
        let time = if (onset..cured).contains(&now) { drawn.sick_time } else { drawn.time };
        self.outcome.starts[request] = now;
        self.outcome.hung += usize::from(time.is_infinite());
        if drawn.kind == Kind::Chunked {
            self.places[&request].progress(self.instant());
        }
        let paused =
            if now + time > onset { (onset + pause - now.max(onset)).max(0.0) } else { 0.0 };
        let into_period = now % 3.0;
        let stutter = if into_period + time > 3.0 {
            self.play.stutter
        } else {
            (self.play.stutter - into_period).max(0.0)
        };
        match hang_end {
            _ if time.is_finite() => self.application.work(request, time + paused + stutter),
            HangEnd::Never => {}
            HangEnd::Answers => self.schedule(cured, Event::End(request, Ending::Answered)),
            HangEnd::Fails => self.schedule(cured, Event::End(request, Ending::Failed)),
            HangEnd::Expires => self.schedule(cured, Event::End(request, Ending::Expired)),
            HangEnd::KilledAfter(time) => {
                let ending = if now + time < cured { Ending::Failed } else { Ending::Answered };
                self.schedule(cured.min(now + time), Event::End(request, ending));
            }
            HangEnd::ExpiresAfter(time) => self.schedule(now + time, Event::Close(request)),
        }
    }

    fn finish_work(&mut self, request: usize) {
        match self.play.requests[request].kind {
            Kind::Plain | Kind::Chunked => return self.end(request, Ending::Answered),
            Kind::Calls(inner) => {
                self.callers.insert(inner, request);
                return self.arrive(inner);
            }
            Kind::Endless => self.places[&request].progress(self.instant()),
            Kind::Stream { keeps_worker } => {
                self.places[&request].begin_stream(self.instant());
                let (method, path, _) = self.target(request);
                self.learner.observe(method, path, None, 200, self.instant());
                self.streams.push(request);
                if !keeps_worker {
                    self.application.free_worker(request);
                }
            }
        }
        self.outcome.fates[request] = Fate::Answered(self.now);
    }

    fn end(&mut self, request: usize, ending: Ending) {
        let has_left = self.now > self.leaves_at(request);
        let told = if has_left { Ending::ClientLeft } else { ending };
        self.places.remove(&request).unwrap().finish(told, self.instant());
        self.application.free_worker(request);
        match ending {
            Ending::Answered if !has_left => self.settle(request, Fate::Answered(self.now)),
            Ending::Expired => {}
            _ => self.settle(request, Fate::Unanswered),
        }
    }

    fn settle(&mut self, request: usize, fate: Fate) {
        let (method, path, _) = self.target(request);
        self.outcome.fates[request] = fate;
        if let Some(route) = self.routes.remove(&request) {
            self.learner.release(route, method, path, None);
            if matches!(fate, Fate::Answered(_)) {
                self.learner.observe(method, path, None, 200, self.instant());
            }
        }
        if let Some(caller) = self.callers.remove(&request) {
            let is_answered = matches!(fate, Fate::Answered(_));
            self.end(caller, if is_answered { Ending::Answered } else { Ending::Failed });
        }
    }

    fn tick(&mut self) {
        for event in self.admission.tick(self.instant()) {
            let template = self.learner.template(event.route.into());
            let name = template.map_or_else(String::new, |template| template.to_string());
            self.outcome.fences.push((self.now, name, event));
        }
        self.outcome.note(self.admission.stats(), self.admission.blamed(self.instant()), self.now);
        let mut context = Context::from_waker(Waker::noop());
        let is_evicted = |it: &mut usize| self.places[it].poll_evicted(&mut context).is_ready();
        for stream in self.streams.extract_if(.., is_evicted).collect::<Vec<_>>() {
            self.outcome.evicted += 1;
            self.places.remove(&stream);
            self.application.free_worker(stream);
        }
    }
}
