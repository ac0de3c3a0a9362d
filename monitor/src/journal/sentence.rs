//! An incident in words.

use std::fmt;

use super::{CauseKind, Incident, Symptom};
use crate::report::one_line;

const NAMED: usize = 3;

impl Incident {
    /// Says what is wrong and since when, what is well, and what it has cost. A name stands between
    /// backticks, and may be a client's text.
    pub fn sentence(&self) -> String {
        let mut text = format!("{} {}.", self.fault(), self.period());
        let (are, names) = (self.tense("are", "were"), self.names());
        match (self.symptom, self.cause()) {
            (Symptom::Overload, CauseKind::Client) => {
                text += &format!(" Most of the waiting requests {are} from {names}.");
            }
            (Symptom::Overload, CauseKind::Route | CauseKind::Routes) => {
                text += &format!(" Too many requests for {names} {are} open.");
            }
            _ => {}
        }
        let is_contained =
            !self.is_guess && self.upstream().is_none() && self.losses.bystanders == 0;
        match self.well_routes {
            _ if !is_contained || self.ended.is_some() => {}
            0 => {}
            1 => text += " The other route is well.",
            count => text += &format!(" The other {count} routes are well."),
        }
        text += &match self.lost() {
            0 => " No request was lost.".to_owned(),
            1 => " 1 request was lost.".to_owned(),
            count => format!(" {count} requests were lost."),
        };
        if self.is_observed && self.culprits.iter().any(|it| it.label.is_some()) {
            text += " Fences only observe: they would have held these requests back";
            text += &match self.losses.bystanders {
                0 => ".".to_owned(),
                count => format!(", to protect the others, of which {count} are among the lost."),
            };
        } else if let Some(saved @ 1..) = self.saved {
            text += &format!(" The fence saved at least {saved}.");
        }
        text
    }

    /// Says what is wrong in a few words, none of which a client has chosen.
    pub(crate) fn headline(&self) -> String {
        let pool = one_line(&self.pool);
        let what = match (self.upstream().map(one_line), self.symptom) {
            (Some(address), Symptom::Down) => format!("the application at {address} is down"),
            (Some(address), _) => format!("the application at {address} does not answer"),
            (None, Symptom::Overload) => format!("pool {pool} is overloaded"),
            (None, Symptom::Hang) => format!("requests hang in pool {pool}"),
            (None, _) => format!("requests fail in pool {pool}"),
        };
        format!("Incident {}: {what}", self.id)
    }

    fn tense(&self, present: &'static str, past: &'static str) -> &'static str {
        if self.ended.is_none() { present } else { past }
    }

    fn fault(&self) -> String {
        let names = self.names();
        let verb = match (self.symptom, self.cause()) {
            (Symptom::Overload, _) => {
                return format!(
                    "Pool {} {} overloaded",
                    quoted(&self.pool),
                    self.tense("is", "was")
                );
            }
            (Symptom::Down, _) => self.tense("is down", "was down"),
            (_, CauseKind::Upstream) => self.tense("does not answer", "did not answer"),
            (Symptom::Hang, _) => self.tense("hang", "hung"),
            (Symptom::Fail, _) => self.tense("fail", "failed"),
        };
        match self.cause() {
            CauseKind::Upstream => format!("The application at {names} {verb}"),
            CauseKind::Pool => format!("Requests in pool {names} {verb}"),
            CauseKind::Client => format!("Requests from {names} {verb}"),
            _ => format!("Requests for {names} {verb}"),
        }
    }

    fn names(&self) -> String {
        let mut names: Vec<_> = self.values().take(NAMED).map(quoted).collect();
        if let more @ 1.. = self.values().len() - names.len() {
            names.push(format!("{more} more"));
        }
        let last = names.pop().unwrap_or_default();
        if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
    }

    fn period(&self) -> String {
        let minutes = self.began.as_secs() / 60;
        let start = format!("{:02}:{:02} UTC", minutes / 60 % 24, minutes % 60);
        match self.ended.map(|ended| ended.saturating_sub(self.began).as_secs()) {
            None => format!("since {start}"),
            Some(seconds @ ..120) => format!("for {seconds} s from {start}"),
            Some(seconds) => format!("for {} minutes from {start}", seconds / 60),
        }
    }
}

fn quoted(name: &str) -> String {
    format!("`{}`", one_line(name).replace('`', "%60"))
}

impl fmt::Display for Incident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = match self.ended {
            Some(_) => "ended",
            None if self.has_recurred => "began again",
            None => "began",
        };
        write!(
            f,
            "Incident {} {event} in pool {}: {}",
            self.id,
            one_line(&self.pool),
            self.sentence()
        )
    }
}
