//! From TTIR to a cubin, through TileSpill's lowering and NVIDIA's tileiras.

use super::compiler;
use crate::{Failure, Toolchain, text};
use tilespill_cubin::Cubin;
use tilespill_ttir::{Error, Lowered, Options};

/// Triton's cubins have line information too. It does not change the code.
pub const FLAGS: [&str; 2] = ["-O3", "--lineinfo"];
const INPUT_NAME: &str = "input.tilebc";

pub struct LoweredCubin {
    pub symbol: String,
    pub cubin: Vec<u8>,
    /// The lowering's.
    pub warnings: Vec<String>,
}

pub fn build(tools: &Toolchain, ttir: &str, options: &Options) -> Result<LoweredCubin, Failure> {
    let Lowered { symbol, bytecode, warnings } = lower(ttir, options)?;
    Ok(LoweredCubin { symbol, cubin: assemble(tools, &bytecode, options.sm)?, warnings })
}

pub fn lower(ttir: &str, options: &Options) -> Result<Lowered, Failure> {
    tilespill_ttir::lower(ttir, options).map_err(|error| match error {
        Error::Unsupported { .. } => Failure::Unsupported(error.to_string()),
        Error::Malformed { .. } | Error::Writer(_) => Failure::Build(error.to_string()),
    })
}

/// The cubin of Tile IR bytecode.
pub fn assemble(tools: &Toolchain, bytecode: &[u8], sm: u32) -> Result<Vec<u8>, Failure> {
    let tileiras = tools.tileiras()?;
    if !tileiras.targets.iter().any(|target| target.sm == sm) {
        return Err(Failure::Unsupported(format!("tileiras {} does not know sm_{sm}", tileiras.version)));
    }
    let arguments = [&format!("--gpu-name=sm_{sm}"), FLAGS[0], FLAGS[1]];
    let joined = arguments.join("\0");
    let program = tileiras.path.as_os_str().as_encoded_bytes();
    let key = [b"tileiras", program, tileiras.version.as_bytes(), joined.as_bytes(), bytecode];
    let ((), cubin) = tools.store().get_or(&key, || {
        let mut command = tileiras.command();
        command.args(arguments).args([INPUT_NAME, "-o", compiler::OUTPUT]);
        let (output, cubin) = compiler::run("tileiras", &mut command, &[(INPUT_NAME, bytecode)], tools)?;
        if !output.success || Cubin::parse(&cubin).is_err() {
            return Err(Failure::Build(format!("tileiras failed: {}", text::both_ends(&output.all(), 2))));
        }
        Ok(((), cubin))
    })?;
    Ok(cubin)
}
