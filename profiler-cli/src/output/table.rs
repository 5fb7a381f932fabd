//! Rows of typed cells, as aligned text, CSV or JSON.

use std::borrow::Cow;
use std::io::Write;

use console::measure_text_width as width_of;
use profiler_analysis::Result;
use profiler_analysis::words::grouped;
use profiler_log::{printable, readable_ns};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{csv_text, csv_writer, terminal_width, write_row};

/// The spaces between two columns.
const GAP: usize = 2;
/// Optional columns are left out before text is cut to less than this width.
const COMFORTABLE_WIDTH: usize = 32;
/// Text is never cut to less than this width.
const NARROWEST: usize = 12;

#[derive(Clone, Debug)]
pub(crate) struct Column {
    title: String,
    key: String,
    /// In a narrow terminal, the column with the highest rank is left out first. Rank 0 always
    /// stays.
    drop_rank: u8,
}

impl Column {
    /// `title` heads the column in text, and `key` names it in CSV and JSON. If either is empty,
    /// the column is left out of those formats.
    pub(crate) fn new(title: &str, key: &str) -> Self {
        Self { title: title.to_owned(), key: key.to_owned(), drop_rank: 0 }
    }

    /// Lets a narrow terminal leave the column out. The column with the highest `rank` goes first.
    pub(crate) fn optional(self, rank: u8) -> Self {
        Self { drop_rank: rank, ..self }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Empty,
    /// Left-aligned text. If it is too wide, its end is cut off.
    Text(String),
    /// A scope's name. Text shows `indent` and `short`, and cuts off the start if it is too wide.
    /// CSV and JSON get `whole`.
    Name {
        indent: String,
        short: String,
        whole: String,
    },
    Count(u64),
    /// Nanoseconds.
    Time(u64),
    /// A fraction, shown in percent.
    Share(f64),
    /// Right-aligned text, and the value that CSV and JSON get in its place.
    Figure(String, Value),
}

impl Cell {
    /// A time that is only estimated.
    pub(crate) fn estimate(ns: u64) -> Self {
        Self::Figure(format!("~{}", readable_ns(ns)), ns.into())
    }

    pub(crate) fn name(short: &str, whole: &str) -> Self {
        Self::Name { indent: String::new(), short: short.to_owned(), whole: whole.to_owned() }
    }

    /// A figure that cannot be known from the log.
    pub(crate) fn unknown() -> Self {
        Self::Figure("?".to_owned(), Value::Null)
    }

    /// A cell of a column that only CSV and JSON have.
    pub(crate) fn data_only(value: impl Into<Value>) -> Self {
        Self::Figure(String::new(), value.into())
    }

    /// A right-aligned cell of a column that only the text has.
    pub(crate) fn text_only(text: String) -> Self {
        Self::Figure(text, Value::Null)
    }

    fn shown(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) | Self::Figure(text, _) => printable(text),
            Self::Name { indent, short, .. } => format!("{indent}{}", printable(short)),
            Self::Count(count) => grouped(*count),
            Self::Time(ns) => readable_ns(*ns),
            Self::Share(fraction) => format!("{:.1}%", fraction * 100.0),
        }
    }

    fn data(&self) -> Value {
        match self {
            Self::Empty => Value::Null,
            Self::Text(text) | Self::Name { whole: text, .. } => text.as_str().into(),
            Self::Count(number) | Self::Time(number) => (*number).into(),
            Self::Share(fraction) => (*fraction).into(),
            Self::Figure(_, value) => value.clone(),
        }
    }

    fn is_text(&self) -> bool {
        matches!(self, Self::Text(_) | Self::Name { .. })
    }

    /// The text to show, shortened with an ellipsis if it is wider than `width`.
    fn cut_to(&self, width: usize) -> String {
        let shown = self.shown();
        if width_of(&shown) <= width {
            return shown;
        }
        let Self::Name { indent, short, .. } = self else {
            return fitting(shown.chars(), width - 1).chain(['…']).collect();
        };
        let indent: String = fitting(indent.chars(), width / 2).collect();
        let (short, room) = (printable(short), width - width_of(&indent) - 1);
        let end: Vec<char> = fitting(short.chars().rev(), room).collect();
        indent.chars().chain(['…']).chain(end.into_iter().rev()).collect()
    }
}

/// `text` as a span of code, in which nothing is markup, a link or a mention.
pub(crate) fn markdown_code(text: &str) -> String {
    let fence = "`".repeat(1 + text.split(|c| c != '`').map(str::len).max().unwrap_or(0));
    let space = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{}{space}{fence}", printable(text))
}

/// As many of the first `chars` as fit in `width` columns.
pub(crate) fn fitting(
    chars: impl Iterator<Item = char>,
    width: usize,
) -> impl Iterator<Item = char> {
    let mut used = 0;
    chars.take_while(move |c| {
        used += width_of(c.encode_utf8(&mut [0; 4]));
        used <= width
    })
}

/// A table. In JSON it is an array with an object for each row.
pub(crate) struct Table<'a> {
    columns: Vec<Column>,
    /// Each row has a cell for each column.
    rows: Vec<Vec<Cell>>,
    /// The number of further rows, and the function that makes them. Each exists only while it is
    /// printed.
    computed: Option<(usize, MakeRow<'a>)>,
}

