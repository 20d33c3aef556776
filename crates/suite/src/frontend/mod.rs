//! Front ends: what turns a point into PTX or a cubin, and says how to launch it.

pub mod amount;
mod command;
mod cuda;
mod cutile;
mod hand_built;
pub mod interface;
mod language;
mod rust;
mod rust_nvvm;
pub mod settings;
pub mod source;
mod tiled;
mod triton;
mod triton_tileir;
mod ttir_tileir;
mod tuning;

use interface::Frontend;
use tilespill_core::toolchain::ToolChoices;

/// Their order fixes their colours in charts, so a new one goes at the end.
pub const ALL: &[Frontend] = &[
    rust::FRONTEND,
    hand_built::FRONTEND,
    rust_nvvm::FRONTEND,
    triton::FRONTEND,
    cutile::FRONTEND,
    triton_tileir::FRONTEND,
    command::FRONTEND,
    ttir_tileir::FRONTEND,
    cuda::FRONTEND,
];

pub fn find(name: &str) -> Option<&'static Frontend> {
    ALL.iter().find(|frontend| frontend.name == name)
}

/// Whether most people lack its tools and this user has named none. A sweep that merely lists it is then not
/// held to have failed for lack of them.
pub fn is_optional(name: &str, choices: &ToolChoices) -> bool {
    name == triton_tileir::FRONTEND.name && choices.triton_tileir_python.is_none()
}
