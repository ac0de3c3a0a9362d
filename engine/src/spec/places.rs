//! Whose workers a pool's places stand for.

use cofferdam_pool::admission::Settings;

use super::{HandlerSpec, PoolSpec, ServerSpec};

/// What is known of the number of requests that a pool's handlers can work on at once.
///
/// A pool with several handlers has the last of these that any of them has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Places {
    /// Another server is said to have `max` workers, which may be too many.
    Claimed,
    /// Nobody has said how many workers another server has. `max` is only a ceiling.
    Unknown,
    /// It is `max`.
    #[default]
    Exact,
}

impl Places {
    pub(crate) fn settings(self, max: usize) -> Settings {
        match self {
            Self::Claimed => Settings::at_most(max),
            Self::Unknown => Settings::unknown_up_to(max),
            Self::Exact => Settings::new(max),
        }
    }
}

impl ServerSpec {
    pub(crate) fn places_of(&self, pool: &PoolSpec<'_>) -> Places {
        if !pool.workers.auto_fence {
            return Places::Exact;
        }
        let mounts = self.apps.iter().flat_map(|app| app.mounts.iter().map(move |it| (app, it)));
        let served = mounts
            .filter(|(app, it)| !it.is_fallback() && self.pools_of(it, app).contains(&pool.id));
        let places = served.map(|(_, mount)| match &mount.handler {
            HandlerSpec::Selector(handler) => handler.0.places(*pool.workers.size.end()),
            _ => Places::Exact,
        });
        places.max().unwrap_or_default()
    }
}
