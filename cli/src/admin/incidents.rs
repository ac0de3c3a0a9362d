//! Incidents, as text for a terminal.

use serde_json::Value;

use super::tables::{cell, items, table};

pub(super) fn list(answer: &Value) -> String {
    let columns = ["id", "kind", "began", "ended", "pool", "sentence"];
    match items(&answer["incidents"]) {
        [] => "no incidents\n".into(),
        incidents => table(incidents, &columns),
    }
}

pub(super) fn in_full(answer: &Value) -> String {
    let incident = &answer["incidents"][0];
    let [running, blocked, queued] =
        ["running", "blocked", "queued"].map(|key| cell(&incident["peak"][key]));
    let mut sections = vec![
        list(answer),
        format!("At its peak: {running} running, {blocked} blocked, {queued} queued\n"),
        table(items(&incident["samples"]), &["request_id", "status", "request", "upstream"]),
        table(items(&incident["actions"]), &["at", "description"]),
    ];
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}
