//! Other releases of ptxas.

use crate::advise::variant::{Subject, Variant};

pub fn variants(subject: &Subject<'_>) -> Vec<Variant> {
    if subject.kernel.spills().is_false() {
        return Vec::new();
    }
    let releases = subject.other_releases.iter().cloned();
    releases.map(|ptxas| Variant { release: Some(ptxas), ..subject.tuning.into() }).collect()
}
