//! What the end of a request says about its route.

/// How the work on a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// It ended well. These requests teach what is usual for their route.
    Answered,
    /// It got 404 or 405. That is an answer only on a route that has given others, so that a scan
    /// of made-up paths teaches nothing.
    NotFound,
    /// It ended badly, as with a panic, a 5xx status or a closed connection.
    Failed,
    /// It ended after its client had left. It may have been cut short for that reason, so it does
    /// not show that its route answers.
    ClientLeft,
    /// The caller stopped waiting for it, and the work may still be going on.
    Expired,
    /// Its client closed it on purpose, and the work may still be going on. That is `Expired` on a
    /// route that has given answers. Any other may serve streams that always end in this way.
    Cancelled,
}

impl Ending {
    /// Judges work that has ended with this HTTP `status`, or with no response.
    ///
    /// ```
    /// use cofferdam_pool::admission::Ending;
    ///
    /// assert_eq!(Ending::of(Some(403), false), Ending::Answered);
    /// assert_eq!(Ending::of(Some(404), false), Ending::NotFound);
    /// assert_eq!(Ending::of(None, false), Ending::Failed);
    /// assert_eq!(Ending::of(Some(200), true), Ending::ClientLeft);
    /// ```
    pub fn of(status: Option<u16>, client_left: bool) -> Self {
        match status {
            _ if client_left => Self::ClientLeft,
            None | Some(500..) => Self::Failed,
            Some(404 | 405) => Self::NotFound,
            Some(_) => Self::Answered,
        }
    }
}
