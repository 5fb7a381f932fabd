//! The timeline as text.

use console::{Style, measure_text_width as width_of};

use super::lanes::{Bar, Lane, Look, Picture};
use crate::picture::labels::{TIME_AXIS, cut_apart};
use crate::picture::palette::Colour;
use crate::picture::states::{STATES, StateShare};
use crate::picture::terminal::{Screen, index_at, padded};

const BLACK: u8 = 16;
/// A call's states are shown if it was off the CPU for at least this fraction of its time.
const NOTABLE_OFF_CPU: f64 = 0.2;
const STATES_NOTE: &str = "Shading under a call of 2 ms or more: it was off the CPU for a fifth of \
                           its time or more, mostly in that state. The log does not say when in the \
                           call.";

pub(super) fn draw(picture: &Picture) -> String {
    let mut screen = Screen::new(&picture.caption);
    let widest = picture.lanes.iter().map(|lane| width_of(&lane.label)).max().unwrap_or(0);
    let indent = widest.min(screen.width / 3) + 1;
    let columns = screen.width - indent - 1;
    let mut shows_states = false;
    for (lane, label) in picture.lanes.iter().zip(picture.lane_labels(indent - 1)) {
        for row in 0..lane.rows {
            let label = if row == 0 { &label } else { "" };
            let filled = fill_columns(lane, row, columns);
            let bars = draw_bars(&screen, &filled, !picture.legend.is_empty());
            screen.line(&format!("{}{}{bars}", padded(label, indent), screen.dimmed("│")));
            if let Some(states) = draw_states(&screen, &filled) {
                screen.line(&format!("{:indent$}{}{states}", "", screen.dimmed("│")));
                shows_states = true;
            }
        }
    }
    screen.axis_below(indent, columns, &picture.axis, TIME_AXIS);
    draw_legend(&mut screen, &picture.legend);
    if shows_states {
        let [_running, off_cpu @ ..] = STATES.map(|(name, colour)| (name.to_owned(), colour));
        draw_legend(&mut screen, &off_cpu);
    }
    screen.finish(&picture.caption_with(shows_states.then_some(STATES_NOTE)))
}

/// One character of a row.
#[derive(Clone, Copy, Default)]
struct TextColumn<'a> {
    /// The bar that is drawn here, of all that touch the column.
    bar: Option<&'a Bar>,
    /// The fraction of the column's time that was spent in that bar, plus 1 if it is a spike.
    priority: f64,
    /// The fraction of the column's time that was spent in any of the bars.
    busy: f64,
}

/// Each column gets a spike, or else the bar with most time in it. Of equals, the later bar wins.
fn fill_columns(lane: &Lane, row: usize, count: usize) -> Vec<TextColumn<'_>> {
    let mut columns = vec![TextColumn::default(); count];
    for bar in lane.bars.iter().filter(|bar| bar.row == row) {
        let (first, last) = (index_at(bar.from, count), index_at(bar.to, count));
        for (index, column) in columns.iter_mut().enumerate().take(last + 1).skip(first) {
            let inside = |share: f64| (share * count as f64 - index as f64).clamp(0.0, 1.0);
            let busy = (inside(bar.to) - inside(bar.from)) * bar.density;
            column.busy += busy;
            let priority = busy + f64::from(bar.is_spike);
            if priority >= column.priority {
                (column.bar, column.priority) = (Some(bar), priority);
            }
        }
    }
    columns
}

/// The groups of neighbouring columns that show the same bar, or none.
fn by_bar<'a, 'b>(columns: &'a [TextColumn<'b>]) -> impl Iterator<Item = &'a [TextColumn<'b>]> {
    columns.chunk_by(|a, b| a.bar.map(std::ptr::from_ref) == b.bar.map(std::ptr::from_ref))
}

