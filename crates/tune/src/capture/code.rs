//! A module's code, kept in the run folder so that its kernels can be read and built again.

use super::image::{Unpacked, ptx_in};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use tilespill_core::{Figures, Result, Stated, files, triton_cache::entry::Entry};
use tilespill_cubin::{Cubin, fatbin};
use tilespill_ptx::scan::Module;
use tilespill_record::protocol::Image;
use tilespill_store::{Folder, captured::KERNELS};
use tilespill_ttir::reach::Reach;

const ENTRY_FILES: [&str; 6] = ["json", "source", "ttir", "ttgir", "ptx", "cubin"];

/// All paths are within the run folder.
pub struct CapturedModule {
    /// `None` until the JIT's has been found.
    pub cubin: Option<String>,
    pub ptx: Option<String>,
    source: Option<String>,
    /// The kernels that the PTX has.
    entries: HashSet<String>,
    /// Of a Triton kernel.
    pub reach: Option<Reach>,
}

impl CapturedModule {
    pub fn keep(image: &Image, unpacked: Unpacked, hash: &str, folder: &Folder) -> Result<Self> {
        let Unpacked { cubin, ptx } = unpacked;
        let entry = cubin.as_deref().and_then(|cubin| entry_with(cubin, &image.folders));
        let cached_ptx = entry.as_ref().and_then(|entry| entry.text("ptx").ok());
        let ptx = cached_ptx.or(ptx).or_else(|| ptx_in(image.linked_ptx.as_ref()?));

        let reach = entry.as_ref().and_then(|entry| Reach::of(&entry.text("ttir").ok()?).ok());
        let mut code = Self { cubin: None, ptx: None, source: None, entries: HashSet::new(), reach };
        if let Some(ptx) = ptx {
            let place = Path::new(KERNELS).join(&hash[..16]);
            let source = match entry {
                Some(entry) => copy_entry(&entry, &place, &folder.root)?,
                None if fatbin::is_fatbin(&image.bytes) => {
                    write(&image.bytes, place.join("module.fatbin"), folder)?
                }
                None => write(ptx.as_bytes(), place.join("module.ptx"), folder)?,
            };
            code.source = Some(source.to_string_lossy().into_owned());
            code.entries = Module::new(&ptx).entries().into_iter().map(|entry| entry.name).collect();
            code.ptx = Some(folder.artifacts().keep(ptx.as_bytes(), "ptx")?);
        }
        if let Some(cubin) = cubin {
            code.add_cubin(&cubin, folder)?;
        }
        Ok(code)
    }

    pub fn add_cubin(&mut self, cubin: &[u8], folder: &Folder) -> Result<()> {
        self.cubin = Some(folder.artifacts().keep(cubin, "cubin")?);
        // A cubin beside PTX is the build that `advise` sets out to reproduce.
        if let Some(ptx) = self.source.as_ref().filter(|source| source.ends_with(".ptx")) {
            write(cubin, Path::new(ptx).with_extension("cubin"), folder)?;
        }
        Ok(())
    }

    /// `None` while there is no cubin.
    pub fn figures_of(&self, symbol: &str, folder: &Folder) -> Option<Figures> {
        let bytes = folder.artifacts().read(self.cubin.as_ref()?).ok()?;
        let cubin = Cubin::parse(&bytes).ok()?;
        Some(Figures::of(cubin.kernel(symbol)?, cubin.target, Stated::default()))
    }

    /// The file from which this kernel can be built again.
    pub fn source_of(&self, symbol: &str) -> Option<&String> {
        self.source.as_ref().filter(|_| self.entries.contains(symbol))
    }
}

fn write(bytes: &[u8], path: PathBuf, folder: &Folder) -> Result<PathBuf> {
    files::write(&folder.root.join(&path), bytes)?;
    Ok(path)
}

/// Gives the path of the copy's cubin.
fn copy_entry(entry: &Entry, place: &Path, root: &Path) -> Result<PathBuf> {
    let copy_of = |extension| place.join(entry.file(extension).file_name().unwrap_or_default());
    for extension in ENTRY_FILES.into_iter().filter(|extension| entry.has(extension)) {
        files::write(&root.join(copy_of(extension)), files::read(&entry.file(extension))?)?;
    }
    Ok(copy_of("cubin"))
}

/// The entry of a Triton cache that holds this very cubin. `named` are entries or caches that the program uses.
fn entry_with(cubin: &[u8], named: &[String]) -> Option<Entry> {
    let parsed = Cubin::parse(cubin).ok()?;
    let [only] = &parsed.kernels[..] else { return None };
    let file_name = format!("{}.cubin", only.name);
    let home = std::env::var_os("TRITON_HOME").map(PathBuf::from).or_else(dirs::home_dir);
    let usual = home.map(|home| home.join(".triton/cache"));
    for folder in named.iter().map(PathBuf::from).chain(usual) {
        let inside = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in std::iter::once(folder).chain(inside).map(|entry| entry.join(&file_name)) {
            if fs::read(&file).is_ok_and(|bytes| bytes == cubin)
                && let Some(entry) = Entry::beside(&file)
            {
                return Some(entry);
            }
        }
    }
    None
}
