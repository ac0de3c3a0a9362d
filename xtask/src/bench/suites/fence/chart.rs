//! An SVG bar chart of the share that each proxy serves in each outage.

use super::Application::{self, ComputingTomcat, Django, Shop};
use super::tables::beside;
use super::trial::Trial;
use super::{PROXIES, Workload};
use crate::bench::chart::text;

pub(super) const SHOWN: [(Workload, Application); 7] = [
    (Workload::Quiet, Django),
    (Workload::Row, Shop),
    (Workload::Table, Shop),
    (Workload::Resolver, Shop),
    (Workload::Greedy, Shop),
    (Workload::Reload, Shop),
    (Workload::Overload, ComputingTomcat),
];

const TITLE: &str = "Innocent requests served within 1 s, during an outage";
const WIDTH: f64 = 880.0;
const MARGIN: f64 = 24.0;
const TOP: f64 = 84.0;
const ROW_HEIGHT: f64 = 46.0;
const FIRST_COLUMN: f64 = 316.0;
const COLUMN_WIDTH: f64 = 184.0;
const BAR_WIDTH: f64 = 120.0;
/// It has a background of its own, because a page's theme may differ from the system's.
const STYLE: &str = "<style>
svg { --page: #fff; --ink: #1f2328; --soft: #59636e; --line: #d1d9e0; --track: #eaeef2; --ours: #0969da; --theirs: #818b98 }
@media (prefers-color-scheme: dark) {
svg { --page: #0d1117; --ink: #f0f6fc; --soft: #9198a1; --line: #3d444d; --track: #212830; --ours: #4493f8 }
}
svg { font: 14px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: var(--ink, #1f2328) }
.card { fill: var(--page, #fff); stroke: var(--line, #d1d9e0) }
.title { font-size: 18px; font-weight: 600 }
.note { font-size: 12px; fill: var(--soft, #59636e) }
.track { fill: var(--track, #eaeef2) }
.ours { fill: var(--ours, #0969da); font-weight: 600 }
.theirs { fill: var(--soft, #59636e) }
.theirs .bar { fill: var(--theirs, #818b98) }
</style>";

pub(super) struct Row {
    workload: Workload,
    application: Application,
    /// A percentage for each proxy.
    served: [f64; 3],
}

/// The outages that ran behind every proxy.
pub(super) fn rows(trials: &[Trial]) -> Vec<Row> {
    let row = |(workload, application)| {
        let trial =
            trials.iter().find(|it| (it.workload, it.application) == (workload, application))?;
        let [a, b, c] = PROXIES.map(|proxy| beside(trials, trial, proxy).map(Trial::served));
        Some(Row { workload, application, served: [a?, b?, c?] })
    };
    SHOWN.into_iter().filter_map(row).collect()
}

pub(super) fn svg(rows: &[Row]) -> String {
    let height = TOP + ROW_HEIGHT * rows.len() as f64 + 14.0;
    let top = |row: usize| TOP + ROW_HEIGHT * row as f64;
    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img">"#
        ),
        format!("<title>{TITLE}</title>\n{STYLE}"),
        format!(
            r#"<rect class="card" x="0.5" y="0.5" width="{}" height="{}" rx="8"/>"#,
            WIDTH - 1.0,
            height - 1.0
        ),
        format!(r#"<text class="title" x="{MARGIN}" y="38">{TITLE}</text>"#),
    ];
    for (index, Row { workload, application, .. }) in rows.iter().enumerate() {
        let note = match workload {
            Workload::Reload => "Django, 8 workers; late answers count too",
            Workload::Overload => "Tomcat, 200 threads; share of its peak rate",
            _ => application.description(),
        };
        let y = top(index) + 36.0;
        svg.push(text(MARGIN, top(index) + 20.0, "start", workload.title()));
        svg.push(format!(r#"<text class="note" x="{MARGIN}" y="{y}">{note}</text>"#));
    }
    for (column, proxy) in PROXIES.into_iter().enumerate() {
        let x = FIRST_COLUMN + COLUMN_WIDTH * column as f64;
        svg.push(format!(r#"<g class="{}">"#, if column == 0 { "ours" } else { "theirs" }));
        svg.push(text(x, TOP - 6.0, "start", proxy.name()));
        for (index, row) in rows.iter().enumerate() {
            // Rounding must not hide a loss. A peak rate is measured, so it can be exceeded a little.
            let (y, percent) = (top(index) + 13.0, row.served[column].floor().min(100.0));
            for (class, width) in [("track", BAR_WIDTH), ("bar", BAR_WIDTH * percent / 100.0)] {
                svg.push(format!(r#"<rect class="{class}" x="{x}" y="{y}" width="{width:.1}" height="20" rx="3"/>"#));
            }
            svg.push(text(x + BAR_WIDTH + 7.0, y + 15.0, "start", &format!("{percent}%")));
        }
        svg.push("</g>".to_owned());
    }
    svg.join("\n") + "\n</svg>\n"
}
