//! The admin API's answers, as text for a terminal.

use std::io::Write;

use serde_json::Value;
use tabwriter::TabWriter;

const RATES: [&str; 6] = [
    "running",
    "per_second",
    "failed_per_second",
    "refused_per_second",
    "abandoned_per_second",
    "mean_ms",
];

pub(super) fn status(answer: &Value) -> String {
    let state = if answer["ready"] == true { "ready" } else { "shutting down" };
    let [version, uptime, in_flight, pid] =
        ["version", "uptime_seconds", "in_flight", "pid"].map(|key| cell(&answer[key]));
    let mut sections = vec![
        format!(
            "cofferdam {version}: {state}, up {uptime} s, {in_flight} in flight, process {pid}\n"
        ),
        table(items(&answer["connections"]), &["name", "type", "address", "open"]),
        table(items(&answer["hosts"]), &["name", "host_names"]),
        table(items(&answer["applications"]), &["id", "context_path", "host", "in_flight"]),
    ];
    if !items(&answer["changes"]).is_empty() {
        sections
            .push(format!("Changed since the last reload:\n{}", lines("  ", &answer["changes"])));
    }
    for old in items(&answer["draining"]) {
        let state = if old["overdue"] == true { "has outlived the grace period" } else { "drains" };
        let (pool, seconds) = (cell(&old["pool"]), cell(&old["seconds"]));
        sections.push(format!("The old {pool} {state}, after {seconds} s:\n{}", threads(old)));
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

pub(super) fn pools(answer: &Value) -> String {
    let mut pools = items(&answer["pools"]).to_vec();
    for pool in &mut pools {
        for counts in ["answers", "rejections"] {
            let counted = pool[counts].as_object().into_iter().flatten();
            pool[counts] = counted.filter_map(|(_, count)| count.as_u64()).sum::<u64>().into();
        }
    }
    let columns = ["id", "min", "max", "idle", "busy", "blocked", "queued", "max_queue"];
    table(
        &pools,
        &[&columns[..], &["answers", "rejections", "restart_recommended", "health"]].concat(),
    )
}

pub(super) fn threads(answer: &Value) -> String {
    let columns =
        ["name", "state", "age_ms", "request_id", "method", "url", "activity", "kernel_wait"];
    let mut text = table(items(&answer["threads"]), &columns);
    for stack in items(&answer["stacks"]) {
        let workers = if stack["count"] == 1 { "worker" } else { "workers" };
        let (count, names) = (cell(&stack["count"]), cell(&stack["threads"]));
        text += &format!("\nStack of {count} {workers} ({names}):\n");
        text += &match &stack["unavailable"] {
            Value::Null => lines("    at ", &stack["frames"]),
            cause => format!("    no stack trace: {}\n", cell(cause)),
        };
    }
    text
}

pub(super) fn routes(answer: &Value) -> String {
    let columns = ["pool", "route", "fenced", "queued", "usual_ms"];
    match items(&answer["routes"]) {
        [] => "no routes: they are learned from requests\n".into(),
        routes => table(routes, &[&columns[..], &RATES].concat()),
    }
}

pub(super) fn clients(answer: &Value) -> String {
    match items(&answer["clients"]) {
        [] => "no client has been seen lately\n".into(),
        clients => table(clients, &[&["client", "places"][..], &RATES].concat()),
    }
}

pub(super) fn upstreams(answer: &Value) -> String {
    let columns = [
        "address",
        "state",
        "workers",
        "found_workers",
        "busy",
        "queued",
        "requests",
        "failures",
        "pools",
    ];
    match items(&answer["upstreams"]) {
        [] => "no upstreams: no application is proxied\n".into(),
        upstreams => table(upstreams, &columns),
    }
}

pub(super) fn advice(answer: &Value) -> String {
    let sizes = |sizes: &Value| {
        let [min, max, queue] = ["min", "max", "max_queue"].map(|key| cell(&sizes[key]));
        format!("min {min}, max {max}, max-queue {queue}")
    };
    let describe = |advice: &Value| {
        let mut text = format!("{} has {}\n", cell(&advice["pool"]), sizes(&advice["current"]));
        if !advice["suggested"].is_null() {
            text += &format!("  Suggested: {}\n", sizes(&advice["suggested"]));
        }
        let service_group = advice["crowding"]["service_group"].as_str().unwrap_or_default();
        text + &lines("  ", &advice["reasons"]) + &lines("    ", &service_group.lines().collect())
    };
    items(&answer["advice"]).iter().map(describe).collect::<Vec<_>>().join("\n")
}

pub(super) fn change(answer: &Value) -> String {
    let verdict = match answer["address"].as_str() {
        Some(address) => format!("done: it listens on {address}"),
        None if answer["can_undo"] == true => {
            let (description, id) = (cell(&answer["description"]), cell(&answer["id"]));
            format!("done: {description}\nTo take it back: cofferdam admin undo {id}")
        }
        None if answer["dry_run"] != true => "done".into(),
        None if items(&answer["difference"]).is_empty() => {
            "a reload would change no setting".into()
        }
        None => "a dry run: nothing has changed".into(),
    };
    let warning = answer.get("warning").map(|it| format!("warning: {}\n", cell(it)));
    format!("{}{}{verdict}\n", warning.unwrap_or_default(), lines("", &answer["difference"]))
}

pub(super) fn upgrade(answer: &Value) -> String {
    format!("done: process {} serves now, and the old one drains\n", cell(&answer["pid"]))
}

pub(super) fn outcome(answer: &Value) -> String {
    format!("{}stopped: {}\n", lines("cut off: ", &answer["cut_off"]), cell(&answer["outcome"]))
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn lines(indent: &str, list: &Value) -> String {
    items(list).iter().map(|item| format!("{indent}{}\n", cell(item))).collect()
}

pub(super) fn table(rows: &[Value], columns: &[&str]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let heading = |key: &&str| key.replace("_per_second", "/s").replace('_', "-").to_uppercase();
    let header = columns.iter().map(heading).collect();
    let rows = rows.iter().map(|row| columns.iter().map(|key| cell(&row[key])).collect());
    let mut table = TabWriter::new(Vec::new());
    for cells in [header].into_iter().chain::<Vec<Vec<_>>>(rows.collect()) {
        writeln!(table, "{}", cells.join("\t")).expect("memory takes any write");
    }
    String::from_utf8_lossy(&table.into_inner().expect("memory takes any write")).into_owned()
}

/// A label or a URL must not steer the terminal, or start a row of its own.
pub(super) fn cell(value: &Value) -> String {
    let harmless =
        |it: char| if it.is_control() { it.escape_debug().to_string() } else { it.into() };
    match value {
        Value::Null | Value::Bool(false) => "-".into(),
        Value::Bool(true) => "yes".into(),
        Value::String(text) => text.chars().map(harmless).collect(),
        Value::Array(values) => values.iter().map(cell).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}
