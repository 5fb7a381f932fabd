//! The cost chart as text.

use console::{Style, measure_text_width as width_of};
use profiler_analysis::index::point::Shape;

use super::{COLUMNS, Chart, ChartLine};
use crate::picture::terminal::{Screen, index_at, padded};

pub(super) const ROWS: usize = 14;
const BAND: char = '░';
/// The bit of each dot in a Braille character, by row from the bottom and column.
const BRAILLE: [[u32; 2]; 4] = [[0x40, 0x80], [0x04, 0x20], [0x02, 0x10], [0x01, 0x08]];

pub(super) fn draw(chart: &Chart) -> String {
    let mut screen = Screen::new(&chart.caption);
    let mut ticks = vec![String::new(); ROWS];
    for tick in chart.y.ticks(ROWS / 2) {
        ticks[index_at(tick.share, ROWS)] = tick.label;
    }
    let mut levels = vec![String::new(); ROWS];
    let mut last_row = ROWS;
    for (index, (ns, label)) in chart.levels().into_iter().enumerate() {
        // Each label needs a row of its own, so the upper one never takes the bottom row.
        let row = index_at(chart.y.share(ns as f64), ROWS);
        last_row = row.clamp(usize::from(index == 0), last_row - 1);
        levels[last_row] = format!(" ◂ {label}");
    }
    let widest = |labels: &[String]| labels.iter().map(|label| width_of(label)).max().unwrap_or(0);
    let indent = widest(&ticks) + 1;
    let columns = screen.width - indent - 1 - widest(&levels);

    screen.line(&screen.dimmed(&chart.y_title));
    for (row, cells) in plot(chart, columns).iter().enumerate().rev() {
        let edge = screen.dimmed(if ticks[row].is_empty() { "│" } else { "┤" });
        let marks = cells.iter().map(|cell| match cell {
            Some((mark, line)) => screen.tinted(line.colour, &mark.to_string()),
            None => " ".to_owned(),
        });
        let (marks, width) = (String::from_iter(marks), indent - 1);
        screen.line(&format!("{:>width$} {edge}{marks}{}", ticks[row], levels[row]));
    }
    screen.axis_below(indent, columns, &chart.x, chart.x_title);
    screen.line("");
    draw_legend(&mut screen, chart);
    if let Some((line, dot)) = chart.worst_spike() {
        screen.line("");
        let when = chart.describe(dot);
        screen.paragraph(Style::new(), &format!("Worst spike: {}, {when}", line.name_of(dot)));
    }
    screen.finish(&chart.caption)
}

/// The chart's characters, in rows from the bottom. A single line of many calls is drawn in Braille
/// dots, which are finer. Otherwise each line has its own mark.
fn plot(chart: &Chart, columns: usize) -> Vec<Vec<Option<(char, &ChartLine)>>> {
    let mut grid = vec![vec![None; columns]; ROWS];
    let is_braille = matches!(chart.lines.as_slice(), [line] if line.dots.len() > columns);
    let mut places = Vec::new();
    for (index, line) in chart.lines.iter().enumerate() {
        for dot in &line.dots {
            if dot.is_fold() {
                let [left, right] =
                    [dot.at, dot.until].map(|at| index_at(chart.x.share(at), columns));
                let [low, high] =
                    [dot.lowest_ns(), dot.ns].map(|ns| index_at(chart.y.share(ns as f64), ROWS));
                grid[low..=high]
                    .iter_mut()
                    .for_each(|row| row[left..=right].fill(Some((BAND, line))));
                continue;
            }
            let x = index_at(chart.x.share(dot.at), columns * 2);
            let y = index_at(chart.y.share(dot.ns as f64), ROWS * 4);
            // Where marks collide, a spike wins; otherwise the lines take turns.
            let priority = (dot.excess_ns, (x / 2 + index) % chart.lines.len());
            places.push((priority, line, dot.shape, x, y));
        }
    }
    places.sort_by_key(|(priority, ..)| *priority);
    for (_, line, shape, x, y) in places {
        let cell: &mut Option<(char, &ChartLine)> = &mut grid[y / 4][x / 2];
        let drawn = cell.map(|(mark, _)| u32::from(mark)).filter(|mark| mark >> 8 == 0x28);
        let braille = char::from_u32(drawn.unwrap_or(0x2800) | BRAILLE[y % 4][x % 2]);
        let mark = braille.filter(|_| is_braille).unwrap_or(line.colour.mark);
        *cell = Some((if shape == Shape::Unended { '↑' } else { mark }, line));
    }
    grid
}

fn draw_legend(screen: &mut Screen, chart: &Chart) {
    let rows: Vec<_> = chart.lines.iter().map(ChartLine::legend_row).collect();
    let column_width = |column: usize| {
        rows.iter().map(|row| width_of(&row[column])).fold(COLUMNS[column].len(), usize::max) + 2
    };
    let mut shown: Vec<usize> = (0..COLUMNS.len()).collect();
    let room = |shown: &[usize]| {
        screen
            .width
            .saturating_sub(2 + shown.iter().map(|&column| column_width(column)).sum::<usize>())
    };
    let widest = chart.lines.iter().map(|line| width_of(&line.label)).max().unwrap_or(0);
    // In a narrow terminal these columns make room for the names, in this order.
    for spare in ["median", "deviation", "p99"] {
        if room(&shown) < widest.min(20) {
            shown.retain(|&column| COLUMNS[column] != spare);
        }
    }
    let name_width = widest.min(room(&shown));
    let aligned = |cells: &[String]| -> String {
        let cell = |&column: &usize| format!("{:>1$}", cells[column], column_width(column));
        shown.iter().map(cell).collect()
    };
    let titles = screen.dimmed(&aligned(&COLUMNS.map(str::to_owned)));
    screen.line(&format!("  {:name_width$}{titles}", ""));
    for ((line, cells), label) in chart.lines.iter().zip(&rows).zip(chart.labels(name_width)) {
        let mark = screen.tinted(line.colour, &line.colour.mark.to_string());
        let name = padded(&label, name_width);
        screen.line(&format!("{mark} {name}{}", aligned(cells)));
    }
}
