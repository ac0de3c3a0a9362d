//! What a request has in common with others, as numbers.

/// What a label says about a request.
///
/// When two labels explain the same late requests, the kind that is listed first is blamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LabelKind {
    /// The method, path and query.
    Url,
    /// A query parameter with its value, or the name of a remote call.
    Operation,
    /// The value of a path parameter, on whichever route.
    Parameter,
    /// Requests that one handler serves.
    Route,
    /// Who asks: an identity, or else an address.
    Client,
    /// The address, beside an identity.
    Address,
    /// The leading segments of the route.
    Prefix,
    /// The host that is asked.
    Host,
    /// The network that the address is in.
    Network,
    /// The user agent.
    Agent,
    /// Clients that are new. Admission adds it: with the number 0 for all of them, and with the
    /// number of a route plus one for those on that route.
    Newcomers,
}

impl LabelKind {
    /// Whether it says who asks, and not what is asked for.
    pub(super) fn is_about_sender(self) -> bool {
        matches!(self, Self::Client | Self::Address | Self::Network | Self::Agent | Self::Newcomers)
    }
}

/// One thing that requests can have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    /// What it says about a request.
    pub kind: LabelKind,
    /// Any number that is the same for the same value, such as a keyed hash.
    pub number: u64,
}

impl Label {
    pub(super) const NEWCOMERS: Self = Self::new(LabelKind::Newcomers, 0);

    /// A label of this kind.
    pub const fn new(kind: LabelKind, number: u64) -> Self {
        Self { kind, number }
    }

    pub(super) fn newcomers_on(route: u64) -> Self {
        Self::new(LabelKind::Newcomers, route.saturating_add(1))
    }
}

/// The labels of one request. A bare number converts to the labels of that route.
///
/// ```
/// use cofferdam_pool::admission::{LabelKind, Labels};
///
/// let labels = Labels::new(7).with(LabelKind::Client, 0xc11e).important(true);
/// assert_eq!((labels.route(), labels.client()), (7, Some(0xc11e)));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Labels {
    /// The route comes first.
    kinds: [LabelKind; Self::CAPACITY],
    numbers: [u64; Self::CAPACITY],
    len: u8,
    pub(super) is_important: bool,
    pub(super) is_exempt: bool,
    /// Set if the route is mixed.
    pub(super) own_route: Option<u64>,
}

impl Labels {
    /// The most labels that a request carries, with its route.
    pub const CAPACITY: usize = 10;

    /// The labels of a request of which only the route is known.
    pub fn new(route: u64) -> Self {
        Self {
            kinds: [LabelKind::Route; Self::CAPACITY],
            numbers: [route; Self::CAPACITY],
            len: 1,
            is_important: false,
            is_exempt: false,
            own_route: None,
        }
    }

    /// Adds a label. A route or a client replaces the one before. A repeat is ignored, and so is a
    /// label beyond the [capacity](Self::CAPACITY).
    pub fn add(&mut self, kind: LabelKind, number: u64) {
        let is_single = matches!(kind, LabelKind::Route | LabelKind::Client);
        let same = self.iter().position(|it| it.kind == kind && (is_single || it.number == number));
        let position = same.unwrap_or(self.len.into());
        if position < Self::CAPACITY && kind != LabelKind::Newcomers {
            (self.kinds[position], self.numbers[position]) = (kind, number);
            self.len += u8::from(same.is_none());
        }
    }

    /// Like [`add`](Self::add), by value.
    #[must_use]
    pub fn with(mut self, kind: LabelKind, number: u64) -> Self {
        self.add(kind, number);
        self
    }

    /// An important request goes first and is displaced last. It is held back only if its route
    /// stops answering, or one of its labels is blamed.
    #[must_use]
    pub fn important(self, is_important: bool) -> Self {
        Self { is_important, ..self }
    }

    /// An exempt request is never held back or fenced off. It still needs a free place.
    #[must_use]
    pub fn exempt(self, is_exempt: bool) -> Self {
        Self { is_exempt, ..self }
    }

    /// With `Some`, says that the route stands for requests of many kinds, such as all paths that
    /// are not known yet. Its past then says little about the next request. `own_route` is the
    /// number that this kind is likely to get once it is known.
    #[must_use]
    pub fn mixed_route(self, own_route: Option<u64>) -> Self {
        Self { own_route, ..self }
    }

    /// The number of the route.
    pub fn route(&self) -> u64 {
        self.numbers[0]
    }

    /// The number of the client.
    pub fn client(&self) -> Option<u64> {
        self.iter().find(|it| it.kind == LabelKind::Client).map(|it| it.number)
    }

    /// Every label, starting with the route.
    pub fn iter(&self) -> impl Iterator<Item = Label> {
        let pairs = self.kinds.iter().zip(&self.numbers).take(self.len.into());
        pairs.map(|(&kind, &number)| Label { kind, number })
    }

    /// Whether the request carries this label.
    pub fn contains(&self, label: Label) -> bool {
        self.iter().any(|it| it == label)
    }
}

impl From<u64> for Labels {
    fn from(route: u64) -> Self {
        Self::new(route)
    }
}

impl From<&Labels> for Labels {
    fn from(labels: &Labels) -> Self {
        *labels
    }
}
