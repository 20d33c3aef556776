//! From TTIR to a cubin, through TileSpill's lowering and NVIDIA's tileiras.

use crate::{Failure, Scratch, Toolchain, process, text, toolchain::tileiras::TileIrAs};
use tilespill_cubin::Cubin;
use tilespill_ttir::{Error, Lowered, Options};

/// Triton's cubins have line information too. It does not change the code.
pub const FLAGS: [&str; 2] = ["-O3", "--lineinfo"];
const INPUT_NAME: &str = "input.tilebc";
const OUTPUT_NAME: &str = "output.cubin";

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
    let ((), cubin) = tools.store().get_or(&key, || run(tools, &tileiras, bytecode, &arguments))?;
    Ok(cubin)
}

fn run(
    tools: &Toolchain,
    tileiras: &TileIrAs,
    bytecode: &[u8],
    arguments: &[&str],
) -> Result<((), Vec<u8>), Failure> {
    let scratch = Scratch::new()?;
    scratch.write(INPUT_NAME, bytecode)?;
    let mut command = tileiras.command();
    command.current_dir(scratch.path()).env("TMPDIR", scratch.path());
    command.args(arguments).args([INPUT_NAME, "-o", OUTPUT_NAME]);
    let output =
        process::run(&mut command, tools.compile_limit()).map_err(|error| Failure::of("tileiras", &error))?;
    let cubin = std::fs::read(scratch.join(OUTPUT_NAME)).unwrap_or_default();
    if !output.success || Cubin::parse(&cubin).is_err() {
        return Err(Failure::Build(format!("tileiras failed: {}", text::both_ends(&output.all(), 2))));
    }
    Ok(((), cubin))
}
