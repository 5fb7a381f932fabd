//! Axes: where a value lies, and round values to label.

/// What the numbers on an axis are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AxisKind {
    Time,
    LogTime,
    Count,
}

/// A range of nanoseconds or counts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    /// Above 0 on a logarithmic axis, and never above `to`.
    from: f64,
    to: f64,
    pub(crate) kind: AxisKind,
}

/// A labelled place on an axis.
#[derive(Debug)]
pub(crate) struct Tick {
    /// How far along the axis it lies, from 0 to 1.
    pub(crate) share: f64,
    pub(crate) label: String,
}

impl Axis {
    pub(crate) fn new(kind: AxisKind, from: f64, to: f64) -> Self {
        let from = if kind == AxisKind::LogTime { from.max(0.5) } else { from };
        Self { from, to: to.max(from + 1.0), kind }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub(crate) fn share(&self, value: f64) -> f64 {
        debug_assert!(self.from <= self.to);
        let value = value.clamp(self.from, self.to);
        match self.kind {
            AxisKind::LogTime => (value / self.from).ln() / (self.to / self.from).ln(),
            _ => (value - self.from) / (self.to - self.from).max(1.0),
        }
    }

    /// At most about `most` ticks, at round values.
    pub(crate) fn ticks(&self, most: usize) -> Vec<Tick> {
        let most = most.max(2) as f64;
        let labelled = match self.kind {
            AxisKind::LogTime if self.to / self.from >= 6.0 => self.log_ticks(most),
            _ => self.linear_ticks(most),
        };
        labelled.into_iter().map(|(at, label)| Tick { share: self.share(at), label }).collect()
    }

    /// A time as text, with enough digits to tell a thousandth of the axis from the next.
    pub(crate) fn moment(&self, ns: f64) -> String {
        let (size, unit) = unit_of(self.to);
        let decimals = (size * 1000.0 / (self.to - self.from).max(1000.0)).log10().ceil() as usize;
        format!("{:.decimals$}{unit}", ns / size)
    }

    /// Evenly spaced values, in steps of 1, 2 or 5 times a power of ten.
    fn linear_ticks(&self, most: f64) -> Vec<(f64, String)> {
        let rough = ((self.to - self.from) / most).max(1.0);
        let power = 10f64.powi(rough.log10() as i32);
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps.find(|step| *step >= rough).unwrap_or(10.0 * power);
        let (size, unit) = if self.kind == AxisKind::Count { (1.0, "") } else { unit_of(self.to) };
        let decimals = ((size / step).log10() - 1e-9).ceil().max(0.0) as usize;
        let indices = (self.from / step).ceil() as u64..=(self.to / step) as u64;
        let values = indices.map(|index| index as f64 * step);
        values.map(|value| (value, format!("{:.decimals$}{unit}", value / size))).collect()
    }

    /// Powers of ten, with round multiples between them if there is room.
    fn log_ticks(&self, most: f64) -> Vec<(f64, String)> {
        let decades = (self.to / self.from).log10();
        let factors: &[f64] = match most / decades {
            3.0.. => &[1.0, 2.0, 5.0],
            1.7.. => &[1.0, 3.0],
            _ => &[1.0],
        };
        let powers = (0..20).step_by((decades / most).ceil() as usize).map(|n| 10f64.powi(n));
        let values = powers.flat_map(|power| factors.iter().map(move |factor| factor * power));
        let labelled = |value: f64| {
            let (size, unit) = unit_of(value);
            (value, format!("{}{unit}", value / size))
        };
        values.filter(|value| (self.from..=self.to).contains(value)).map(labelled).collect()
    }
}

/// The largest unit that `ns` fills, as its nanoseconds and its name.
fn unit_of(ns: f64) -> (f64, &'static str) {
    let units = [(1e9, " s"), (1e6, " ms"), (1e3, " µs")];
    units.into_iter().find(|(size, _)| ns >= *size).unwrap_or((1.0, " ns"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(kind: AxisKind, from: f64, to: f64) -> Vec<String> {
        Axis::new(kind, from, to).ticks(5).into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn labels_are_round_and_differ() {
        assert_eq!(labels(AxisKind::Time, 0.0, 55e6), ["0 ms", "20 ms", "40 ms"]);
        assert_eq!(
            labels(AxisKind::Time, 7.0001e9, 7.0007e9),
            ["7.0002 s", "7.0004 s", "7.0006 s"]
        );
        assert_eq!(labels(AxisKind::LogTime, 4e4, 6e7), ["100 µs", "1 ms", "10 ms"]);
        assert_eq!(labels(AxisKind::Count, 1.0, 1.0), ["1", "2"]);
    }
}
