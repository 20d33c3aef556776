//! What the driver takes from an image on one GPU, and the hash by which that code is known again.

use object::{Object, ObjectSection};
use tilespill_core::files;
use tilespill_core::ptx_text::{embedded_in, modules};
use tilespill_cubin::fatbin::{self, Kind, Member};
use tilespill_cubin::{Cubin, LOADED_SECTIONS, Malformed};
use tilespill_ptx::{Arch, edit};

pub struct Unpacked {
    /// `None` if the driver compiles the PTX.
    pub cubin: Option<Vec<u8>>,
    pub ptx: Option<String>,
}

impl Unpacked {
    pub fn of(image: &[u8], gpu: Arch) -> Result<Self, String> {
        let mut unpacked = if fatbin::is_fatbin(image) {
            Self::of_fatbin(image, gpu).map_err(|problem| problem.to_string())?
        } else if tilespill_cubin::is_cubin(image) {
            Self { cubin: Some(image.to_vec()), ptx: None }
        } else {
            Self { cubin: None, ptx: ptx_in(image) }
        };
        if let Some(bytes) = &unpacked.cubin {
            let cubin = Cubin::parse(bytes).map_err(|problem| problem.to_string())?;
            unpacked.ptx = unpacked.ptx.or_else(|| embedded_in(&cubin));
        } else if unpacked.ptx.is_none() {
            return Err(format!("it holds neither a cubin nor PTX for {gpu}"));
        }
        Ok(unpacked)
    }

    fn of_fatbin(image: &[u8], gpu: Arch) -> Result<Self, Malformed> {
        let mut unpacked = Self { cubin: None, ptx: None };
        let containers = fatbin::containers(image)?;
        let Some(container) = containers.first() else { return Ok(unpacked) };
        let Some(loaded) = container.loaded_on(gpu) else { return Ok(unpacked) };
        let ptx: Option<&Member<'_>> = if loaded.kind == Kind::Cubin {
            unpacked.cubin = Some(loaded.unpack()?.into_owned());
            container.ptx_for(loaded.target)
        } else {
            Some(loaded)
        };
        if let Some(member) = ptx {
            unpacked.ptx = ptx_in(&member.unpack()?);
        }
        Ok(unpacked)
    }

    /// Of all that decides what the module computes, and not of its source lines and file names.
    pub fn hash(&self, jit_options: &[u64]) -> String {
        let Some(cubin) = &self.cubin else {
            return hash_of_ptx(self.ptx.as_deref().unwrap_or_default(), jit_options);
        };
        let Ok(file) = object::File::parse(&cubin[..]) else { return files::digest(&[cubin]) };
        let mut parts = Vec::new();
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            if LOADED_SECTIONS.iter().any(|start| name.starts_with(start)) {
                parts.extend([name.as_bytes(), section.data().unwrap_or(cubin)]);
            }
        }
        files::digest(&parts)
    }
}

fn hash_of_ptx(ptx: &str, jit_options: &[u64]) -> String {
    let ptx = edit::without_line_information(ptx);
    let options: Vec<_> = jit_options.iter().map(|word| word.to_le_bytes()).collect();
    files::digest(&Vec::from_iter([ptx.as_bytes()].into_iter().chain(options.iter().map(|word| &word[..]))))
}

pub fn ptx_in(bytes: &[u8]) -> Option<String> {
    modules(&files::decode(bytes)).pop()
}
