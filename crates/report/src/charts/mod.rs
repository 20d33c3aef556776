//! Charts. Rows are joined into curves, curves are grouped into charts, and each chart is drawn as SVG
//! with a panel for each metric.

mod chart;
mod curve;
mod metric;
mod panel;
pub mod plots;
mod style;
mod svg;
