//! What `summary`, `tree` and `slowest` share to show usage and to sort by it.

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use profiler_analysis::index::measure::{Measure, MeasureGroup, ROUGH_NOTE, UsageSum, usage_notes};

use crate::output::{Cell, Column};

/// The value of `--sort`: one of a command's own keys, or a measure.
#[derive(Clone, Copy, Debug)]
pub(super) enum SortBy<Key> {
    Key(Key),
    Usage(Measure),
}

impl<Key: ValueEnum + Send + Sync + 'static> SortBy<Key> {
    pub(super) fn parser() -> impl TypedValueParser<Value = Self> {
        let keys = Key::value_variants().iter().filter_map(Key::to_possible_value);
        let measures =
            Measure::ALL.map(|it| PossibleValue::new(it.name()).aliases([it.key(), it.title()]));
        PossibleValuesParser::new(keys.chain(measures)).try_map(|word| {
            match Measure::named(&word) {
                Some(measure) => Ok(Self::Usage(measure)),
                None => Key::from_str(&word, false).map(Self::Key),
            }
        })
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct ShowArgs {
    /// Add columns of usage to the table; sorting by a measure adds its group too
    #[arg(long, value_parser = group_parser(), value_name = "GROUP", value_delimiter = ',')]
    show: Vec<MeasureGroup>,
}

/// A group goes by the names of its measures too.
fn group_parser() -> impl TypedValueParser<Value = MeasureGroup> {
    let value = |name, group, help| {
        let measures = Measure::ALL.into_iter().filter(|it| it.group() == group);
        PossibleValue::new(name).help(help).aliases(measures.flat_map(|it| [it.name(), it.key()]))
    };
    PossibleValuesParser::new([
        value(
            "states",
            MeasureGroup::States,
            "Running, runnable and blocked time, and page faults",
        ),
        value(
            "allocations",
            MeasureGroup::Allocations,
            "The number of allocations, and their bytes",
        ),
    ])
    .map(|word| Measure::named(&word).map_or(MeasureGroup::States, Measure::group))
}

/// The columns of usage in one table. CSV and JSON always have all of them.
#[derive(Debug)]
pub(super) struct UsageColumns {
    /// The measures that the user asked for, and that at least one row has.
    shown: Vec<Measure>,
    /// Why figures that the user asked for are unknown or rough.
    pub(super) notes: Vec<String>,
}

impl UsageColumns {
    /// `rows` has the usage of each row that will be printed.
    pub(super) fn new<Key>(
        args: &ShowArgs,
        sort: &SortBy<Key>,
        rows: impl Iterator<Item = UsageSum> + Clone,
    ) -> Self {
        let is_wanted = |group: MeasureGroup| {
            args.show.contains(&group)
                || matches!(sort, SortBy::Usage(measure) if measure.group() == group)
        };
        let is_shown = |measure: &Measure| {
            is_wanted(measure.group()) && rows.clone().any(|row| row.get(*measure).is_some())
        };
        let shown: Vec<Measure> = Measure::ALL.into_iter().filter(is_shown).collect();

        let notes = usage_notes(MeasureGroup::ALL.into_iter().filter(|it| is_wanted(*it)), rows);
        Self { shown, notes }
    }

    /// Shows each measure that is known for at least one of `rows`.
    pub(super) fn all_known(rows: impl Iterator<Item = UsageSum> + Clone) -> Self {
        let is_known = |measure: &Measure| rows.clone().any(|row| row.get(*measure).is_some());
        let shown = Measure::ALL.into_iter().filter(is_known).collect();
        let is_rough = rows.clone().any(|row| row.is_rough());
        Self { shown, notes: Vec::from_iter(is_rough.then(|| ROUGH_NOTE.to_owned())) }
    }

    /// Whether the text has any of these columns. They stay however narrow the terminal is, so the
    /// command should then let more of its own columns go.
    pub(super) fn any_shown(&self) -> bool {
        !self.shown.is_empty()
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = Column> {
        let measures = Measure::ALL.into_iter().map(|measure| {
            let title = if self.shown.contains(&measure) { measure.title() } else { "" };
            Column::new(title, measure.key())
        });
        measures.chain([Column::new("", "rough_states")])
    }

    /// One row's cell for each of [`Self::columns`].
    pub(super) fn cells(row: UsageSum) -> impl Iterator<Item = Cell> {
        let measures = Measure::ALL.into_iter().map(move |measure| match row.get(measure) {
            None if row.calls == 0 => Cell::Empty,
            None => Cell::unknown(),
            Some(number) => {
                let mark = if row.is_rough_for(measure) { "~" } else { "" };
                Cell::Figure(format!("{mark}{}", measure.unit().readable(number)), number.into())
            }
        });
        measures.chain([Cell::data_only(row.rough_states())])
    }
}
