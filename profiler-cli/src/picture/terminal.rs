//! The text that both pictures are drawn into.

use console::{Style, measure_text_width as width_of};

use super::axis::Axis;
use super::labels::{Caption, wrapped};
use super::palette::Colour;
use crate::output::terminal_width;

/// Lines for a terminal.
pub(crate) struct Screen {
    text: String,
    pub(crate) width: usize,
    pub(crate) coloured: bool,
}

impl Screen {
    /// Starts with the title, and any warnings.
    pub(crate) fn new(caption: &Caption) -> Self {
        let width = terminal_width().unwrap_or(100).clamp(40, 240);
        let mut screen = Self { text: String::new(), width, coloured: console::colors_enabled() };
        screen.paragraph(Style::new().bold(), &caption.title);
        screen.paragraph(Style::new().dim(), &caption.subtitle);
        caption.warnings.iter().for_each(|warning| screen.paragraph(Style::new(), warning));
        screen.line("");
        screen
    }

    pub(crate) fn line(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }

    pub(crate) fn styled(&self, style: Style, text: &str) -> String {
        style.force_styling(self.coloured).apply_to(text).to_string()
    }

    pub(crate) fn dimmed(&self, text: &str) -> String {
        self.styled(Style::new().dim(), text)
    }

    pub(crate) fn tinted(&self, colour: Colour, text: &str) -> String {
        self.styled(Style::new().color256(colour.terminal), text)
    }

    /// Draws an axis of `columns` whose corner stands after `indent` columns.
    pub(crate) fn axis_below(&mut self, indent: usize, columns: usize, axis: &Axis, title: &str) {
        let mut rule = vec!['─'; columns];
        let mut labels = String::new();
        for tick in axis.ticks(columns / 11) {
            let column = index_at(tick.share, columns);
            rule[column] = '┬';
            let width = width_of(&tick.label);
            let start = (indent + 1 + column).saturating_sub(width / 2).min(self.width - width);
            if start > width_of(&labels) {
                labels = padded(&labels, start) + &tick.label;
            }
        }
        let rule = self.dimmed(&format!("└{}", String::from_iter(rule)));
        self.line(&format!("{:indent$}{rule}", ""));
        self.line(&labels);
        let indent = (indent + columns.saturating_sub(width_of(title)) / 2)
            .min(self.width.saturating_sub(width_of(title)));
        self.line(&format!("{:indent$}{}", "", self.dimmed(title)));
    }

    pub(crate) fn paragraph(&mut self, style: Style, text: &str) {
        wrapped(text, self.width)
            .iter()
            .for_each(|line| self.line(&self.styled(style.clone(), line)));
    }

    /// Ends with the notes.
    pub(crate) fn finish(mut self, caption: &Caption) -> String {
        if !caption.notes.is_empty() {
            self.line("");
        }
        caption.notes.iter().for_each(|note| self.paragraph(Style::new().dim(), note));
        self.text
    }
}

/// Which of `count` rows or columns a share from 0 to 1 falls in.
pub(crate) fn index_at(share: f64, count: usize) -> usize {
    ((share * count as f64) as usize).min(count - 1)
}

/// `text` with spaces after it, up to `width` columns.
pub(crate) fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(width_of(text))))
}
