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

impl Case {
    /// `None` if there can be no such input: no known target lies above the newest GPU.
    pub fn input(&self, gpu: Arch) -> Option<Input> {
        let mut generations = GENERATIONS.into_iter().map(Arch::plain);
        let target = match self.target {
            Relative::Same => gpu,
            Relative::Above => generations.find(|target| target.sm > gpu.sm)?,
            Relative::Other => generations.find(|target| !target.cubin_loads_on(gpu))?,
            Relative::Oldest => generations.next()?,
        };
        let version = self.version.unwrap_or(target.first_ptx_version());
        let header = format!(".version {version}\n.target {target}\n.address_size 64\n");
        let kernel = format!(
            "{}\n.visible .entry k(.param .u64 buf)\n{{\n  .reg .b32 %r;\n  .reg .b64 %p;\n  ld.param.u64 %p, [buf];\n  \
             mov.u32 %r, {GOOD_RESULT};\n  {}\n  st.global.u32 [%p], %r;\n  ret;\n}}\n",
            self.declare, self.body,
        );
        let ptx = match (&self.text, &self.file, self.chains) {
            (Some(text), ..) => text.replace("{header}", &header).replace("{kernel}", &kernel),
            (_, Some(file), _) => FILES.iter().find(|(name, _)| name == file)?.1.into(),
            (.., Some(chains)) => (motifs::ALL[0].1)(target, &[("CHAINS", chains), ("THREADS", 128)].into()),
            _ => header + &kernel,
        };
        let module = Module::new(&ptx);
        let specific = module.target().filter(|stated| stated.suffix != Suffix::Plain);
        Some(Input {
            assemble_for: specific.unwrap_or(if self.as_cubin { target } else { gpu }),
            symbol: self
                .symbol
                .clone()
                .or(module.entries().pop().map(|entry| entry.name))
                .unwrap_or("k".into()),
            suits_gpu: specific.is_none_or(|stated| stated.ptx_compiles_for(gpu)),
            ptx: if self.crlf { ptx.replace('\n', "\r\n") } else { ptx },
        })
    }
}
