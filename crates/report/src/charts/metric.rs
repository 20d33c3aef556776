//! What a chart can show, a panel each.

use crate::quantities::Throughput;
use tilespill_core::{Figure, tool_output::metrics};
use tilespill_store::{Row, Timing};

/// Where a figure comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Compiled,
    Predicted,
    Measured,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Exact,
    AtMost,
    AtLeast,
}

/// Where a row's mark goes in a panel.
#[derive(Clone, Copy)]
pub struct Height {
    pub value: f64,
    pub precision: Precision,
}

impl Height {
    fn exact(value: f64) -> Self {
        Self { value, precision: Precision::Exact }
    }

    /// The figure, or else its bound. An unknown one has no mark.
    fn of<T: Copy + Into<f64>>(figure: &Figure<T>) -> Option<Self> {
        match *figure {
            Figure::Known(value) => Some(Self::exact(value.into())),
            Figure::Bounded { most: Some(most), .. } => {
                Some(Self { value: most.into(), precision: Precision::AtMost })
            }
            Figure::Bounded { least, .. } => {
                Some(Self { value: least.into(), precision: Precision::AtLeast })
            }
            Figure::Unknown(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Registers,
    SpillStores,
    LoopArrays,
    TheoreticalOccupancy,
    PredictedSpills,
    PredictedSlowdown,
    PeakLiveRegisters,
    Throughput,
    Time,
    ExecutedSpills,
    SpillRequests,
    AchievedOccupancy,
}

impl Metric {
    /// In the order of their panels.
    pub const ALL: [Self; 12] = [
        Self::Registers,
        Self::SpillStores,
        Self::LoopArrays,
        Self::TheoreticalOccupancy,
        Self::PredictedSpills,
        Self::PredictedSlowdown,
        Self::PeakLiveRegisters,
        Self::Throughput,
        Self::Time,
        Self::ExecutedSpills,
        Self::SpillRequests,
        Self::AchievedOccupancy,
    ];

    /// The few that an overlay shows. The rest are in each architecture's own chart.
    pub const OVERLAID: [Self; 6] = [
        Self::Registers,
        Self::SpillStores,
        Self::LoopArrays,
        Self::TheoreticalOccupancy,
        Self::Throughput,
        Self::Time,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Registers => "Registers",
            Self::SpillStores => "Spill stores, bytes",
            Self::LoopArrays => "Local arrays in loops, bytes",
            Self::TheoreticalOccupancy => "Theoretical occupancy, %",
            Self::PredictedSpills => "Spill instructions",
            Self::PredictedSlowdown => "Slowdown, ×",
            Self::PeakLiveRegisters => "Live words at the peak",
            Self::Throughput => "Throughput",
            Self::Time => "Time, µs",
            Self::ExecutedSpills => "Executed spill instructions",
            Self::SpillRequests => "Spill requests",
            Self::AchievedOccupancy => "Achieved occupancy, %",
        }
    }

    pub fn evidence(self) -> Basis {
        match self {
            Self::Registers
            | Self::SpillStores
            | Self::LoopArrays
            | Self::TheoreticalOccupancy
            | Self::PeakLiveRegisters => Basis::Compiled,
            Self::PredictedSpills | Self::PredictedSlowdown => Basis::Predicted,
            Self::Throughput
            | Self::Time
            | Self::ExecutedSpills
            | Self::SpillRequests
            | Self::AchievedOccupancy => Basis::Measured,
        }
    }

    pub fn height(self, row: &Row) -> Option<Height> {
        match self {
            Self::Registers => Height::of(&row.figures.registers),
            Self::SpillStores => Height::of(&row.figures.spill_stores()),
            Self::LoopArrays => Height::of(&row.figures.loop_array_bytes),
            Self::TheoreticalOccupancy => {
                let fraction = Height::of(&row.figures.occupancy)?;
                Some(Height { value: 100.0 * fraction.value, ..fraction })
            }
            Self::PredictedSpills => Some(Height::exact(row.predicted_spill_instructions.value()? as f64)),
            Self::PredictedSlowdown => row.predicted_slowdown.value().map(Height::exact),
            Self::PeakLiveRegisters => Height::of(&row.peak_live_registers),
            Self::Throughput => Some(Height::exact(Throughput::of(row)?.rate)),
            Self::Time => Some(Height::exact(row.timing.known()?.median_us)),
            Self::ExecutedSpills => row.metric(metrics::SPILLS).map(Height::exact),
            Self::SpillRequests => row.metric(metrics::SPILL_REQUESTS).map(Height::exact),
            Self::AchievedOccupancy => row.metric(metrics::ACHIEVED_OCCUPANCY).map(Height::exact),
        }
    }

    /// Whether a chart that holds this row has a panel for the metric.
    pub fn is_called_for_by(self, row: &Row) -> bool {
        match self {
            // Even with nothing known: a chart with no word on spills would look like one with none.
            Self::SpillStores => row.figures.spill_stores() != Figure::Known(0),
            Self::PredictedSlowdown => row.predicted_slowdown.is_known() && row.figures.spills().is_true(),
            Self::LoopArrays => row.figures.has_array_in_loop().is_true(),
            Self::Time => row.timing.is_known() && Throughput::of(row).is_none(),
            _ => self.height(row).is_some_and(|height| height.value > 0.0),
        }
    }

    /// The warps of such a kernel trade registers, so none of them works with the count.
    pub fn misleads_about(self, row: &Row) -> bool {
        self == Self::Registers && row.figures.warp_specialised.is_true()
    }

    /// Whether a missing mark could be mistaken for good news, so that the panel must count them.
    pub fn counts_its_unknowns(self) -> bool {
        matches!(self, Self::SpillStores | Self::LoopArrays)
    }

    /// The row's timing, if the metric follows from it.
    pub fn timing(self, row: &Row) -> Option<&Timing> {
        if matches!(self, Self::Throughput | Self::Time) { row.timing.known() } else { None }
    }

    /// The lower and the upper end of the 95% interval round `value`, if the metric has one.
    pub fn interval(self, row: &Row, value: f64) -> Option<[f64; 2]> {
        let timing = self.timing(row)?;
        if self == Self::Time {
            return Some([timing.low_us, timing.high_us]);
        }
        // The longest time gives the lowest rate.
        let work = value * timing.median_us;
        Some([work / timing.high_us, work / timing.low_us])
    }
}
