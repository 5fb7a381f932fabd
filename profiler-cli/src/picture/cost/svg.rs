//! The cost chart as SVG.

use std::fmt::Write;

use profiler_analysis::index::point::Shape;
use profiler_log::readable_ns;

use super::{COLUMNS, Chart, ChartLine, Dot};
use crate::picture::svg::{Area, LETTER_WIDTH, MARGIN, Svg, WIDTH, ending, text_width};

const COLUMN_WIDTH: f64 = 84.0;
const ROW_HEIGHT: f64 = 20.0;
/// In a line with more dots than this, only the highest has a tooltip.
const MOST_TIPS: usize = 300;

pub(super) fn draw(chart: &Chart) -> String {
    let mut svg = Svg::new(&chart.caption);
    let room_for_levels = if chart.levels().is_empty() { 12.0 } else { 120.0 };
    let left = MARGIN + 76.0;
    let width = WIDTH - left - MARGIN - room_for_levels;
    let plot = Area { left, top: svg.y + 6.0, width, height: 320.0 };
    for tick in chart.y.ticks(8) {
        let y = plot.y(tick.share);
        svg.line((plot.left, y), (plot.right(), y), "grid");
        svg.text(plot.left - 8.0, y + 4.0, "quiet end", &tick.label);
    }
    let (x, y, title) = (MARGIN + 10.0, plot.y(0.5), &chart.y_title);
    svg.markup(&format!(
        r#"<text transform="translate({x} {y}) rotate(-90)" class="quiet middle">{title}</text>"#
    ));
    svg.axis_below(plot, &chart.x, chart.x_title);
    draw_deviation(&mut svg, chart, plot);
    chart.lines.iter().rev().for_each(|line| draw_line(&mut svg, chart, plot, line));
    draw_levels(&mut svg, chart, plot);
    label_worst_spike(&mut svg, chart, plot);
    draw_legend(&mut svg, chart, plot.left);
    svg.finish()
}

fn place(chart: &Chart, plot: Area, dot: &Dot) -> (f64, f64) {
    let at = if dot.is_fold() { dot.at.midpoint(dot.until) } else { dot.at };
    (plot.x(chart.x.share(at)), plot.y(chart.y.share(dot.ns as f64)))
}

