//! The library states CUPTI's numbers by hand, also those of calls that the stand-in does not serve.

use crate::stand_in::STAND_IN;
use regex::Regex;

const CALLS: &str = include_str!("../../../crates/record/src/injected/calls.rs");

#[test]
fn each_call_has_the_number_in_nvidias_header() {
    let header = std::fs::read_to_string(STAND_IN.headers.join("cupti_driver_cbid.h")).unwrap();
    let entry = Regex::new(r"\((\d+), Call::.*// (\w+)").unwrap();
    let mut checked = 0;
    for (_, [number, name]) in entry.captures_iter(CALLS).map(|found| found.extract()) {
        let declaration = Regex::new(&format!(r"_CBID_{name}\s*= {number},")).unwrap();
        assert!(declaration.is_match(&header), "{name} is not {number}");
        checked += 1;
    }
    assert!(CALLS.contains(&format!("[(u32, Call); {checked}]")), "only {checked} calls are named");
}
