//! What is installed here, what each tool says that it accepts, and where they do not fit together.
//! Nothing is fetched.

mod diagnosis;
mod installations;
mod mismatches;
mod survey;
mod tool;

use tilespill_core::Toolchain;

pub use diagnosis::Diagnosis;

pub fn run(toolchain: &Toolchain) -> Diagnosis {
    let survey::Survey { gpus, tools } = survey::Survey::take(toolchain);
    let mut mismatches = mismatches::among(&gpus, &tools);
    mismatches.extend(mismatches::in_the_environment());
    mismatches.extend(mismatches::in_fetching(&toolchain.cache));
    Diagnosis { gpus, tools, mismatches }
}