fn draw_line(svg: &mut Svg, chart: &Chart, plot: Area, line: &ChartLine) {
    let (radius, opacity) = match line.dots.len() {
        0..80 => (3.2, 0.6),
        80..600 => (2.0, 0.5),
        _ => (1.3, 0.3),
    };
    svg.markup(&format!(r#"<g color="{}" class="solid">"#, line.colour.css));
    line.dots.iter().for_each(|dot| draw_band(svg, chart, plot, line, dot));
    // Calls are joined only if no folded ones lie between them.
    let (mut trace, mut folded_until, mut before) = (String::new(), f64::MIN, f64::MIN);
    for dot in &line.dots {
        if dot.is_fold() {
            folded_until = folded_until.max(dot.until);
        } else if dot.shape == Shape::Call {
            let (x, y) = place(chart, plot, dot);
            let _ = write!(trace, "{}{x:.1} {y:.1}", if before > folded_until { 'L' } else { 'M' });
            before = dot.at;
        }
    }
    // The zigzag between a thinned line's extremes is drawn wide enough to fill their range.
    let (width, opacity) = if line.is_thinned { (2.2, 0.75) } else { (1.0, opacity) };
    svg.markup(&format!(
        r#"<path class="trace" stroke-width="{width}" opacity="{opacity}" d="{trace}"/>"#
    ));
    for dot in line.dots.iter().filter(|dot| !dot.is_fold()) {
        let is_spike = dot.excess_ns.is_some();
        if line.is_thinned && !is_spike && dot.shape == Shape::Call {
            continue;
        }
        let radius = if is_spike { f64::max(radius, 2.0) } else { radius };
        let (x, y) = place(chart, plot, dot);
        let has_tip = line.dots.len() <= MOST_TIPS || dot.ns >= line.figures.max;
        let tip = if has_tip {
            format!("{}: {}", line.name_of(dot), chart.describe(dot))
        } else {
            String::new()
        };
        svg.markup(&match dot.shape {
            Shape::Call => {
                format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}"{}"#, ending("circle", &tip))
            }
            _ => format!(
                r#"<path d="M{x:.1} {y:.1}m0 -5l4 5h-3v5h-2v-5h-3z"{}"#,
                ending("path", &tip)
            ),
        });
    }
    svg.markup("</g>");
}

/// Draws a fold as a band over its stretch of time, with a stroke at its mean.
fn draw_band(svg: &mut Svg, chart: &Chart, plot: Area, line: &ChartLine, dot: &Dot) {
    let Shape::Fold { min_ns, mean_ns } = dot.shape else { return };
    let y_of = |ns: f32| plot.y(chart.y.share(ns.into()));
    let (left, top) = (plot.x(chart.x.share(dot.at)), y_of(dot.ns as f32));
    let (width, height) = ((plot.x(chart.x.share(dot.until)) - left).max(2.0), y_of(min_ns) - top);
    let has_tip = line.dots.len() <= MOST_TIPS;
    let tip = has_tip.then(|| format!("{}: up to {}", line.name_of(dot), chart.describe(dot)));
    let ending = ending("path", &tip.unwrap_or_default());
    svg.markup(&format!(
        r#"<path class="folded" d="M{left:.1} {top:.1}h{width:.1}v{height:.1}h-{width:.1}z"{ending}"#
    ));
    svg.line((left, y_of(mean_ns)), (left + width, y_of(mean_ns)), "mean");
}

/// In a chart of one line, shades one standard deviation on each side of the mean.
fn draw_deviation(svg: &mut Svg, chart: &Chart, plot: Area) {
    if let Some(ChartLine { figures, colour, .. }) = chart.only_line() {
        let y = |sign: f64| {
            plot.y(chart.y.share(figures.mean as f64 + sign * figures.deviation as f64))
        };
        svg.markup(r#"<g opacity="0.1">"#);
        let band = Area { top: y(1.0), height: y(-1.0) - y(1.0), ..plot };
        svg.rectangle(band, "solid", colour.css, "mean ± deviation");
        svg.markup("</g>");
    }
}

fn draw_levels(svg: &mut Svg, chart: &Chart, plot: Area) {
    let mut lowest_label = f64::MIN;
    for (ns, label) in chart.levels() {
        let y = plot.y(chart.y.share(ns as f64));
        svg.line((plot.left, y), (plot.right(), y), "level");
        lowest_label = y.max(lowest_label + 15.0);
        svg.text(plot.right() + 8.0, lowest_label + 4.0, "", &label);
    }
    if let Some(line) = chart.only_line() {
        let deviation = format!("deviation {}", readable_ns(line.figures.deviation));
        svg.text(plot.right() + 8.0, lowest_label + 19.0, "quiet", &deviation);
    }
}

fn label_worst_spike(svg: &mut Svg, chart: &Chart, plot: Area) {
    if let Some((line, dot)) = chart.worst_spike() {
        let (x, y) = place(chart, plot, dot);
        let colour = line.colour.css;
        svg.markup(&format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="6" color="{colour}" class="hollow"/>"#
        ));
        let label = chart.describe(dot);
        match x + text_width(&label) + 12.0 < plot.right() {
            true => svg.text(x + 11.0, y - 4.0, "strong", &label),
            false => svg.text(x - 11.0, y - 4.0, "strong end", &label),
        }
    }
}

fn draw_legend(svg: &mut Svg, chart: &Chart, left: f64) {
    let room = WIDTH - MARGIN - left - 24.0 - COLUMNS.len() as f64 * COLUMN_WIDTH;
    let widest = chart.lines.iter().map(|line| text_width(&line.label)).fold(120.0, f64::max);
    let right_of =
        |column: usize| left + 16.0 + widest.min(room) + (column + 1) as f64 * COLUMN_WIDTH;
    let mut y = svg.y + 14.0;
    for (column, title) in COLUMNS.iter().enumerate() {
        svg.text(right_of(column), y, "quiet end", title);
    }
    svg.line((left, y + 6.0), (right_of(COLUMNS.len() - 1), y + 6.0), "grid");
    y += 2.0;
    for (line, label) in chart.lines.iter().zip(chart.labels((room / LETTER_WIDTH) as usize)) {
        y += ROW_HEIGHT;
        svg.swatch(left + 16.0, y, line.colour.css);
        svg.text(left + 16.0, y, "", &label);
        for (column, cell) in line.legend_row().iter().enumerate() {
            svg.text(right_of(column), y, "end", cell);
        }
    }
    svg.y = y + 16.0;
}
