//! The last hour of one pool's figures, in at most 20 KB.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Health, Reading};

/// A pool's figures over one step of time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// When the step began, in seconds since the Unix epoch.
    pub at: u32,
    /// How many readings it sums up, which is one for each second.
    pub seconds: u16,
    /// The worst verdict.
    pub health: Health,
    /// The most requests that ran at once.
    pub running: u32,
    /// The most requests that waited at once.
    pub queued: u32,
    /// The answers of handlers and upstreams.
    pub answered: u32,
    /// Those that were 5xx.
    pub failed: u32,
    /// The requests that were turned away.
    pub refused: u32,
    /// The requests whose clients left before they had an answer.
    pub abandoned: u32,
    /// The sum of the answers' times.
    pub answer_seconds: f32,
}

/// A pool's recent figures, at two resolutions.
#[derive(Debug)]
pub struct History {
    by_second: Series,
    by_ten_seconds: Series,
}

impl Default for History {
    fn default() -> Self {
        Self { by_second: Series::new(1, 120), by_ten_seconds: Series::new(10, 361) }
    }
}

impl History {
    /// A point for each second of the last two minutes, oldest first.
    pub fn last_minutes(&self) -> &VecDeque<Point> {
        &self.by_second.points
    }

    /// A point for each ten seconds of the last hour, oldest first. The last is still growing.
    pub fn last_hour(&self) -> &VecDeque<Point> {
        &self.by_ten_seconds.points
    }

    /// The last three seconds as one point, which is steadier than the last one alone.
    pub fn latest(&self) -> Option<Point> {
        self.by_second.points.iter().rev().take(3).copied().reduce(|mut sum, point| {
            sum.merge(point);
            sum
        })
    }

    /// Sums the figures up in `count` steps of equal length, of which the last holds `now`.
    pub fn columns(&self, now: Duration, step_seconds: u32, count: u32) -> Vec<Option<Point>> {
        let is_coarse = step_seconds >= self.by_ten_seconds.step_seconds;
        let points = if is_coarse { self.last_hour() } else { self.last_minutes() };
        let last_step = narrow(now.as_secs()) / step_seconds;
        let mut columns: Vec<Option<Point>> = vec![None; count as usize];
        for point in points {
            let age = last_step.saturating_sub(point.at / step_seconds);
            match columns.get_mut(age as usize) {
                Some(Some(column)) => column.merge(*point),
                Some(column) => *column = Some(*point),
                None => {}
            }
        }
        columns.reverse();
        columns
    }

    pub(super) fn add(&mut self, now: Duration, reading: &Reading, health: Health) {
        let point = Point {
            at: narrow(now.as_secs()),
            seconds: 1,
            health,
            running: narrow(reading.running),
            queued: narrow(reading.queued),
            answered: narrow(reading.answered),
            failed: narrow(reading.failed),
            refused: narrow(reading.refused),
            abandoned: narrow(reading.abandoned),
            answer_seconds: reading.answer_time.as_secs_f32(),
        };
        self.by_second.add(point);
        self.by_ten_seconds.add(point);
    }
}

fn narrow(count: impl TryInto<u32>) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

#[derive(Debug)]
struct Series {
    step_seconds: u32,
    capacity: usize,
    points: VecDeque<Point>,
}

impl Series {
    fn new(step_seconds: u32, capacity: usize) -> Self {
        Self { step_seconds, capacity, points: VecDeque::with_capacity(capacity) }
    }

    fn add(&mut self, point: Point) {
        let at = point.at - point.at % self.step_seconds;
        if let Some(last) = self.points.back_mut().filter(|last| last.at == at) {
            return last.merge(point);
        }
        if self.points.len() == self.capacity {
            self.points.pop_front();
        }
        self.points.push_back(Point { at, ..point });
    }
}

impl Point {
    /// The answers that were not 5xx.
    pub fn served(&self) -> u32 {
        self.answered.saturating_sub(self.failed)
    }

    /// The requests that failed, were refused or were given up.
    pub fn lost(&self) -> u32 {
        self.failed.saturating_add(self.refused).saturating_add(self.abandoned)
    }

    fn merge(&mut self, later: Point) {
        self.seconds = self.seconds.saturating_add(later.seconds);
        self.health = self.health.max(later.health);
        self.running = self.running.max(later.running);
        self.queued = self.queued.max(later.queued);
        self.answered = self.answered.saturating_add(later.answered);
        self.failed = self.failed.saturating_add(later.failed);
        self.refused = self.refused.saturating_add(later.refused);
        self.abandoned = self.abandoned.saturating_add(later.abandoned);
        self.answer_seconds += later.answer_seconds;
    }
}
