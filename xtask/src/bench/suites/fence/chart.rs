//! An SVG line chart of the other routes' success, second by second through one incident.

use super::Application;
use super::trial::Trial;
use crate::bench::chart::{COLOURS, text};

const WIDTH: f64 = 880.0;
const PANEL_WIDTH: f64 = 430.0;
const PLOT_LEFT: f64 = 58.0;
const PLOT_WIDTH: f64 = 366.0;
const PLOT_TOP: f64 = 98.0;
const PLOT_BOTTOM: f64 = 268.0;
const TITLE: &str = "One route hangs. How many requests to the other routes succeed within 1 s?";

/// One panel for each application, and one line for each proxy.
pub(super) fn svg(trials: &[&Trial]) -> String {
    let mut svg = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} 320" font-family="sans-serif" font-size="12" fill="#24292f">"##
        ),
        format!("<title>{TITLE}</title>"),
        r#"<rect width="100%" height="100%" rx="6" fill="white"/>"#.to_owned(),
        format!(r#"<text x="16" y="28" font-size="15" font-weight="bold">{TITLE}</text>"#),
    ];
    for (index, application) in Application::ALL.into_iter().enumerate() {
        let lines: Vec<_> =
            trials.iter().copied().filter(|it| it.application == application).collect();
        if index == 0 {
            draw_legend(&mut svg, &lines);
        }
        draw_panel(&mut svg, &lines, PLOT_LEFT + PANEL_WIDTH * index as f64);
    }
    svg.join("\n") + "\n</svg>\n"
}

fn draw_legend(svg: &mut Vec<String>, lines: &[&Trial]) {
    for (index, (trial, colour)) in lines.iter().zip(COLOURS).enumerate() {
        let x = 16.0 + 104.0 * index as f64;
        svg.push(format!(r#"<path d="M{x} 46h20" stroke="{colour}" stroke-width="3"/>"#));
        svg.push(text(x + 26.0, 50.0, "start", trial.proxy.name()));
    }
    let note = "Each proxy is told only the number of workers.";
    svg.push(text(PLOT_LEFT + PANEL_WIDTH + PLOT_WIDTH, 50.0, "end", note));
}

fn draw_panel(svg: &mut Vec<String>, lines: &[&Trial], left: f64) {
    let Some(&&Trial { phases, application, .. }) = lines.first() else { return };
    let x = |seconds: f64| left + PLOT_WIDTH * seconds / phases.end;
    let y = |percent: f64| PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * percent / 100.0;

    let (from, to, middle) = (x(phases.onset), x(phases.relief), x(phases.end / 2.0));
    svg.push(format!(
        r##"<path d="M{from:.1} {PLOT_BOTTOM}V{:.1}H{to:.1}V{PLOT_BOTTOM}" fill="#fdecea"/>"##,
        PLOT_TOP - 8.0
    ));
    svg.push(text((from + to) / 2.0, y(62.0), "middle", "the route hangs"));
    svg.push(text(middle, PLOT_TOP - 18.0, "middle", application.description()));
    svg.push(text(middle, PLOT_BOTTOM + 38.0, "middle", "seconds"));
    for percent in [0.0, 25.0, 50.0, 75.0, 100.0] {
        svg.push(format!(
            r##"<path d="M{left} {:.1}h{PLOT_WIDTH}" stroke="#d8dee4"/>"##,
            y(percent)
        ));
        svg.push(text(left - 6.0, y(percent) + 4.0, "end", &format!("{percent}%")));
    }
    for second in (0..=phases.end as u32).step_by(5) {
        svg.push(text(x(second.into()), PLOT_BOTTOM + 18.0, "middle", &second.to_string()));
    }
    // The first line is drawn last, so that it lies on top.
    for (trial, colour) in lines.iter().zip(COLOURS).rev() {
        let mut points = Vec::new();
        for (second, percent) in trial.others_served_by_second().enumerate() {
            points.push(format!("{:.1},{:.1}", x(second as f64 + 0.5), y(percent)));
        }
        svg.push(format!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2.5" stroke-linejoin="round"/>"#,
            points.join(" ")
        ));
    }
}
