//! Colours that read on light and dark grounds, and marks that tell them apart without colour.

/// How one name looks in every picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Colour {
    pub(crate) css: &'static str,
    /// Its nearest among a terminal's 256 colours.
    pub(crate) terminal: u8,
    /// What stands for it in a terminal, where there may be no colour.
    pub(crate) mark: char,
}

const fn colour(css: &'static str, terminal: u8, mark: char) -> Colour {
    Colour { css, terminal, mark }
}

pub(crate) const PALETTE: [Colour; 12] = [
    colour("#3f78e0", 69, '●'),
    colour("#f08a24", 208, '■'),
    colour("#2fa866", 35, '▲'),
    colour("#e5484d", 203, '◆'),
    colour("#9a66e0", 135, '▼'),
    colour("#1fb0c4", 38, '○'),
    colour("#e06cb4", 205, '□'),
    colour("#c9ad14", 178, '△'),
    colour("#a5714f", 137, '◇'),
    colour("#86b83a", 106, '×'),
    colour("#8ea6f0", 111, '+'),
    colour("#2c8c88", 30, '*'),
];

/// For names that share one entry of a legend.
pub(crate) const GREY: Colour = colour("#8b95a1", 245, '·');

// The thread states. They differ in lightness as well as in hue, for readers who confuse hues.
// Running is grey, so that the states off the CPU stand out among the colours of the names.
pub(crate) const RUNNING: Colour = colour("#8b95a1", 245, '─');
pub(crate) const RUNNABLE: Colour = colour("#ffc61a", 220, '▒');
pub(crate) const BLOCKED: Colour = colour("#b81d45", 161, '░');
