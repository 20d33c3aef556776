//! Charts. Rows are joined into curves, curves are grouped into charts, and each chart is drawn as SVG
//! with a panel for each metric. A chart compares front ends on one architecture, or overlays the
//! architectures of one series.

mod chart;
mod curve;
mod metric;
mod panel;
pub mod plots;
mod style;
mod svg;
