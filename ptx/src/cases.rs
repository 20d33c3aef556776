//! The regression cases of `cases/cases.toml`: inputs, and what ptxas and the driver must do with them.

use crate::{Arch, PtxVersion, Suffix, motifs, scan::Module};
use serde::Deserialize;
use std::collections::BTreeMap;

/// What the good kernel stores in the first word of its buffer.
pub const GOOD_RESULT: u32 = 42;

const FILES: [(&str, &str); 3] = [
    ("c7602_insufficient_registers.ptx", include_str!("../cases/c7602_insufficient_registers.ptx")),
    ("c7508_setmaxnreg_ignored.ptx", include_str!("../cases/c7508_setmaxnreg_ignored.ptx")),
    ("c7510_wgmma_call.ptx", include_str!("../cases/c7510_wgmma_call.ptx")),
];
/// One target of each generation.
const GENERATIONS: [u32; 6] = [75, 80, 90, 100, 120, 121];

/// A target, relative to the GPU at hand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Relative {
    /// The GPU's own.
    #[default]
    Same,
    /// The next above it.
    Above,
    /// One whose cubins it cannot load.
    Other,
    /// The oldest supported.
    Oldest,
}

/// The state of the JIT cache, in a folder of the case's own.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cache {
    /// The driver must compile, and store nothing.
    Off,
    /// It must compile, and store the result.
    Cold,
    /// It must not compile again.
    Warm,
    /// It must compile, although it cannot store.
    Unwritable,
}

/// One case. Left at its defaults, it is a good kernel for the GPU at hand, which must load.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    /// Its name in tables.
    pub name: String,
    /// Text that goes before the good kernel.
    declare: String,
    /// Instructions that go inside it.
    body: String,
    /// The whole input, with `{header}` and `{kernel}` standing for the good module's parts.
    text: Option<String>,
    /// A file beside `cases.toml`, with a target of its own.
    file: Option<String>,
    /// The `unroll` motif with this many chains and no launch bounds.
    chains: Option<u32>,
    target: Relative,
    version: Option<PtxVersion>,
    crlf: bool,
    /// The kernel to look up, if not the module's own.
    symbol: Option<String>,
    /// The driver is given ptxas's cubin, not the PTX.
    pub as_cubin: bool,
    /// Variables for the process that loads it.
    pub environment: BTreeMap<String, String>,
    /// The JIT cache, which is otherwise off and not looked at.
    pub cache: Option<Cache>,
    /// Launch one block of this many threads.
    pub launch: Option<u32>,
    /// A ptxas release in place of the usual one.
    pub release: Option<String>,
    /// ptxas must fail, and say this.
    pub ptxas_refuses: Option<String>,
    /// ptxas must succeed, and say this.
    pub ptxas_remarks: Option<String>,
    /// The driver's code from loading, lookup and launch; 0 for success.
    pub driver: u32,
}

/// A case made concrete for one GPU.
pub struct Input {
    /// The module's text.
    pub ptx: String,
    /// What ptxas is asked to compile for.
    pub assemble_for: Arch,
    /// The kernel to look up.
    pub symbol: String,
    /// False if the case is written for another GPU, so that only its ptxas half applies.
    pub suits_gpu: bool,
}

/// All the cases, in order.
pub fn all() -> Vec<Case> {
    let mut file: BTreeMap<String, Vec<Case>> =
        toml::from_str(include_str!("../cases/cases.toml")).expect("the cases are tested");
    file.remove("case").unwrap_or_default()
}

impl Relative {
    /// `None` if no known target stands so to `gpu`.
    fn to(self, gpu: Arch) -> Option<Arch> {
        let mut generations = GENERATIONS.into_iter().map(Arch::plain);
        match self {
            Self::Same => Some(gpu),
            Self::Above => generations.find(|target| target.sm > gpu.sm),
            Self::Other => generations.find(|target| !target.cubin_loads_on(gpu)),
            Self::Oldest => generations.next(),
        }
    }
}

impl Case {
    /// `None` if there can be no such input: no known target lies above the newest GPU.
    pub fn input(&self, gpu: Arch) -> Option<Input> {
        let target = self.target.to(gpu)?;
        let ptx = self.ptx(target)?;
        let module = Module::new(&ptx);

        // PTX for a target such as sm_90a assembles for that target alone.
        let specific_target = module.target().filter(|stated| stated.suffix != Suffix::Plain);
        let suits_gpu = specific_target.is_none_or(|stated| stated.ptx_compiles_for(gpu));
        // Where the driver is given PTX, it compiles for the GPU, so ptxas is asked for the same.
        let usual_target = if self.as_cubin { target } else { gpu };
        let assemble_for = specific_target.unwrap_or(usual_target);

        let last_entry = module.entries().pop().map(|entry| entry.name);
        let symbol = self.symbol.clone().or(last_entry).unwrap_or("k".into());
        let ptx = if self.crlf { ptx.replace('\n', "\r\n") } else { ptx };
        Some(Input { ptx, assemble_for, symbol, suits_gpu })
    }

    fn ptx(&self, target: Arch) -> Option<String> {
        let version = self.version.unwrap_or(target.first_ptx_version());
        let header = format!(".version {version}\n.target {target}\n.address_size 64\n");
        if let Some(text) = &self.text {
            return Some(text.replace("{header}", &header).replace("{kernel}", &self.good_kernel()));
        }
        if let Some(file) = &self.file {
            let (_, text) = FILES.into_iter().find(|(name, _)| name == file)?;
            return Some(text.into());
        }
        if let Some(chains) = self.chains {
            return Some(motifs::unroll::build(
                target,
                &[("CHAINS", chains), ("THREADS", 128), ("STEPS", 1)].into(),
            ));
        }
        Some(header + &self.good_kernel())
    }

    /// The kernel that stores [`GOOD_RESULT`], with what the case adds before it and inside it.
    fn good_kernel(&self) -> String {
        let Self { declare, body, .. } = self;
        format!(
            "{declare}
.visible .entry k(.param .u64 buf)
{{
  .reg .b32 %r;
  .reg .b64 %p;
  ld.param.u64 %p, [buf];
  mov.u32 %r, {GOOD_RESULT};
  {body}
  st.global.u32 [%p], %r;
  ret;
}}
"
        )
    }
}
