//! The timeline as SVG.

use super::lanes::{Bar, Look, Picture};
use crate::picture::labels::{TIME_AXIS, cut_apart};
use crate::picture::palette::Colour;
use crate::picture::states::{STATES, StateShares};
use crate::picture::svg::{Area, LETTER_WIDTH, MARGIN, Svg, WIDTH, text_width};

const ROW_HEIGHT: f64 = 20.0;
/// The height of the strip under a bar that shows its thread states, and of the gap below it.
const STATES_HEIGHT: f64 = 10.0;
const STATES_GAP: f64 = 4.0;
const LANE_PADDING: f64 = 6.0;
const LONGEST_LABEL: usize = 40;

const STATES_NOTE: &str = "The strip under a call of 2 ms or more divides its height by thread \
                           state. The log has each call's sums, not their order.";

pub(super) fn draw(picture: &Picture) -> String {
    let has_states = picture.has_states();
    let caption = picture.caption_with(has_states.then_some(STATES_NOTE));
    let row_height = ROW_HEIGHT + if has_states { STATES_HEIGHT + STATES_GAP } else { 0.0 };
    let mut svg = Svg::new(&caption);
    let labels = picture.lane_labels(LONGEST_LABEL);
    let left = MARGIN + labels.iter().map(|label| text_width(label)).fold(0.0, f64::max) + 20.0;
    let mut plot = Area { left, top: svg.y, width: WIDTH - left - MARGIN - 12.0, height: 0.0 };
    let mut tops = Vec::new();
    for (index, lane) in picture.lanes.iter().enumerate() {
        let (top, height) = (plot.bottom(), lane.rows as f64 * row_height + 2.0 * LANE_PADDING);
        if index % 2 == 0 {
            let band = Area { left: MARGIN, top, width: plot.right() - MARGIN, height };
            svg.rectangle(band, "band", "gray", "");
        }
        svg.text(MARGIN + 8.0, top + LANE_PADDING + 14.0, "", &labels[index]);
        tops.push(top + LANE_PADDING);
        plot.height += height;
    }
    svg.axis_below(plot, &picture.axis, TIME_AXIS);
    for (lane, top) in picture.lanes.iter().zip(tops) {
        for bar in &lane.bars {
            let (left, top) = (plot.x(bar.from), top + bar.row as f64 * row_height);
            let width = plot.x(bar.to) - left;
            // A wide bar leaves a gap before its neighbour, and a narrow one must stay visible.
            let width = if width > 4.0 { width - 0.7 } else { width.max(1.0) };
            let area = Area { left, top, width, height: ROW_HEIGHT - 1.0 };
            draw_bar(&mut svg, bar, area);
            if let Some(states) = bar.states {
                let strip = Area { top: top + ROW_HEIGHT, height: STATES_HEIGHT, ..area };
                draw_states(&mut svg, states, strip);
            }
        }
    }
    draw_legend(&mut svg, &picture.legend, plot);
    if has_states {
        let legend = STATES.map(|(name, colour)| (format!("strip: {name}"), colour));
        draw_legend(&mut svg, &legend, plot);
    }
    svg.finish()
}

/// Stacks the states in `area`, each as long as the call and as high as its share.
fn draw_states(svg: &mut Svg, states: StateShares, area: Area) {
    let Area { left, mut top, width, .. } = area;
    for share in states.shares() {
        let (height, colour) = (share.fraction * area.height, share.colour.css);
        if height >= 0.1 {
            svg.markup(&format!(
                r#"<path d="M{left:.1} {top:.1}h{width:.1}v{height:.1}h-{width:.1}z" fill="{colour}"/>"#
            ));
        }
        top += height;
    }
}

fn draw_bar(svg: &mut Svg, bar: &Bar, area: Area) {
    let class = match bar.look {
        Look::Thinned => "thinned",
        _ if area.width < 4.0 => "solid",
        Look::Dashed => "dashed",
        Look::Plain => "bar",
    };
    // Bars are translucent, so first hide the grid lines behind this one.
    if bar.look == Look::Plain && area.width >= 4.0 {
        svg.rectangle(area, "ground", "gray", "");
    }
    if bar.look == Look::Thinned {
        svg.markup(&format!(r#"<g opacity="{:.2}">"#, 0.3 + 0.35 * bar.density));
        svg.rectangle(area, class, bar.colour.css, "");
        return svg.markup("</g>");
    }
    svg.rectangle(area, class, bar.colour.css, &bar.tip);
    if bar.is_spike {
        let (x, y) = (area.x(0.5), area.top);
        svg.markup(&format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="5.5" class="flag"/>"#));
        svg.text(x, y + 3.5, "on-flag middle", "!");
    }
    // A bar's text is 11 px high, and `LETTER_WIDTH` is for 12 px.
    let room = ((area.width - 6.0) / (LETTER_WIDTH * 11.0 / 12.0)) as usize;
    let text = bar.text(room);
    if !text.is_empty() {
        svg.text(area.left + 4.0, area.top + 13.5, "small", &text);
    }
}

fn draw_legend(svg: &mut Svg, legend: &[(String, Colour)], plot: Area) {
    if legend.is_empty() {
        return;
    }
    let labels = cut_apart(legend.iter().map(|(label, _)| &**label), LONGEST_LABEL);
    let width = labels.iter().map(|label| text_width(label)).fold(0.0, f64::max) + 28.0;
    let columns = ((plot.width / width) as usize).max(1);
    for (index, (label, (_, colour))) in labels.iter().zip(legend).enumerate() {
        let x = plot.left + 16.0 + (index % columns) as f64 * width;
        let y = svg.y + 12.0 + (index / columns) as f64 * ROW_HEIGHT;
        svg.swatch(x, y, colour.css);
        svg.text(x, y, "", label);
    }
    svg.y += labels.len().div_ceil(columns) as f64 * ROW_HEIGHT + 8.0;
}
