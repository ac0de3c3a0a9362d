//! The table against the schemas' elements, and the manual against the table.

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

/// Adds each row that is not honoured, as the manual names it.
fn flatten(prefix: &str, rows: &[Row], found: &mut Vec<(String, Decision)>) {
    for row in rows {
        let path = format!("{prefix}{}", row.name);
        if row.decision != Decision::Honoured {
            let unless = row.harmless.first().map(|value| format!(" (unless `{value}`)"));
            found.push((format!("`{path}`{}", unless.unwrap_or_default()), row.decision));
        }
        flatten(&format!("{path}/"), row.children, found);
    }
}

fn render(section: &Section) -> String {
    let mut rows = Vec::new();
    flatten("", section.rows, &mut rows);
    let mut columns: [Vec<String>; 3] = Default::default();
    while let Some(&(_, decision)) = rows.first() {
        let names: Vec<_> = rows.extract_if(.., |it| it.1 == decision).map(|it| it.0).collect();
        let names = names.join(", ");
        match decision {
            Decision::Warning { loss, .. } => columns[1].push(format!("{names}: {loss}")),
            Decision::Refused { reason, .. } => columns[2].push(format!("{names}: {reason}")),
            _ => columns[0].push(names),
        }
    }
    if columns.iter().all(Vec::is_empty) {
        return String::new();
    }
    format!("| {} | {} |\n", section.title, columns.map(|it| it.join(".<br>")).join(" | "))
}

#[test]
fn the_manual_shows_the_table() {
    let rows: String = SECTIONS.into_iter().map(render).collect();
    let table = format!("| In | Skipped | Warning | Refused |\n|---|---|---|---|\n{rows}\n");
    assert!(MANUAL.contains(&table), "docs/migrating.md must have this table:\n{table}");
}
