//! The unanswered requests on routes that are not learned yet.
//!
//! Unknown paths share a route. If one of them hangs, the others get no place, so they are never
//! answered and never learned. The oldest request on a route is the one that hangs, if any does.
//! Requests like it therefore stay on its route, and once one has come, the others move to a spare
//! route. Junk never repeats, so it cannot hang on both.

use super::key::Key;
use super::parts::{Part, Parts, Role};
use super::shape::{Kind, Position};
use super::template::Label;
use crate::Parameters;
use crate::text::is_id;

const MOST_ENTRIES: usize = 64;
/// An entry that no request has matched for this many seconds is forgotten. A request that hangs
/// may hold its place for nearly as long.
const IDLE_SECONDS: u32 = 360;

/// A request's parts as their spelling alone suggests, each with the key of the parts up to it.
pub(super) struct Guess<'a>(Vec<(Part<'a>, Key)>);

impl<'a> Guess<'a> {
    pub(super) fn of(mut parts: Parts<'a>) -> Self {
        let (mut guess, mut key, mut position) = (Vec::new(), Key::ROOT, Position::Top);
        while let Some(part) = parts.next(position) {
            let part = match part {
                Part::Literal(Role::Segment, text) if is_id(text) => Part::Id,
                Part::Literal(Role::Segment, text) if Kind::of(text, position) == Kind::Title => {
                    Part::Name(Role::Segment)
                }
                part => part,
            };
            (key, position) = (part.key(key), part.next_position(position));
            guess.push((part, key));
        }
        Self(guess)
    }

    /// The key of its route, if the guess is right.
    pub(super) fn key(&self) -> Key {
        self.0.last().map_or(Key::ROOT, |(_, key)| *key)
    }

    pub(super) fn mark(&self, parameters: &mut Parameters) {
        for (index, (part, _)) in self.0.iter().enumerate() {
            part.mark(parameters, index);
        }
    }
}

/// The unanswered requests with one guess, on one route.
#[derive(Debug)]
struct Entry {
    route: Key,
    keys: Vec<Key>,
    labels: Vec<Label>,
    requests: u32,
    /// The most parts that a later request has had in common with it. 0 if none was like it.
    repeated_parts: usize,
    last_matched: u32,
}

impl Entry {
    fn common_parts(&self, guess: &Guess<'_>) -> usize {
        self.keys.iter().zip(&guess.0).take_while(|(key, part)| **key == part.1).count()
    }

    fn is_for(&self, guess: &Guess<'_>) -> bool {
        self.keys.last() == Some(&guess.key())
    }
}

/// An unknown request, of which the first `known_parts` are in the table.
pub(super) struct Unknown<'a> {
    pub(super) guess: Guess<'a>,
    pub(super) known_parts: usize,
    /// The route for unknown paths below those parts.
    pub(super) shared: Key,
}

#[derive(Debug)]
pub(super) struct Pending {
    /// The oldest is first.
    entries: Vec<Entry>,
    spare: Key,
}

impl Pending {
    pub(super) fn new(spare: Key) -> Self {
        Self { entries: Vec::new(), spare }
    }

    /// Chooses a route for the request, and counts it as unanswered.
    pub(super) fn add(&mut self, request: &Unknown<'_>, now: u32) -> Key {
        self.entries.retain(|entry| now.saturating_sub(entry.last_matched) < IDLE_SECONDS);
        let (route, guess) = (self.route_for(request), &request.guess);
        if let Some((index, parts)) = self.oldest_like(request) {
            (self.entries[index].repeated_parts, self.entries[index].last_matched) = (parts, now);
        }
        if let Some(index) = self.position(route, guess) {
            self.entries[index].requests = self.entries[index].requests.saturating_add(1);
        } else if self.entries.len() < MOST_ENTRIES {
            let (labels, keys) = guess.0.iter().map(|&(part, key)| (Label::of(part), key)).unzip();
            let (requests, repeated_parts, last_matched) = (1, 0, now);
            self.entries.push(Entry {
                route,
                keys,
                labels,
                requests,
                repeated_parts,
                last_matched,
            });
        }
        route
    }

    pub(super) fn route_for(&self, request: &Unknown<'_>) -> Key {
        match self.oldest_like(request) {
            Some((index, _)) => self.entries[index].route,
            None if self.repeated_on(request.shared).is_some() => self.spare,
            None => request.shared,
        }
    }

    /// Takes back one request that [`add`](Self::add) counted.
    pub(super) fn remove(&mut self, route: Key, guess: &Guess<'_>) {
        let Some(index) = self.position(route, guess) else { return };
        self.entries[index].requests -= 1;
        if self.entries[index].requests == 0 {
            self.entries.remove(index);
        }
    }

    /// Forgets every request with this guess, because one of them was answered well.
    pub(super) fn remove_all(&mut self, guess: &Guess<'_>) {
        self.entries.retain(|entry| !entry.is_for(guess));
    }

    /// The parts that the oldest request on `route` shares with later ones.
    pub(super) fn repeated_on(&self, route: Key) -> Option<&[Label]> {
        let oldest = self.entries.iter().find(|entry| entry.route == route)?;
        Some(&oldest.labels[..oldest.repeated_parts]).filter(|labels| !labels.is_empty())
    }

    /// The parts of an unanswered request whose guess has this key.
    pub(super) fn guessed(&self, key: Key) -> Option<&[Label]> {
        self.entries.iter().find(|entry| entry.keys.last() == Some(&key)).map(|it| &it.labels[..])
    }

    /// The index of the entry that is the oldest on its route and the most like `request`, and the
    /// parts that they have in common.
    fn oldest_like(&self, request: &Unknown<'_>) -> Option<(usize, usize)> {
        let mut best = None;
        for (index, entry) in self.entries.iter().enumerate() {
            let parts = entry.common_parts(&request.guess);
            if parts > best.map_or(request.known_parts, |(_, parts)| parts)
                && parts >= entry.repeated_parts
                && self.entries[..index].iter().all(|earlier| earlier.route != entry.route)
            {
                best = Some((index, parts));
            }
        }
        best
    }

    fn position(&self, route: Key, guess: &Guess<'_>) -> Option<usize> {
        self.entries.iter().position(|entry| entry.route == route && entry.is_for(guess))
    }
}
