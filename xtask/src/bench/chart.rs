//! An SVG bar chart of rates by number of connections.

use super::report::figure;
use super::stats::Samples;

pub(super) const COLOURS: [&str; 4] = ["#0b6bcb", "#e0a030", "#8c959f", "#5fb8a5"];
const PANEL_WIDTH: f64 = 440.0;
const PLOT_LEFT: f64 = 64.0;
const PLOT_WIDTH: f64 = 356.0;
const PLOT_HEIGHT: f64 = 210.0;
const BASELINE: f64 = 290.0;

/// One plot. Each group has a label, and samples for each series.
pub(super) struct Panel {
    pub(super) title: &'static str,
    pub(super) groups: Vec<(String, Vec<Samples>)>,
}

/// Panels side by side. A bar is a median, and its whisker the range.
pub(super) fn svg(series: &[&str], panels: &[Panel]) -> String {
    let width = PANEL_WIDTH * panels.len() as f64;
    let mut svg = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} 344" font-family="sans-serif" font-size="12" fill="#24292f">"##
        ),
        "<title>Requests a second, by number of connections</title>".to_owned(),
        r#"<rect width="100%" height="100%" rx="6" fill="white"/>"#.to_owned(),
        r#"<text x="16" y="28" font-size="15" font-weight="bold">Requests a second</text>"#
            .to_owned(),
    ];
    for (index, (name, colour)) in series.iter().zip(COLOURS).enumerate() {
        let x = width - 96.0 * (series.len() - index) as f64;
        svg.push(format!(r#"<rect x="{x}" y="17" width="12" height="12" fill="{colour}"/>"#));
        svg.push(text(x + 17.0, 27.0, "start", name));
    }
    for (index, panel) in panels.iter().enumerate() {
        draw_panel(&mut svg, panel, PANEL_WIDTH * index as f64 + PLOT_LEFT);
    }
    svg.join("\n") + "\n</svg>\n"
}

fn draw_panel(svg: &mut Vec<String>, panel: &Panel, left: f64) {
    let all = panel.groups.iter().flat_map(|(_, bars)| bars);
    let highest = all.map(|samples| samples.quantile(1.0)).fold(1.0, f64::max);
    let step = grid_step(highest);
    let lines = (highest / step).ceil();
    let y = |value: f64| BASELINE - PLOT_HEIGHT * value / (lines * step);

    svg.push(text(left + PLOT_WIDTH / 2.0, 62.0, "middle", panel.title));
    svg.push(text(left + PLOT_WIDTH / 2.0, BASELINE + 38.0, "middle", "connections"));
    for value in (0..=lines as u32).map(|line| f64::from(line) * step) {
        svg.push(format!(r##"<path d="M{left} {:.1}h{PLOT_WIDTH}" stroke="#d8dee4"/>"##, y(value)));
        svg.push(text(left - 6.0, y(value) + 4.0, "end", &figure(value)));
    }
    let group_width = PLOT_WIDTH / panel.groups.len() as f64;
    for (group, (label, bars)) in panel.groups.iter().enumerate() {
        let start = left + group_width * group as f64;
        let width = group_width / (bars.len() + 1) as f64;
        svg.push(text(start + group_width / 2.0, BASELINE + 18.0, "middle", label));
        for (bar, (samples, colour)) in bars.iter().zip(COLOURS).enumerate() {
            let x = start + width * (bar + 1) as f64;
            let [low, median, high] = [0.0, 0.5, 1.0].map(|share| y(samples.quantile(share)));
            let thickness = width - 2.0;
            svg.push(format!(r#"<path d="M{x:.1} {BASELINE}V{median:.1}" stroke="{colour}" stroke-width="{thickness:.1}"/>"#));
            svg.push(format!(r##"<path d="M{x:.1} {low:.1}V{high:.1}" stroke="#24292f"/>"##));
        }
    }
}

pub(super) fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

/// The smallest round step that reaches `highest` within six grid lines.
fn grid_step(highest: f64) -> f64 {
    let least = highest / 6.0;
    let power = 10f64.powf(least.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|factor| factor * power >= least).unwrap_or(10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grid_lines_fall_on_round_numbers() {
        assert_eq!(
            [900.0, 26_400.0, 58_800.0, 61_000.0].map(grid_step),
            [200.0, 5_000.0, 10_000.0, 20_000.0]
        );
    }
}
