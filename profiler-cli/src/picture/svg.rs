//! The SVG document that both pictures are drawn into.
//!
//! It is written by hand because the pictures follow the viewer's colour scheme and carry
//! tooltips, which plotting libraries do not offer.

use console::measure_text_width as width_of;

use super::axis::Axis;
use super::labels::{Caption, wrapped};

pub(crate) const WIDTH: f64 = 1100.0;
pub(crate) const MARGIN: f64 = 24.0;
/// The mean width of a letter at the usual size. It is generous, because the viewer picks the font.
pub(crate) const LETTER_WIDTH: f64 = 7.0;
const LINE_HEIGHT: f64 = 18.0;
const STYLE: &str = include_str!("../../page/picture.css");

/// A rectangle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Area {
    pub(crate) left: f64,
    pub(crate) top: f64,
    pub(crate) width: f64,
    pub(crate) height: f64,
}

impl Area {
    pub(crate) fn right(self) -> f64 {
        self.left + self.width
    }

    pub(crate) fn bottom(self) -> f64 {
        self.top + self.height
    }

    /// The place that lies `share` of the width from the left.
    pub(crate) fn x(self, share: f64) -> f64 {
        self.left + share * self.width
    }

    /// The place that lies `share` of the height above the bottom.
    pub(crate) fn y(self, share: f64) -> f64 {
        self.bottom() - share * self.height
    }
}

/// A document that grows downwards.
pub(crate) struct Svg<'a> {
    caption: &'a Caption,
    body: String,
    /// The bottom of what has been drawn so far.
    pub(crate) y: f64,
}

impl<'a> Svg<'a> {
    /// Starts with the title, and any warnings.
    pub(crate) fn new(caption: &'a Caption) -> Self {
        let mut svg = Self { caption, body: String::new(), y: 50.0 };
        svg.text(MARGIN, 34.0, "title", &caption.title);
        svg.paragraph("quiet", &caption.subtitle);
        caption.warnings.iter().for_each(|warning| svg.paragraph("alarm", warning));
        svg.y += 10.0;
        svg
    }

    /// Adds markup, in which any text from the log must be [`escaped`].
    pub(crate) fn markup(&mut self, markup: &str) {
        self.body.push_str(markup);
        self.body.push('\n');
    }

    pub(crate) fn text(&mut self, x: f64, y: f64, class: &str, text: &str) {
        let text = escaped(text);
        self.markup(&format!(r#"<text x="{x:.1}" y="{y:.1}" class="{class}">{text}</text>"#));
    }

    pub(crate) fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), class: &str) {
        self.markup(&format!(r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" class="{class}"/>"#));
    }

    /// A rectangle; `tip` is shown on hover unless it is empty.
    pub(crate) fn rectangle(&mut self, area: Area, class: &str, colour: &str, tip: &str) {
        let Area { left, top, width, height } = area;
        let (corner, ending) = (if width > 4.0 { 2 } else { 0 }, ending("rect", tip));
        self.markup(&format!(
            r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" rx="{corner}" class="{class}" color="{colour}"{ending}"#
        ));
    }

    /// A colour's key in a legend, to the left of text at `x` and `y`.
    pub(crate) fn swatch(&mut self, x: f64, y: f64, colour: &str) {
        let area = Area { left: x - 16.0, top: y - 9.0, width: 10.0, height: 10.0 };
        self.rectangle(area, "solid", colour, "");
    }

    /// Draws an axis below `plot` with grid lines across it, and moves `y` below it.
    pub(crate) fn axis_below(&mut self, plot: Area, axis: &Axis, title: &str) {
        for tick in axis.ticks((plot.width / 90.0) as usize) {
            let x = plot.x(tick.share);
            self.line((x, plot.top), (x, plot.bottom()), "grid");
            self.line((x, plot.bottom()), (x, plot.bottom() + 4.0), "axis");
            let x = x.min(WIDTH - text_width(&tick.label) / 2.0);
            self.text(x, plot.bottom() + 18.0, "quiet middle", &tick.label);
        }
        self.line((plot.left, plot.bottom()), (plot.right(), plot.bottom()), "axis");
        self.text(plot.x(0.5), plot.bottom() + 38.0, "quiet middle", title);
        self.y = plot.bottom() + 54.0;
    }

    fn paragraph(&mut self, class: &str, text: &str) {
        for line in wrapped(text, ((WIDTH - 2.0 * MARGIN) / LETTER_WIDTH) as usize + 10) {
            self.text(MARGIN, self.y + 4.0, class, &line);
            self.y += LINE_HEIGHT;
        }
    }

    /// Ends with the notes.
    pub(crate) fn finish(mut self) -> String {
        let Caption { title, notes, .. } = self.caption;
        self.y += 8.0;
        notes.iter().for_each(|note| self.paragraph("quiet", note));
        let (title, height, body) = (escaped(title), (self.y + 6.0).ceil(), self.body);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" aria-label=\"{title}\">\n\
             <style>\n{STYLE}</style>\n\
             <rect width=\"100%\" height=\"100%\" class=\"ground\"/>\n{body}</svg>\n"
        )
    }
}

/// The rest of an element after its attributes, with a tooltip unless `tip` is empty.
pub(crate) fn ending(tag: &str, tip: &str) -> String {
    match tip {
        "" => "/>".to_owned(),
        _ => format!("><title>{}</title></{tag}>", escaped(tip)),
    }
}

pub(crate) fn text_width(text: &str) -> f64 {
    width_of(text) as f64 * LETTER_WIDTH
}

fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => safe.push_str("&amp;"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '"' => safe.push_str("&quot;"),
            // XML has no way to write these.
            '\0'..='\t' | '\u{b}'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => {
                safe.extend(c.escape_default());
            }
            _ => safe.push(c),
        }
    }
    safe
}