type MakeRow<'a> = Box<dyn Fn(usize) -> Vec<Cell> + 'a>;

/// A column as it is printed.
struct Layout {
    index: usize,
    width: usize,
    is_text: bool,
}

impl<'a> Table<'a> {
    pub(crate) fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new(), computed: None }
    }

    /// A table that is too long to keep in memory. It has `count` rows, and `row` makes the one
    /// with a given index, with a cell for each column.
    pub(crate) fn computed(
        columns: impl IntoIterator<Item = Column>,
        count: usize,
        row: impl Fn(usize) -> Vec<Cell> + 'a,
    ) -> Self {
        Self { computed: Some((count, Box::new(row))), ..Self::new(columns) }
    }

    fn rows(&self) -> impl Iterator<Item = Cow<'_, [Cell]>> {
        let computed = self.computed.iter().flat_map(|(count, row)| (0..*count).map(row));
        self.rows.iter().map(Cow::from).chain(computed.map(Cow::from))
    }

    /// Adds a row, with a cell for each column.
    pub(crate) fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        let mut row: Vec<Cell> = row.into_iter().collect();
        row.resize(self.columns.len(), Cell::Empty);
        self.rows.push(row);
    }

    /// Writes aligned text that fits the terminal.
    pub(crate) fn write_text(&self, out: &mut dyn Write) -> Result<()> {
        let layout = self.layout(terminal_width().unwrap_or(usize::MAX));
        let titles: Vec<Cell> = self.columns.iter().map(|c| Cell::Text(c.title.clone())).collect();
        for row in std::iter::once(Cow::from(titles)).chain(self.rows()) {
            let mut line = String::new();
            for Layout { index, width, is_text } in &layout {
                let text = row[*index].cut_to(*width);
                let padding = " ".repeat(width.saturating_sub(width_of(&text)));
                line.extend(if *is_text { [text, padding] } else { [padding, text] });
                line.extend([' '; GAP]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    /// Chooses the columns and their widths for a line of `room` characters.
    fn layout(&self, room: usize) -> Vec<Layout> {
        let titled = self.columns.iter().enumerate().filter(|(_, column)| !column.title.is_empty());
        let mut layout: Vec<Layout> = titled
            .map(|(index, column)| Layout {
                index,
                width: width_of(&printable(&column.title)),
                is_text: false,
            })
            .collect();
        for row in self.rows() {
            for column in &mut layout {
                column.width = column.width.max(width_of(&row[column.index].shown()));
                column.is_text |= row[column.index].is_text();
            }
        }
        let needed = |layout: &[Layout], text_width: usize| {
            let width = |c: &Layout| if c.is_text { c.width.min(text_width) } else { c.width };
            layout.iter().map(|c| width(c) + GAP).sum::<usize>().saturating_sub(GAP)
        };
        while needed(&layout, COMFORTABLE_WIDTH.min(room / 3)) > room {
            let rank = |at: &usize| self.columns[layout[*at].index].drop_rank;
            let Some(at) = (0..layout.len()).filter(|at| rank(at) > 0).max_by_key(rank) else {
                break;
            };
            layout.remove(at);
        }
        if needed(&layout, usize::MAX) > room {
            let fits = (NARROWEST..room).take_while(|width| needed(&layout, *width) <= room);
            let text_width = fits.last().unwrap_or(NARROWEST);
            for column in layout.iter_mut().filter(|column| column.is_text) {
                column.width = column.width.min(text_width);
            }
        }
        layout
    }

    /// Writes the columns that text has, as a table in GitHub's Markdown.
    pub(crate) fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        let layout = self.layout(usize::MAX);
        let mut write_line = |cell: &dyn Fn(&Layout) -> String| {
            let cells = layout.iter().map(|column| cell(column).replace('|', "\\|"));
            writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))
        };
        let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || " %".contains(c));
        write_line(&|column| match &self.columns[column.index].title {
            title if is_plain(title) => title.clone(),
            title => markdown_code(title),
        })?;
        write_line(&|column| if column.is_text { "---" } else { "--:" }.to_owned())?;
        for row in self.rows() {
            write_line(&|column| match &row[column.index] {
                Cell::Text(text) if is_plain(text) => text.clone(),
                cell if cell.is_text() => markdown_code(&cell.shown()),
                // Two tildes would strike out what lies between them.
                cell => cell.shown().replace('~', "\\~"),
            })?;
        }
        Ok(())
    }

    pub(crate) fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let keys = self.columns.iter().map(|column| column.key.as_str());
        let mut writer = csv_writer(out, keys.filter(|key| !key.is_empty()))?;
        for row in self.rows() {
            write_row(
                &mut writer,
                self.keyed(&row).map(|(_, value)| match value {
                    Value::Null => String::new(),
                    Value::String(text) => csv_text(&text),
                    other => other.to_string(),
                }),
            )?;
        }
        Ok(writer.flush()?)
    }

    /// The key and the value of each cell that CSV and JSON have.
    fn keyed<'b>(&'b self, row: &'b [Cell]) -> impl Iterator<Item = (&'b str, Value)> {
        let cells = self.columns.iter().zip(row).filter(|(column, _)| !column.key.is_empty());
        cells.map(|(column, cell)| (column.key.as_str(), cell.data()))
    }
}

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows().map(|row| self.keyed(&row).collect::<Value>()))
    }
}
