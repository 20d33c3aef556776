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

/// Their order fixes their colours in charts, so a new one goes at the end.
pub const ALL: &[&dyn Frontend] = &[
    &rust::Rust,
    &hand_built::HandBuilt,
    &rust_nvvm::RustNvvm,
    &triton::Triton,
    &cutile::CuTile,
    &triton_tileir::TritonTileIr,
    &command::UsersCommand,
    &ttir_tileir::TtirTileIr,
    &cuda::Cuda,
];

pub fn find(name: &str) -> Option<&'static dyn Frontend> {
    ALL.iter().copied().find(|frontend| frontend.name() == name)
}
