//! The timeline as SVG.

use super::lanes::{Bar, Look, Picture};
use crate::picture::svg::{Area, LETTER, MARGIN, Svg, WIDTH, text_width};
use crate::picture::{TIME_AXIS, cut};

const ROW_HEIGHT: f64 = 20.0;
const LANE_PADDING: f64 = 6.0;
const LONGEST_LABEL: usize = 40;

pub(super) fn draw(picture: &Picture) -> String {
    let mut svg = Svg::new(&picture.caption);
    let labels = picture.lanes.iter().map(|lane| cut(&lane.label, LONGEST_LABEL));
    let left = MARGIN + labels.map(|label| text_width(&label)).fold(0.0, f64::max) + 20.0;
    let mut plot = Area { left, top: svg.y, width: WIDTH - left - MARGIN - 12.0, height: 0.0 };
    let mut tops = Vec::new();
    for (index, lane) in picture.lanes.iter().enumerate() {
        let (top, height) = (plot.bottom(), lane.rows as f64 * ROW_HEIGHT + 2.0 * LANE_PADDING);
        if index % 2 == 0 {
            let band = Area { left: MARGIN, top, width: plot.right() - MARGIN, height };
            svg.rectangle(band, "band", "gray", "");
        }
        svg.text(MARGIN + 8.0, top + LANE_PADDING + 14.0, "", &cut(&lane.label, LONGEST_LABEL));
        tops.push(top + LANE_PADDING);
        plot.height += height;
    }
    svg.axis_below(plot, &picture.axis, TIME_AXIS);
    for (lane, top) in picture.lanes.iter().zip(tops) {
        for bar in &lane.bars {
            let (left, top) = (plot.x(bar.from), top + bar.row as f64 * ROW_HEIGHT);
            let width = plot.x(bar.to) - left;
            let width = if width > 4.0 { width - 0.7 } else { width.max(1.0) };
            draw_bar(&mut svg, bar, Area { left, top, width, height: ROW_HEIGHT - 1.0 });
        }
    }
    draw_legend(&mut svg, picture, plot);
    svg.finish()
}

fn draw_bar(svg: &mut Svg, bar: &Bar, area: Area) {
    let class = match bar.look {
        Look::Thinned => "thinned",
        _ if area.width < 4.0 => "solid",
        Look::Vague => "vague",
        Look::Plain => "bar",
    };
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
    let room = ((area.width - 6.0) / (LETTER * 11.0 / 12.0)) as usize;
    let text = bar.text(room);
    if !text.is_empty() {
        svg.text(area.left + 4.0, area.top + 13.5, "small", &text);
    }
}

fn draw_legend(svg: &mut Svg, picture: &Picture, plot: Area) {
    if picture.legend.is_empty() {
        return;
    }
    let labels = Vec::from_iter(picture.legend.iter().map(|(label, _)| cut(label, LONGEST_LABEL)));
    let width = labels.iter().map(|label| text_width(label)).fold(0.0, f64::max) + 28.0;
    let columns = ((plot.width / width) as usize).max(1);
    for (index, (label, (_, colour))) in labels.iter().zip(&picture.legend).enumerate() {
        let x = plot.left + 16.0 + (index % columns) as f64 * width;
        let y = svg.y + 12.0 + (index / columns) as f64 * ROW_HEIGHT;
        svg.swatch(x, y, colour.css);
        svg.text(x, y, "", label);
    }
    svg.y += labels.len().div_ceil(columns) as f64 * ROW_HEIGHT + 8.0;
}
