//! `<thread-state-notify>`.

use super::pool::MAX_WORKERS;
use crate::Watchdog;
use crate::read::{Node, Unknown, Value};

pub(super) const SETTINGS: &[&str] = &[
    "max-thread-active-time",
    "interrupt-thread",
    "active-timeout-notification",
    "notify-threshold-ratio",
    "notify-subject",
    "restart-threshold-ratio",
    "restart-subject",
    "max-replacements",
];

/// Returns `None` if the time limit is off, because no worker can then count as blocked.
pub(super) fn read(node: Node<'_>) -> Option<Watchdog> {
    node.check_children(SETTINGS, Unknown::Refuse);
    let limit = node.get("max-thread-active-time");
    let is_off = limit.as_ref().is_some_and(Value::is_off)
        || !(node.has("max-thread-active-time") || node.has_misspelt("max-thread-active-time"));
    let limit = limit.filter(|_| !is_off).and_then(|it| it.whole_millis(1));
    let watchdog = Watchdog {
        max_thread_active_time: limit.unwrap_or_default(),
        interrupt_thread: node.flag("interrupt-thread").unwrap_or(false),
        active_timeout_notification: node.flag("active-timeout-notification").unwrap_or(false),
        notify_threshold_ratio: node.get("notify-threshold-ratio").and_then(notify_ratio),
        notify_subject: node.child("notify-subject").and_then(subject),
        restart_threshold_ratio: node.get("restart-threshold-ratio").and_then(ratio),
        restart_subject: node.child("restart-subject").and_then(subject),
        max_replacements: node.get("max-replacements").and_then(|it| it.integer(0..=MAX_WORKERS)),
    };
    if is_off && (watchdog.interrupt_thread || sends_mail(&watchdog)) {
        node.warn(
            "<thread-state-notify> has no time limit, so its other settings do nothing",
            "set <max-thread-active-time> above 0",
        );
    }
    limit.map(|_| watchdog)
}

pub(super) fn sends_mail(watchdog: &Watchdog) -> bool {
    watchdog.active_timeout_notification
        || watchdog.notify_threshold_ratio.is_some()
        || watchdog.restart_threshold_ratio.is_some()
}

/// JEUS mails when this ratio is reached, so 1 is valid and means that every worker is blocked.
fn notify_ratio(value: Value<'_>) -> Option<f64> {
    match value.text.parse::<f64>() {
        Ok(1.0) => Some(1.0),
        Ok(ratio) if ratio > 1.0 && ratio.is_finite() => {
            let cause = "<notify-threshold-ratio> is above 1, so it is never reached";
            value.node.warn(cause, "write a share, such as 0.5 for half of the workers");
            None
        }
        _ => ratio(value),
    }
}

fn ratio(value: Value<'_>) -> Option<f64> {
    const FIX: &str = "write a share below 1, such as 0.5 for half of the workers, or 0 for off";
    match value.text.parse::<f64>() {
        Ok(ratio) if ratio >= 1.0 => value.refuse("can never be exceeded", FIX),
        Ok(ratio) if ratio.is_finite() => (ratio > 0.0).then_some(ratio),
        _ => value.refuse("is not a number", FIX),
    }
}

/// An editor may wrap a long subject, and a mail header cannot hold the line break.
fn subject(node: Node<'_>) -> Option<String> {
    let value = Some(node).filter(|node| !node.is_blank())?.value()?;
    let words = value.text.split(|c: char| c.is_whitespace() || c.is_control());
    Some(words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "))
}
