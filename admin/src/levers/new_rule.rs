//! A rule as the API takes it, and in words.

use std::num::NonZeroU32;
use std::time::Duration;
use std::{fmt, mem};

use cofferdam_engine::ServerError;
use cofferdam_engine::operator_rules::{Action, Rule};
use cofferdam_router::RequestPattern;

pub(crate) struct NewRule {
    pub(super) action: Action,
    pub(super) target: RequestPattern,
    pub(super) lasts: Option<Duration>,
}

impl NewRule {
    pub(crate) fn new(
        action: Action,
        target: &str,
        seconds: Option<NonZeroU32>,
    ) -> Result<Self, ServerError> {
        let refuse = |cause: String| ServerError::Part { part: "rule".into(), cause: cause.into() };
        if action == (Action::Limit { at_once: None, per_second: None }) {
            return Err(refuse("a limit needs at_once or per_second".into()));
        }
        let target = target.parse::<RequestPattern>().map_err(|it| refuse(it.to_string()))?;
        Ok(Self { action, target, lasts: seconds.map(|it| Duration::from_secs(it.get().into())) })
    }

    pub(super) fn replaces(&self, rule: &Rule) -> bool {
        mem::discriminant(&self.action) == mem::discriminant(&rule.action)
            && self.target == rule.target
    }
}

impl fmt::Display for NewRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&describe(self.action, &self.target))?;
        self.lasts.map_or(Ok(()), |time| write!(f, " for {}", humantime::format_duration(time)))
    }
}

pub(super) fn describe(action: Action, target: &RequestPattern) -> String {
    match action {
        Action::Block => format!("block {target}"),
        Action::Exempt => format!("exempt {target} from fences"),
        Action::Prefer => format!("prefer {target}"),
        Action::Limit { at_once, per_second } => {
            let at_once = at_once.map(|most| format!("{most} at once"));
            let per_second = per_second.map(|most| format!("{most} a second"));
            let limits: Vec<_> = at_once.into_iter().chain(per_second).collect();
            format!("limit {target} to {}", limits.join(" and "))
        }
    }
}
