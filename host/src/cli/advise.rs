//! `tilespill advise`.

use super::{kernels::LaunchArgs, outcome::Outcome, terminal::print};
use anyhow::{Result, bail};
use clap::Args;
use std::path::{Path, PathBuf};
use tilespill_check::advise::{self, AdviseOptions, Advised, Delivery, Report};
use tilespill_check::walk::format::{FileContent, InputFormat};
use tilespill_check::walk::selection::each_gpu;
use tilespill_core::{Assembler, Error, Toolchain, build::flags::Flags, files, toolchain::PINNED_CUDA};
use tilespill_ptx::Arch;
use tilespill_store::formats::listing::Listing;

#[derive(Args)]
#[command(after_help = "Examples:\n  tilespill advise ~/.triton/cache --kernel layer_norm\n  \
    tilespill advise libmine.so --arch sm_90 --threads 256\n  \
    tilespill advise kernel.ptx --ptxas-flags=\"--maxrregcount=64\" --write better.ptx\n  \
    tilespill advise kernel.ptx --rewrite --write rewritten.ptx")]
pub struct AdviseArgs {
    /// Anything that `inspect` reads and that holds PTX or Tile IR; - for standard input
    #[arg(value_name = "PATH")]
    pub file: PathBuf,
    /// The GPUs to advise for [default: each file's own]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arch: Vec<Arch>,
    #[command(flatten)]
    pub launch: LaunchArgs,
    /// The flags that your build gives ptxas, where the input does not show them
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, value_parser = Flags::typed)]
    pub ptxas_flags: Option<Flags>,
    #[command(flatten)]
    pub releases: ReleaseArgs,
    /// Also build rewrites of the PTX, which give the same bits and need timing
    #[arg(long)]
    pub rewrite: bool,
    /// Put first the changes that PTX alone can hold, and write the PTX with each kernel's first choice applied, or with its best rewrite
    #[arg(long, value_name = "FILE")]
    pub write: Option<PathBuf>,
    /// Save the cubin of each change that is shown in this folder
    #[arg(long, value_name = "DIR")]
    pub cubins: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ReleaseArgs {
    /// Other ptxas releases to try, or "none"
    #[arg(long, value_delimiter = ',', default_values = ["13.0.88", PINNED_CUDA], value_name = "V,W")]
    try_ptxas: Vec<String>,
}

impl ReleaseArgs {
    pub fn checked(&self) -> Result<Vec<String>> {
        let releases: Vec<String> =
            self.try_ptxas.iter().filter(|release| *release != "none").cloned().collect();
        if let Some(wrong) =
            releases.iter().find(|release| format!("ptxas@{release}").parse::<Assembler>().is_err())
        {
            let fix = "write a full version such as 13.0.88, or none";
            bail!(Error::input("--try-ptxas", format!("`{wrong}` is not a release"), fix));
        }
        Ok(releases)
    }
}

pub fn run(args: &AdviseArgs, tools: &Toolchain) -> Result<Outcome> {
    if let Some(path) = &args.write {
        refuse_to_replace_other_than_ptx(path, &args.file)?;
    }
    let options = AdviseOptions {
        flags: args.ptxas_flags.clone().unwrap_or_default(),
        releases: args.releases.checked()?,
        rewrites: args.rewrite,
        delivery: if args.write.is_some() { Delivery::PtxFile } else { Delivery::Source },
    };
    let selections = Vec::from_iter(each_gpu(&args.arch).map(|gpu| args.launch.selection().for_gpu(gpu)));
    let Report { mut kernels, skipped, changed_ptx } =
        advise::advise(&args.file, &selections, &options, tools)?;
    if kernels.is_empty() {
        tools.listener.warn(&format!("{} has no kernels to advise on", args.file.display()));
    }
    if let (Some(path), Some(ptx)) = (&args.write, changed_ptx) {
        files::write_through(path, ptx)?;
    }
    if let Some(folder) = &args.cubins {
        save_cubins(&mut kernels, folder)?;
    }
    if args.json {
        print(Listing::new(kernels, skipped).json())?;
    } else {
        print(advise::view::render(&kernels, &skipped))?;
    }
    Ok(Outcome::Done)
}

/// PTX may be edited in place, but nothing else of the input: not the file itself, and none in its folder or beside it.
fn refuse_to_replace_other_than_ptx(path: &Path, input: &Path) -> Result<()> {
    let [Ok(target), Ok(source)] = [path, input].map(Path::canonicalize) else { return Ok(()) };
    let is_of_the_input = files::are_one_file(path, input)
        || target.starts_with(&source)
        || target.with_extension("") == source.with_extension("");
    if is_of_the_input && target.is_file() {
        let bytes = files::read(path)?;
        if !bytes.is_empty() && InputFormat::of(&FileContent::new(&bytes)) != Some(InputFormat::Ptx) {
            bail!(Error::input(
                path.display(),
                "it is part of the input, and is no PTX",
                "give --write another file"
            ));
        }
    }
    Ok(())
}

/// Each is named by its content, since kernels may share a name and a symbol may be too long for a file's.
fn save_cubins(kernels: &mut [Advised], folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    for advice in kernels.iter_mut().flat_map(|kernel| &mut kernel.advice) {
        let path = folder.join(format!("{}.cubin", files::short_digest(&[&advice.code])));
        files::write(&path, &advice.code)?;
        advice.cubin = Some(path.display().to_string());
    }
    Ok(())
}