/// A bar that is too short for its text shows its mark from the legend if the picture `has_legend`.
/// Otherwise it shows how busy each of its columns was.
fn draw_bars(screen: &Screen, columns: &[TextColumn], has_legend: bool) -> String {
    let draw = |group: &[TextColumn]| match group[0].bar {
        None => " ".repeat(group.len()),
        Some(bar) if bar.is_spike => {
            let rest = labelled(screen, bar, group.len() - 1)
                .unwrap_or_else(|| screen.tinted(bar.colour, &"█".repeat(group.len() - 1)));
            screen.styled(Style::new().bold(), "!") + &rest
        }
        Some(bar) => labelled(screen, bar, group.len()).unwrap_or_else(|| {
            let mark =
                |it: &TextColumn| if has_legend { bar.colour.mark } else { partial_block(it.busy) };
            screen.tinted(bar.colour, &String::from_iter(group.iter().map(mark)))
        }),
    };
    by_bar(columns).map(draw).collect()
}

/// The line under a row that shades its stalled calls, or `None` if it has none.
fn draw_states(screen: &Screen, columns: &[TextColumn]) -> Option<String> {
    // A bar's two states off the CPU, the larger first, if together they are notable.
    let off_cpu = |column: &TextColumn| {
        let states = column.bar?.states?;
        let mut shares = [states.runnable, states.blocked];
        shares.sort_by(|a, b| b.fraction.total_cmp(&a.fraction));
        (shares[0].fraction + shares[1].fraction >= NOTABLE_OFF_CPU).then_some(shares)
    };
    columns.iter().find_map(off_cpu)?;
    let draw = |group: &[TextColumn]| match off_cpu(&group[0]) {
        Some(shares) => screen.tinted(shares[0].colour, &shading(shares, group.len())),
        None => " ".repeat(group.len()),
    };
    Some(by_bar(columns).map(draw).collect())
}

/// `width` marks of the `larger` state, with as much about both states in the middle as fits.
fn shading([larger, smaller]: [StateShare; 2], width: usize) -> String {
    let percent = |share: StateShare| format!("{:.0}%", 100.0 * share.fraction);
    let named = |share: StateShare| format!("{} {}", percent(share), share.name);
    let both = (smaller.fraction >= 0.05).then(|| format!("{}, {}", named(larger), named(smaller)));
    let mut texts = both.into_iter().chain([named(larger), percent(larger)]);
    let text = texts.find(|text| text.len() + 4 <= width);
    let text = text.map(|text| format!(" {text} ")).unwrap_or_default();
    let (mark, marks) = (larger.colour.mark.to_string(), width - text.len());
    format!("{}{text}{}", mark.repeat(marks / 2), mark.repeat(marks - marks / 2))
}

/// A block whose width shows the fraction `busy`.
fn partial_block(busy: f64) -> char {
    ['▏', '▎', '▍', '▌', '▋', '▊', '▉', '█'][index_at(busy, 8)]
}

/// The bar in `width` columns with its text on it, or `None` if no text fits.
fn labelled(screen: &Screen, bar: &Bar, width: usize) -> Option<String> {
    let text = bar.text(width.checked_sub(2)?);
    if text.is_empty() {
        return None;
    }
    let rest = width - 2 - width_of(&text);
    Some(if bar.look == Look::Dashed {
        screen.tinted(bar.colour, &format!("┄{text}{}", "┄".repeat(rest + 1)))
    } else if screen.coloured {
        let style = Style::new().color256(BLACK).on_color256(bar.colour.terminal);
        screen.styled(style, &format!("▏{}", padded(&text, width - 1)))
    } else {
        format!("[{text}{}]", "─".repeat(rest))
    })
}

fn draw_legend(screen: &mut Screen, legend: &[(String, Colour)]) {
    let (mut line, mut used) = (String::new(), screen.width);
    let labels = cut_apart(legend.iter().map(|(label, _)| &**label), screen.width - 2);
    for (label, (_, colour)) in labels.into_iter().zip(legend) {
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
