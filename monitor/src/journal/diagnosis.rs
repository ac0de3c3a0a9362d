//! Decides what is wrong with a pool, from the evidence of admission, upstreams and the watchdog.

use std::time::Duration;

use super::cause::{CauseKind, Certainty, Culprit, Symptom, Trouble};
use super::failures::FailingRoutes;
use super::health::Verdict;
use super::returning::ReturningLabels;
use super::{Fate, Health, LateRequest, Loss, Reading, RequestSample, UpstreamReading};

/// An upstream that has owed an answer for this long may be frozen, and the balancer avoids it.
const SILENT: Duration = Duration::from_millis(500);
/// With two late requests, it is frozen after this long. A shorter pause is no incident.
const FROZEN: Duration = Duration::from_secs(2);
/// An upstream with one worker, or on a quiet site, may never get a second request.
const FROZEN_WITH_ONE: Duration = Duration::from_secs(8);
/// After an upstream's recovery, its backlog can make any label look guilty for this long.
const AFTERMATH: Duration = Duration::from_secs(3);
/// A queue must stand for this long to be an overload, and longer while requests seem to hang.
const OVERLOADED: Duration = Duration::from_secs(2);
const OVERLOADED_DESPITE_LATE: Duration = Duration::from_secs(12);
/// One late request of a quick route shows a hang after this long.
const HUNG: Duration = Duration::from_secs(5);
/// Readings are this far apart.
const ROUND: Duration = Duration::from_secs(1);

pub(super) struct Diagnosis {
    /// Upstreams come first, and guesses last.
    pub(super) troubles: Vec<Trouble>,
    /// Whether the pool has upstreams, and all are in trouble.
    pub(super) has_lost_every_upstream: bool,
}

/// What a diagnosis needs to know of the earlier readings.
#[derive(Debug, Default)]
pub(super) struct Diagnostician {
    failing_routes: FailingRoutes,
    returning: ReturningLabels,
    upstream_troubled_at: Option<Duration>,
    pressure: Option<Pressure>,
    streams_limited_at: Option<Duration>,
}

/// A time in which the pool has had more requests than it could serve.
#[derive(Debug)]
struct Pressure {
    since: Duration,
    /// A pool that neither answers nor refuses may be hung instead.
    has_moved: bool,
    /// The one route that has been refused, if no request has waited meanwhile. It has used up its
    /// own share of something.
    route: Option<String>,
}

impl Diagnostician {
    pub(super) fn diagnose(
        &mut self,
        now: Duration,
        pool: &str,
        reading: &Reading,
        verdict: Verdict,
    ) -> Diagnosis {
        let evidence = Evidence { now, pool, reading };
        let (mut troubles, guesses): (Vec<_>, Vec<_>) = (reading.upstreams.iter())
            .filter_map(|upstream| evidence.trouble_at(upstream))
            .partition(|trouble| trouble.certainty == Certainty::Known);
        let has_lost_every_upstream =
            !troubles.is_empty() && troubles.len() == reading.upstreams.len();
        let is_aftermath = troubles.is_empty()
            && self.upstream_troubled_at.is_some_and(|at| now.saturating_sub(at) <= AFTERMATH);
        if !troubles.is_empty() {
            self.upstream_troubled_at = Some(now);
        }
        let upstreams_explain_all = has_lost_every_upstream || is_aftermath;

        let is_the_routes_own = |loss: &&Loss| {
            let is_at = |it: &Trouble| it.culprit.explains(loss);
            let is_timeout_in_a_hang = loss.age > FROZEN && !reading.blamed.is_empty();
            loss.fate == Fate::Failed
                && loss.label.is_none()
                && !(upstreams_explain_all || is_timeout_in_a_hang || troubles.iter().any(is_at))
        };
        let failures = reading.losses.iter().filter(is_the_routes_own);
        let failing: Vec<_> =
            self.failing_routes.update(now, failures, &reading.successes).collect();

        let is_doubtful = upstreams_explain_all || evidence.is_late_only_at_silent_upstreams();
        self.returning.update(now, &reading.blamed);
        troubles.extend(evidence.hangs(is_doubtful, &self.returning));
        troubles.extend(evidence.routes_hanging_too().filter(|_| !is_doubtful));
        troubles.extend(failing);
        troubles.extend(self.streams(&evidence).filter(|_| !has_lost_every_upstream));
        let overload = self.overload(&evidence, verdict);
        troubles.extend(guesses.into_iter().next().or(evidence.pool_trouble(verdict)).or(overload));
        Diagnosis { troubles, has_lost_every_upstream }
    }

