//! The records of the labels, in bounded memory.
//!
//! Most URLs and many clients are seen once. A new record is therefore on trial, and displaces only
//! another that is. Those that are seen again become regular, and stay until they fall idle.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use super::Label;
use super::record::Record;

/// Together these take about 10 MB when full.
const MOST_ON_TRIAL: usize = 4096;
const MOST_REGULAR: usize = 24_576;

/// When room is short, a regular record may be idle for this many seconds for each of its requests,
/// up to the longest.
const IDLE_PER_REQUEST: f64 = 10.0;
const LONGEST_IDLE: f64 = 600.0;

/// How many records are looked at to make room for one. Those in use are passed over.
const EVICTION_TRIES: usize = 4;

/// The position of a label's record.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct LabelId(u32);

#[derive(Default)]
pub(super) struct LabelTable {
    records: Vec<Record>,
    ids: HashMap<Label, LabelId>,
    vacant: Vec<LabelId>,
    /// Both are in the order in which they were added or last looked at.
    on_trial: VecDeque<LabelId>,
    regular: VecDeque<LabelId>,
}

impl LabelTable {
    pub(super) fn find(&self, label: Label) -> Option<LabelId> {
        self.ids.get(&label).copied()
    }

    /// Finds or adds a record, and adds a reference to it.
    pub(super) fn refer_to(&mut self, label: Label, now: f64) -> LabelId {
        let id = self.find(label).unwrap_or_else(|| self.add(label, now));
        self[id].references += 1;
        id
    }

    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.regular.iter().chain(&self.on_trial).map(|&id| &self[id])
    }

    fn add(&mut self, label: Label, now: f64) -> LabelId {
        for _ in 0..EVICTION_TRIES {
            if self.on_trial.len() >= MOST_ON_TRIAL {
                self.end_oldest_trial(now);
            }
        }
        let record = Record::new(label, now);
        let id = if let Some(id) = self.vacant.pop() {
            self[id] = record;
            id
        } else {
            self.records.push(record);
            LabelId(self.records.len() as u32 - 1)
        };
        self.ids.insert(label, id);
        self.on_trial.push_back(id);
        id
    }

    fn end_oldest_trial(&mut self, now: f64) {
        let Some(id) = self.on_trial.pop_front() else { return };
        let record = &self[id];
        let is_worth_keeping = record.requests > 1 || record.timing.usual().is_some();
        if is_worth_keeping && !record.is_forgotten && self.make_regular_room(now) {
            self.regular.push_back(id);
        } else if self[id].references > 0 {
            self.on_trial.push_back(id);
        } else {
            self.remove(id);
        }
    }

    fn make_regular_room(&mut self, now: f64) -> bool {
        if self.regular.len() < MOST_REGULAR {
            return true;
        }
        let Some(id) = self.regular.pop_front() else { return true };
        let record = &self[id];
        let may_idle = (IDLE_PER_REQUEST * f64::from(record.requests)).min(LONGEST_IDLE);
        let is_idle = record.references == 0 && now - record.last_arrival.at > may_idle;
        if is_idle {
            self.remove(id);
        } else {
            self.regular.push_back(id);
        }
        is_idle
    }

    fn remove(&mut self, id: LabelId) {
        self.ids.remove(&self.records[id.0 as usize].label);
        self.vacant.push(id);
    }
}

impl Index<LabelId> for LabelTable {
    type Output = Record;

    fn index(&self, id: LabelId) -> &Record {
        &self.records[id.0 as usize]
    }
}

impl IndexMut<LabelId> for LabelTable {
    fn index_mut(&mut self, id: LabelId) -> &mut Record {
        &mut self.records[id.0 as usize]
    }
}
