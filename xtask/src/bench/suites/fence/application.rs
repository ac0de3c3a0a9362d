//! The applications behind the proxies.

use crate::bench::peers::WORKERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Application {
    /// It sleeps and hangs as each request says.
    Django,
    /// So does this.
    Tomcat,
    /// Django on PostgreSQL, which no request tells what to do.
    Shop,
    ComputingTomcat,
}

impl Application {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Django | Self::Shop => "Django",
            Self::Tomcat | Self::ComputingTomcat => "Tomcat",
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Django => "Django, 4 workers",
            Self::Tomcat => "Tomcat, 64 threads",
            Self::Shop => "Django on PostgreSQL, 8 workers",
            Self::ComputingTomcat => "Tomcat, 200 threads that compute",
        }
    }

    pub(super) fn workers(self) -> u32 {
        match self {
            Self::Django => 4,
            Self::Tomcat => WORKERS,
            Self::Shop => 8,
            Self::ComputingTomcat => 200,
        }
    }

    /// How long a healthy request works.
    pub(super) fn mean_seconds(self) -> f64 {
        match self {
            Self::Django => 0.03,
            Self::Tomcat | Self::Shop => 0.1,
            Self::ComputingTomcat => 0.02,
        }
    }

    pub(super) fn most_healthy_load(self) -> f64 {
        if self == Self::Tomcat { 0.7 } else { 0.4 }
    }
}
