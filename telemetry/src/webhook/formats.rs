//! An alert in the JSON that each service takes. A client's text never goes where markup is read.

use cofferdam_monitor::{Alert, AlertKind, Phase, Report};
use serde_json::{Value, json};

#[derive(Clone, PartialEq)]
pub(super) enum Format {
    Json,
    Slack,
    Teams,
    PagerDuty { routing_key: String },
}

impl Format {
    pub(super) fn describe(&self, alert: &Alert) -> Value {
        match self {
            Self::Json => plain(alert),
            Self::Slack => slack(alert),
            Self::Teams => teams(alert),
            Self::PagerDuty { routing_key } => pagerduty(alert, routing_key),
        }
    }
}

/// The subject, and where the alert comes from. It quotes no client.
fn headline(alert: &Alert) -> String {
    match (alert.server(), alert.host()) {
        (Some(server), Some(host)) => format!("{} ({server} on {host})", alert.subject()),
        (None, Some(host)) => format!("{} (on {host})", alert.subject()),
        (_, None) => alert.subject(),
    }
}

fn plain(alert: &Alert) -> Value {
    json!({
        "text": headline(alert),
        "details": alert.body(),
        "host": alert.host(),
        "server": alert.server(),
        "pool": alert.pool(),
        "route": alert.route(),
        "incident": alert.incident().map(|it| json!({ "id": it.id, "lost": it.lost(), "saved": it.saved })),
        "kind": alert.kind().to_string(),
        "phase": alert.phase().to_string(),
        "blocked": alert.blocked(),
        "workers": alert.workers(),
        "reports": alert.reports().iter().map(plain_report).collect::<Value>(),
    })
}

fn plain_report(report: &Report) -> Value {
    json!({
        "thread": report.thread_name(),
        "busy_ms": report.busy_for().as_millis() as u64,
        "request": report.subject(),
        "activity": report.activity(),
        "kernel_wait": report.kernel_wait(),
        "stack": report.stack().and_then(|stack| stack.frames().ok()),
    })
}

/// Block Kit: a header takes 150 characters and a section 3,000. Only `text` is read as markup.
fn slack(alert: &Alert) -> Value {
    let block = |kind, text: &str, limit| {
        let text = json!({ "type": "plain_text", "text": cut(text, limit), "emoji": false });
        json!({ "type": kind, "text": text })
    };
    let headline = headline(alert);
    json!({
        "text": headline.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
        "blocks": [block("header", &headline, 150), block("section", &alert.body(), 3000)],
    })
}

/// An Adaptive Card. A `TextRun`, unlike a `TextBlock`, is not read as Markdown.
fn teams(alert: &Alert) -> Value {
    let paragraph = |text: &str, weight| {
        let run = json!({ "type": "TextRun", "text": text, "weight": weight });
        json!({ "type": "RichTextBlock", "inlines": [run], "spacing": "small" })
    };
    // A message may take 28 KB. JSON at most doubles the text, and adds 100 bytes to each line.
    let mut body = vec![paragraph(&cut(&headline(alert), 500), "bolder")];
    let details = cut(&alert.body(), 8000);
    let lines = details.lines().filter(|line| !line.is_empty()).take(80);
    body.extend(lines.map(|line| paragraph(line, "default")));
    let card = json!({
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
    });
    let media_type = "application/vnd.microsoft.card.adaptive";
    json!({
        "type": "message",
        "attachments": [{ "contentType": media_type, "contentUrl": null, "content": card }],
    })
}

/// Events API v2: a summary takes 1,024 characters, and the whole event 512 KB.
fn pagerduty(alert: &Alert, routing_key: &str) -> Value {
    let key = episode_key(alert);
    if alert.phase() == Phase::Recovered {
        return json!({ "routing_key": routing_key, "dedup_key": key, "event_action": "resolve" });
    }
    let severity = match alert.kind() {
        AlertKind::Restart => "critical",
        AlertKind::Notify | AlertKind::Incident => "error",
        _ => "warning",
    };
    json!({
        "routing_key": routing_key,
        "dedup_key": key,
        "event_action": "trigger",
        "payload": {
            "summary": cut(&headline(alert), 1024),
            "source": alert.host().unwrap_or("cofferdam"),
            "severity": severity,
            "component": alert.pool(),
            "group": alert.server().unwrap_or("cofferdam"),
            "class": alert.kind().to_string(),
            "custom_details": { "details": cut(&alert.body(), 100_000) },
        },
    })
}

/// The same for all alerts of an episode, and different for each copy of the server.
/// PagerDuty takes 255 characters, so a checksum stands for what is cut.
fn episode_key(alert: &Alert) -> String {
    let (host, process) = (alert.host().unwrap_or_default(), std::process::id());
    // An incident can end in a later process than it began in.
    let episode = alert.incident().map_or(process.to_string(), |it| {
        format!("{}:{}", alert.server().unwrap_or_default(), it.id)
    });
    let name = format!("{host}:{episode}:{}:{}", alert.kind(), alert.pool());
    format!("{}:{:08x}", cut(&name, 240), crc32fast::hash(name.as_bytes()))
}

/// Returns `text` in at most `limit` bytes, which is also at most that many characters.
fn cut(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit - '…'.len_utf8())])
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use cofferdam_monitor::journal::{BlamedLabel, Journal, Reading};

    use super::*;

    /// The alerts of an incident in which `route` hangs: for its start, and for its end.
    fn alerts_of_a_hang(pool: &str, route: &str) -> [Alert; 2] {
        let (mut journal, second) = (Journal::default(), Duration::from_secs(1));
        let blamed = BlamedLabel {
            value: route.into(),
            route: route.into(),
            age: second,
            ..Default::default()
        };
        journal.record(second, pool, &Reading { blamed: vec![blamed], ..Reading::default() });
        let mut changes = (1..10).flat_map(|round| journal.finish_round(round * second));
        [(); 2].map(|()| Alert::of_incident(changes.next().unwrap()))
    }

    fn length(value: &Value) -> usize {
        value.as_str().unwrap().chars().count()
    }

    #[test]
    fn long_text_stays_within_each_services_limits() {
        let long = "한\"".repeat(2000);
        let [alert, _] = alerts_of_a_hang(&long, &long);
        let blocks = &slack(&alert)["blocks"];
        assert!(length(&blocks[0]["text"]["text"]) <= 150);
        assert!(length(&blocks[1]["text"]["text"]) <= 3000);
        assert!(teams(&alert).to_string().len() < 28_000);
        let event = pagerduty(&alert, "key");
        assert!(length(&event["dedup_key"]) <= 255 && length(&event["payload"]["summary"]) <= 1024);
    }

    #[test]
    fn markup_stays_text() {
        let route = "GET /<!channel>/[click](http://a.test)";
        let [alert, _] = alerts_of_a_hang("<!here>", route);
        let message = slack(&alert);
        assert_eq!(message["text"], "Incident 1: requests hang in pool &lt;!here&gt;");
        assert_eq!(message["blocks"][1]["text"]["type"], "plain_text");
        let run = &teams(&alert)["attachments"][0]["content"]["body"][1]["inlines"][0];
        assert!(run["type"] == "TextRun" && run["text"].as_str().unwrap().contains(route));
    }

    #[test]
    fn a_recovery_resolves_only_its_own_episode() {
        let pool = "p".repeat(250);
        let keys = |pool: &str| alerts_of_a_hang(pool, "GET /a").map(|alert| episode_key(&alert));
        let ([start, end], [_, other_end]) = (keys(&format!("{pool}a")), keys(&format!("{pool}b")));
        assert!(start == end && start != other_end);
    }
}
