//! The timeline as text.

use console::Style;
use console::measure_text_width as width_of;

use super::lanes::{Bar, Lane, Look, Picture};
use crate::picture::terminal::{Screen, cell_at, padded};
use crate::picture::{TIME_AXIS, cut};

const BLACK: u8 = 16;

pub(super) fn draw(picture: &Picture) -> String {
    let mut screen = Screen::new(&picture.caption);
    let widest = picture.lanes.iter().map(|lane| width_of(&lane.label)).max().unwrap_or(0);
    let indent = widest.min(screen.width / 3) + 1;
    let columns = screen.width - indent - 1;
    for lane in &picture.lanes {
        for row in 0..lane.rows {
            let label = if row == 0 { cut(&lane.label, indent - 1) } else { String::new() };
            let bars = draw_row(&screen, lane, row, columns, !picture.legend.is_empty());
            screen.line(&format!("{}{}{bars}", padded(&label, indent), screen.dimmed("│")));
        }
    }
    screen.axis_below(indent, columns, &picture.axis, TIME_AXIS);
    draw_legend(&mut screen, picture);
    screen.finish(&picture.caption)
}

/// With `marks`, bars too short for a name show their mark in the legend; else how busy they are.
fn draw_row(screen: &Screen, lane: &Lane, row: usize, columns: usize, marks: bool) -> String {
    // Each column shows a spike, else the bar that fills most of it, and of equals the one in front.
    let mut owners: Vec<Option<(&Bar, f64)>> = vec![None; columns];
    let mut busy = vec![0.0; columns];
    for bar in lane.bars.iter().filter(|bar| bar.row == row) {
        for column in cell_at(bar.from, columns)..=cell_at(bar.to, columns) {
            let inside = |share: f64| (share * columns as f64 - column as f64).clamp(0.0, 1.0);
            let filled = inside(bar.to) - inside(bar.from);
            busy[column] += filled * bar.density;
            let claim = filled + f64::from(bar.is_spike);
            if owners[column].is_none_or(|(_, strongest)| claim >= strongest) {
                owners[column] = Some((bar, claim));
            }
        }
    }
    let address = |owner: &Option<(&Bar, f64)>| owner.map(|(bar, _)| std::ptr::from_ref(bar));
    let (mut drawn, mut column) = (String::new(), 0);
    for run in owners.chunk_by(|a, b| address(a) == address(b)) {
        let shades = busy[column..column + run.len()].iter().map(|&busy| shade(busy));
        drawn += &match run[0] {
            None => " ".repeat(run.len()),
            Some((bar, _)) if bar.is_spike => {
                let rest = labelled(screen, bar, run.len() - 1);
                let rest =
                    rest.unwrap_or_else(|| screen.tinted(bar.colour, &"█".repeat(run.len() - 1)));
                screen.styled(Style::new().bold(), "!") + &rest
            }
            Some((bar, _)) => labelled(screen, bar, run.len()).unwrap_or_else(|| {
                let marked = shades.map(|shade| if marks { bar.colour.mark } else { shade });
                screen.tinted(bar.colour, &String::from_iter(marked))
            }),
        };
        column += run.len();
    }
    drawn
}

fn shade(busy: f64) -> char {
    ['▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'][cell_at(busy, 8)]
}

fn labelled(screen: &Screen, bar: &Bar, width: usize) -> Option<String> {
    let text = bar.text(width.checked_sub(2)?);
    let rest = width - 2 - width_of(&text);
    let filler = if bar.look == Look::Vague { "┄" } else { "─" };
    (!text.is_empty()).then(|| match screen.coloured {
        true => {
            let style = Style::new().color256(BLACK).on_color256(bar.colour.terminal);
            screen.styled(style, &format!("▏{}", padded(&text, width - 1)))
        }
        false => format!("[{text}{}]", filler.repeat(rest)),
    })
}

fn draw_legend(screen: &mut Screen, picture: &Picture) {
    let (mut line, mut used) = (String::new(), screen.width);
    for (label, colour) in &picture.legend {
        let label = cut(label, screen.width - 2);
        if used + 2 + width_of(&label) > screen.width {
            screen.line(&std::mem::take(&mut line));
            used = 0;
        }
        line += &format!("{} {label}   ", screen.tinted(*colour, &colour.mark.to_string()));
        used += width_of(&label) + 5;
    }
    if !line.is_empty() {
        screen.line(&line);
    }
}
