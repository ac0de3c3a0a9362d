//! The workloads: what each is called, how long it takes, and what it must show.

use std::time::Duration;

use clap::ValueEnum;

use super::trial::PROMPT;
use crate::bench::load::Patience;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Group {
    /// Locks, a hung resolver, a greedy client and a reload, in Django on PostgreSQL
    Outages,
    /// Tomcat with handlers that compute, at three times its capacity
    Overload,
    /// Routes that hang, in Django and Tomcat
    Incidents,
    /// Healthy traffic, with fences and without
    Healthy,
    /// Two of the incidents in axum, behind the tower layer
    Layer,
}

/// Neighbours in this list run side by side, so the heavy ones are kept apart.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Workload {
    Row,
    Table,
    Resolver,
    Greedy,
    Reload,
    Overload,
    Quiet,
    Id,
    Slug,
    Busiest,
    Method,
    Unseen,
    Slow,
    Half,
    Steady,
    TwoSeconds,
    Saturated,
    Bursts,
}

/// The times of a workload, in seconds from its start. Up to `onset` the routes are learned.
#[derive(Clone, Copy)]
pub(super) struct Phases {
    pub(super) onset: f64,
    /// When the trouble ends.
    pub(super) relief: f64,
    pub(super) end: f64,
}

impl Workload {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Row => "A row is locked",
            Self::Table => "A table is locked",
            Self::Resolver => "A GraphQL resolver hangs",
            Self::Greedy => "One client floods a page",
            Self::Reload => "Workers reload slowly",
            Self::Overload => "Three times too much traffic",
            Self::Quiet => "A quiet route hangs and is flooded",
            Self::Busiest => "The busiest route hangs",
            Self::Slow => "A route slows to 5 s",
            Self::Half => "Half of the routes hang",
            Self::Id => "The hung route has an id",
            Self::Slug => "The hung route has a slug",
            Self::Method => "The hung route differs only in method",
            Self::Unseen => "The hung route was never seen",
            Self::Steady => "Steady",
            Self::Bursts => "Bursts of four times the rate",
            Self::TwoSeconds => "Routes of 2 s",
            Self::Saturated => "One healthy route saturates the places",
        }
    }

    pub(super) fn group(self) -> Group {
        match self {
            Self::Row | Self::Table | Self::Resolver | Self::Greedy | Self::Reload => {
                Group::Outages
            }
            Self::Overload => Group::Overload,
            Self::Steady | Self::Bursts | Self::TwoSeconds | Self::Saturated => Group::Healthy,
            _ => Group::Incidents,
        }
    }

    /// The percentage that must be served.
    pub(super) fn goal(self) -> f64 {
        match self {
            Self::Table => 80.0,
            Self::Overload => 85.0,
            Self::Reload => 100.0,
            _ => 99.0,
        }
    }

    pub(super) fn phases(self, quick: bool) -> Phases {
        let (onset, relief, end) = match self.group() {
            _ if quick => (2.0, 4.0, 6.0),
            _ if self == Self::Saturated => (8.0, 20.0, 20.0),
            Group::Outages => (15.0, 35.0, 41.0),
            Group::Overload => (5.0, 20.0, 20.0),
            Group::Healthy => (0.0, 30.0, 30.0),
            Group::Incidents | Group::Layer => (10.0, 22.0, 29.0),
        };
        Phases { onset, relief, end }
    }

    pub(super) fn patience(self) -> Patience {
        let seconds = Duration::from_secs;
        match self {
            Self::Saturated | Self::Overload => {
                Patience { each: seconds(10), at_end: Duration::ZERO }
            }
            _ if self == Self::Reload || self.group() == Group::Healthy => {
                Patience { each: seconds(20), at_end: seconds(20) }
            }
            // Long enough for the route that slows to 5 s.
            _ => Patience { each: seconds(6), at_end: PROMPT },
        }
    }
}
