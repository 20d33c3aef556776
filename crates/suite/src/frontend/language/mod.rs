//! How a user's source in each language is read and compiled. The front ends of one language share this.

pub mod cuda;
pub mod per_thread;
pub mod python;
pub mod rust;