    /// Streams are the cause if answers come as soon as some are closed, and while others are refused.
    fn streams(&mut self, &Evidence { now, reading, .. }: &Evidence<'_>) -> Option<Trouble> {
        let route = reading.streaming_route.as_ref();
        self.streams_limited_at = route.and(self.streams_limited_at.or(Some(now)));
        let culprit = Culprit::new(CauseKind::Route, route?, now);
        let has_helped = reading.answered > 0 && now < self.streams_limited_at? + 2 * ROUND;
        let is_refused =
            reading.losses.iter().any(|it| it.fate == Fate::Refused && culprit.explains(it));
        let certainty =
            if has_helped || is_refused { Certainty::Known } else { Certainty::Doubtful };
        let (symptom, since) = (Symptom::Overload, now.saturating_sub(FROZEN));
        (certainty == Certainty::Known || reading.queued > 0).then_some(Trouble {
            culprit,
            symptom,
            certainty,
            since,
        })
    }

    fn overload(&mut self, evidence: &Evidence<'_>, verdict: Verdict) -> Option<Trouble> {
        let Evidence { now, pool, reading } = *evidence;
        // By Little's law, a request waits for over a second if more wait than a second finishes.
        let waits_long = reading.queued as u64 > reading.finished.max(1);
        let loses_patience =
            reading.queued > 0 && 10 * reading.abandoned > reading.finished.max(10);
        if verdict.health != Health::Refusing && !waits_long && !loses_patience {
            self.pressure = None;
            return None;
        }
        let mut refused = reading.losses.iter().filter(|it| it.fate == Fate::Refused).peekable();
        let route = refused.peek().and_then(|it| it.route.clone());
        let pressure =
            self.pressure.get_or_insert(Pressure { since: now, has_moved: false, route });
        if reading.queued > 0 || refused.any(|it| it.route != pressure.route) {
            pressure.route = None;
        }
        pressure.has_moved |= reading.answered + reading.refused > 0;
        let seems_hung = reading.late_requests.get(1).is_some_and(|second| second.age >= ROUND);
        let needed = if seems_hung { OVERLOADED_DESPITE_LATE } else { OVERLOADED };
        let culprit = match (&reading.heaviest_client, &pressure.route) {
            (Some(client), _) => Culprit::new(CauseKind::Client, client, now),
            (None, Some(route)) => Culprit::new(CauseKind::Route, route, now),
            (None, None) => Culprit::new(CauseKind::Pool, pool, now),
        };
        (pressure.has_moved && now.saturating_sub(pressure.since) + ROUND / 2 >= needed)
            .then(|| guess(culprit, Symptom::Overload, pressure.since.saturating_sub(ROUND)))
    }
}

#[derive(Clone, Copy)]
struct Evidence<'a> {
    now: Duration,
    pool: &'a str,
    reading: &'a Reading,
}

