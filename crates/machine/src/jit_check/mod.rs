//! Runs the regression cases through ptxas and the driver.

mod results;
mod suite;
mod through_driver;
mod through_ptxas;

pub use suite::run;
