//! The table against the schemas' elements, and the manual against the table.

use std::fmt::Write;

use super::table::*;
use super::{Decision, Row, Section};

const ELEMENTS: &str = include_str!("../../tests/fixtures/jeus-elements.tsv");
const MANUAL: &str = include_str!("../../../docs/migrating.md");

#[rustfmt::skip]
const SECTIONS: [&Section; 18] = [
    &DOMAIN, &SERVER, &LISTENER, &TLS, &ENGINE, &CONNECTION, &POOL, &WEB_LISTENER, &HTTP, &AJP, &TCP,
    &WEBTOB, &TMAX, &HOST, &ACCESS_LOG, &SMTP, &DEPLOYMENT, &DESCRIPTOR,
];

#[test]
fn every_element_of_the_schemas_has_a_decision() {
    let paths: Vec<_> = ELEMENTS.lines().skip(1).filter_map(|it| it.split('\t').next()).collect();
    assert!(paths.len() > 300);
    for path in paths {
        let mut row = &FILE;
        for name in path.split('/') {
            match row.child(name) {
                Some(child) => row = child,
                None if row.decision == Decision::Honoured => panic!("{path} has no decision"),
                None => break,
            }
        }
    }
}

/// Adds each row as the manual names it, with the result that it gives.
fn flatten(prefix: &str, rows: &[Row], found: &mut Vec<(String, String)>) {
    for row in rows {
        let path = format!("{prefix}{}", row.name);
        let result = match row.decision {
            Decision::Honoured => "Honoured".to_owned(),
            Decision::Skipped => "Skipped".to_owned(),
            Decision::Warning { loss, .. } => format!("Warning: {loss}"),
            Decision::Refused { reason, .. } => format!("**Refused**: {reason}"),
        };
        let is_honoured = |it: &Row| it.decision == Decision::Honoured && it.children.is_empty();
        let is_whole = row.decision == Decision::Honoured && row.children.iter().all(is_honoured);
        if is_whole || row.decision != Decision::Honoured {
            let unless = row.harmless.first().map(|value| format!(" (unless `{value}`)"));
            found.push((format!("`{path}`{}", unless.unwrap_or_default()), result));
        }
        if !is_whole {
            flatten(&format!("{path}/"), row.children, found);
        }
    }
}

fn render(section: &Section) -> String {
    let mut rows = Vec::new();
    flatten("", section.rows, &mut rows);
    let mut lines: Vec<(Vec<String>, String)> = Vec::new();
    for (name, result) in rows {
        match lines.iter_mut().find(|(_, known)| *known == result) {
            Some((names, _)) => names.push(name),
            None => lines.push((vec![name], result)),
        }
    }
    let order = |result: &str| "HSW*".find(&result[..1]);
    lines.sort_by_key(|(_, result)| order(result));
    let mut text = String::new();
    for (index, (names, result)) in lines.iter().enumerate() {
        let title = if index == 0 { format!(" {}", section.title) } else { String::new() };
        writeln!(text, "|{title} | {} | {result} |", names.join(", ")).unwrap();
    }
    text
}

#[test]
fn the_manual_shows_the_table() {
    let rows: String = SECTIONS.into_iter().map(render).collect();
    let table = format!("| In | Elements | Result |\n|---|---|---|\n{rows}\n");
    assert!(MANUAL.contains(&table), "docs/migrating.md must have this table:\n{table}");
}