impl Evidence<'_> {
    fn ago(&self, age: Duration) -> Duration {
        self.now.saturating_sub(age)
    }

    fn trouble_at(&self, upstream: &UpstreamReading) -> Option<Trouble> {
        let culprit = Culprit::new(CauseKind::Upstream, &upstream.address, self.now);
        let known = |symptom, age| Trouble {
            culprit: culprit.clone(),
            symptom,
            certainty: Certainty::Known,
            since: self.ago(age),
        };
        let reading = self.reading;
        if upstream.is_down {
            let losses = reading.losses.iter().filter(|loss| culprit.explains(loss));
            return Some(known(Symptom::Down, losses.map(|it| it.age).max().unwrap_or_default()));
        }
        // With nothing held back, a label that hangs silences the whole upstream.
        if upstream.silence < FROZEN || reading.is_observed && !reading.blamed.is_empty() {
            return None;
        }
        let is_here = |it: &&LateRequest| it.sample.upstream.as_ref() == Some(&upstream.address);
        let late: Vec<_> = (reading.late_requests.iter().filter(is_here))
            .filter(|it| it.is_unusual && !self.is_explained(it, upstream))
            .collect();
        let others_answer = reading.upstreams.iter().any(is_answering);
        let is_enough = late.len() > 1 || others_answer && upstream.silence >= FROZEN_WITH_ONE;
        if !is_enough || late.last()?.age > upstream.silence + SILENT {
            return None;
        }
        let age = upstream.silence.max(late[0].age.min(upstream.silence + ROUND));
        // If nothing else has been asked, only this route is known to hang.
        let route = shared(late.iter().map(|it| &it.sample), |it| &it.route);
        Some(match route.filter(|_| !others_answer && reading.timely_routes > 0) {
            Some(route) => {
                let route = Culprit::new(CauseKind::Route, route, self.now);
                guess(route, Symptom::Hang, self.ago(late[0].age))
            }
            None => known(Symptom::Hang, age),
        })
    }

    /// Whether a request would be late even if its silent upstream were well.
    fn is_explained(&self, request: &LateRequest, upstream: &UpstreamReading) -> bool {
        let (reading, route) = (self.reading, &request.sample.route);
        // Among several upstreams, a frozen one gets the labels of its requests blamed.
        let is_blamed = reading.blamed.iter().any(|blamed| {
            (request.label == Some(blamed.label) || route.as_ref() == Some(&blamed.value))
                && (reading.upstreams.len() == 1 || blamed.age > upstream.silence + ROUND)
        });
        is_blamed || self.late_at_answering_upstreams().any(|it| it.sample.route == *route)
    }

    /// A request that is late for a moment is no evidence.
    fn late_at_answering_upstreams(&self) -> impl Iterator<Item = &LateRequest> {
        self.reading.late_requests.iter().filter(|request| {
            let mut answering = self.reading.upstreams.iter().filter(|it| is_answering(it));
            request.age >= SILENT
                && answering.any(|it| request.sample.upstream.as_ref() == Some(&it.address))
        })
    }

    fn is_late_only_at_silent_upstreams(&self) -> bool {
        let upstreams = &self.reading.upstreams;
        upstreams.iter().any(is_answering)
            && !upstreams.iter().all(is_answering)
            && self.late_at_answering_upstreams().next().is_none()
    }

    /// Whether nothing has been answered since a request of this age began, and it is too early
    /// to tell whether the application has frozen.
    fn may_be_freezing(&self, age: Duration) -> bool {
        let silence = self.reading.upstreams.iter().map(|it| it.silence).min();
        silence.is_some_and(|silence| age <= silence + SILENT && silence < FROZEN + ROUND)
    }

    fn hangs(
        &self,
        is_doubtful: bool,
        returning: &ReturningLabels,
    ) -> impl Iterator<Item = Trouble> {
        let is_too_young = |age| age < ROUND || self.may_be_freezing(age);
        self.reading.blamed.iter().map(move |blamed| Trouble {
            culprit: Culprit {
                label: Some(blamed.label),
                route: Some(blamed.route.clone()),
                ..Culprit::new(blamed.kind, &blamed.value, self.now)
            },
            symptom: Symptom::Hang,
            certainty: if is_doubtful || is_too_young(returning.age(self.now, blamed)) {
                Certainty::Doubtful
            } else {
                Certainty::Known
            },
            since: self.ago(blamed.age),
        })
    }

    /// Where routes are blamed, others that have hung as long most likely need the same thing. Each
    /// gets too few requests to be blamed itself.
    fn routes_hanging_too(&self) -> impl Iterator<Item = Trouble> {
        let has_blamed_route = self.reading.blamed.iter().any(|it| it.kind == CauseKind::Route);
        let unexplained = self.reading.late_requests.iter().filter(move |it| {
            has_blamed_route && it.is_quick && it.label.is_none() && it.age >= HUNG
        });
        unexplained.filter_map(|request| {
            Some(Trouble {
                culprit: Culprit::new(CauseKind::Route, request.sample.route.as_ref()?, self.now),
                symptom: Symptom::Hang,
                certainty: Certainty::Supporting,
                since: self.ago(request.age),
            })
        })
    }

    fn pool_trouble(&self, verdict: Verdict) -> Option<Trouble> {
        let whole = Culprit::new(CauseKind::Pool, self.pool, self.now);
        if verdict.health == Health::Failing {
            return Some(guess(whole, Symptom::Fail, verdict.since.saturating_sub(ROUND)));
        }
        if verdict.health != Health::Stuck {
            return None;
        }
        let suspects = &self.reading.oldest_requests;
        let route = shared(suspects.iter(), |it| &it.route).map(|it| (CauseKind::Route, it));
        let upstream = shared(suspects.iter(), |it| &it.upstream).filter(|address| {
            self.reading.upstreams.iter().any(|it| it.address == *address && it.silence >= FROZEN)
        });
        let culprit = (route.or(upstream.map(|it| (CauseKind::Upstream, it))))
            .map_or(whole, |(kind, value)| Culprit::new(kind, value, self.now));
        Some(guess(culprit, Symptom::Hang, verdict.since))
    }
}

fn is_answering(upstream: &UpstreamReading) -> bool {
    !upstream.is_down && upstream.silence < SILENT
}

fn guess(culprit: Culprit, symptom: Symptom, since: Duration) -> Trouble {
    Trouble { culprit, symptom, certainty: Certainty::Guess, since }
}

/// Returns the value of `field` if every sample has the same one.
fn shared<'a>(
    mut samples: impl Iterator<Item = &'a RequestSample>,
    field: fn(&RequestSample) -> &Option<String>,
) -> Option<&'a str> {
    let first = field(samples.next()?);
    first.as_deref().filter(|_| samples.all(|sample| field(sample) == first))
}
