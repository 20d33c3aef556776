//! The build that the user runs, made again here. Only then does a variant differ from it by its change alone.
//!
//! The release of ptxas and its flags move spills as much as most changes do. A cubin never records
//! `--regAllocOptLevel`, and older ones record no flags at all. So that flag, a cap and `--fmad=false` are
//! tried until the machine code matches.

use super::repeats::repeated_builds;
use crate::walk::module::{Code, OfARow, UserModule};
use crate::walk::selection::Selection;
use crate::why::analysis::{Depth, analyse_built};
use std::sync::Arc;
use tilespill_core::build::flags::{self, Flag, Flags};
use tilespill_core::build::{Assembly, Recipe};
use tilespill_core::triton_cache::rebuilder::{CompileRequest, Rebuilder};
use tilespill_core::triton_cache::{entry::Entry, release::TritonOutput};
use tilespill_core::workload::Workload;
use tilespill_core::{Error, Failure, Kernel, Result, Stated, Toolchain, kernel, pattern};
use tilespill_core::{tile_bytecode::Bytecode, toolchain::ptxas::Ptxas, toolchain::published, triton};
use tilespill_cubin::Cubin;
use tilespill_language::Language;
use tilespill_ptx::scan::Module;

pub struct Original {
    pub recipe: Recipe,
    pub language: Language,
    pub cubin: Vec<u8>,
    pub kernels: Vec<Kernel>,
    /// Those of the user's cubin, if the input has one.
    pub theirs: Option<Vec<Kernel>>,
}

impl Original {
    /// Whether the kernel has the very code of the user's cubin. `None` if there is no cubin to compare with.
    pub fn reproduces(&self, kernel: &Kernel) -> Option<bool> {
        self.theirs.as_ref()?;
        Some(self.their(kernel).is_some_and(|theirs| theirs.digest == kernel.digest))
    }

    pub fn their(&self, kernel: &Kernel) -> Option<&Kernel> {
        self.theirs.as_ref()?.iter().find(|theirs| theirs.name == kernel.name)
    }

    /// Finds what is in the frames of its kernels, and what those that spill hold.
    pub fn analyse(&mut self, module: &UserModule) {
        let UserModule { source, compiled, .. } = module;
        let selection = Selection { depth: Depth::Spills, ..module.selection.clone() };
        // PTX from inside a cubin has no line information, so where the code is the same, the user's cubin says more.
        let is_theirs = self.is_reproduced() && module.runs_its_cubin();
        let cubin = module.cubin.as_ref().filter(|_| is_theirs).unwrap_or(&self.cubin);
        analyse_built(&mut self.kernels, cubin, &self.recipe, source, compiled.is_some(), &selection);
        for kernel in &mut self.kernels {
            kernel.notes.extend(compiled.clone());
            add_launch(kernel, &self.cubin, module.workload_of(&kernel.name));
        }
    }

    fn with_note(mut self, note: Option<String>) -> Self {
        self.kernels.iter_mut().for_each(|kernel| kernel.notes.extend(note.clone()));
        self
    }

    fn is_reproduced(&self) -> bool {
        self.kernels_reproduced() == self.kernels.len()
    }

    fn kernels_reproduced(&self) -> usize {
        self.kernels.iter().filter(|kernel| self.reproduces(kernel) != Some(false)).count()
    }
}

/// Gives the loops of a kernel that was built here the trips of its launch, if that is known.
pub(super) fn add_launch(kernel: &mut Kernel, cubin: &[u8], workload: Option<&Workload>) {
    if let Some(workload) = workload.filter(|_| kernel.assumed_traffic.is_some())
        && let Ok(cubin) = Cubin::parse(cubin)
        && let Some(code) = cubin.kernel(&kernel.name)
    {
        kernel.add_launch(code, workload);
    }
}

pub struct Reproducer<'a> {
    pub module: &'a UserModule,
    /// What the user says that their build passes to ptxas.
    pub typed_flags: &'a Flags,
    /// Otherwise the kernels that are not selected may be left out, since a module's can take minutes to assemble.
    pub needs_the_whole_module: bool,
    pub rebuilder: &'a Rebuilder<'a>,
    pub tools: &'a Toolchain,
}

impl<'a> Reproducer<'a> {
    pub fn original(&self) -> Result<Original> {
        let UserModule { source, code, cubin, selection, row, .. } = self.module;
        let cubin = cubin.as_deref().map(|bytes| kernel::read::parse(bytes, source)).transpose()?;
        let cubin = cubin.filter(|_| self.module.runs_its_cubin());
        let mut original = match code {
            Code::TileIr(bytecode) => {
                let fix = "export it again as bytecode of version 13.4 or earlier, or give its cubin";
                Bytecode::parse(bytecode).map_err(|problem| Error::input(source, problem, fix))?;
                self.build(Recipe::of_tile_ir(bytecode, source, selection.arch)?, Language::TileIr, None)?
            }
            Code::Ptx(ptx) => {
                let triton = self.with_triton(Rebuilder::empty_kernel).ok();
                let triton = triton.as_ref().map(|it| &it.assembly);
                let build = |ptx: &str| self.of_ptx(ptx, selection.stated, triton, cubin.as_ref());
                // Its neighbours can reach into a kernel's code, as through the places of their variables in a constant bank.
                let alone = self.with_the_selected_alone(ptx).and_then(|ptx| build(&ptx).ok());
                alone.filter(Original::is_reproduced).map_or_else(|| build(ptx), Ok)?
            }
            Code::Ttir => {
                let TritonOutput { assembly, release } = self.with_triton(Rebuilder::compile)?;
                let original =
                    self.of_ptx(&assembly.ptx, assembly.stated, Some(&assembly), cubin.as_ref())?;
                original.with_note(Some(format!("its PTX was compiled here from TTIR, by Triton {release}")))
            }
        };
        if let Some(OfARow { symbol, name, choice }) = row {
            original.kernels.retain(|kernel| kernel.name == *symbol);
            for kernel in &mut original.kernels {
                (kernel.demangled, kernel.choice) = (name.clone(), choice.clone());
            }
        }
        Ok(original)
    }

    /// `None` where nothing would be left out.
    fn with_the_selected_alone(&self, ptx: &str) -> Option<String> {
        self.module.selection.name.as_ref().filter(|_| !self.needs_the_whole_module)?;
        Some(Module::new(ptx).with_other_entries_emptied(|symbol| self.builds(symbol))).filter(|it| it != ptx)
    }

    fn builds(&self, symbol: &str) -> bool {
        self.needs_the_whole_module || self.module.row.is_some() || self.module.selection.wants_symbol(symbol)
    }

    fn build(&self, recipe: Recipe, language: Language, theirs: Option<Vec<Kernel>>) -> Result<Original> {
        let mut built = recipe.build_input(&self.module.source, self.tools)?;
        built.kernels.retain(|kernel| self.builds(&kernel.name));
        built.kernels.iter_mut().for_each(|kernel| kernel.language = language.told());
        Ok(Original { recipe, language, cubin: built.cubin, kernels: built.kernels, theirs })
    }

    /// Asks the Triton that wrote the input's entry.
    fn with_triton(
        &self,
        ask: impl Fn(&Rebuilder<'a>, &Entry, &CompileRequest) -> Result<TritonOutput, Failure>,
    ) -> Result<TritonOutput> {
        let failed =
            |why: String| Error::input(&self.module.source, why, "advise on a cache that this GPU wrote");
        let entry = self.module.entry.as_ref().ok_or_else(|| failed("it is in no Triton cache".into()))?;
        let order = CompileRequest {
            sm: self.module.selection.arch.map_or(entry.sm, |gpu| gpu.sm),
            ..CompileRequest::of(entry)
        };
        ask(self.rebuilder, entry, &order)
            .or_else(|failure| Err(failed(format!("it was not compiled again: {}", failure.reason()?))))
    }

    /// With the user's own release if that can be had and takes the PTX, and else with the pinned one.
    fn of_ptx(
        &self,
        ptx: &str,
        stated: Stated,
        triton: Option<&Assembly>,
        cubin: Option<&Cubin<'_>>,
    ) -> Result<Original> {
        let language = super::language::of_module(self.module, ptx);
        let clues = BuildClues { reproducer: self, ptx, language, stated, triton, cubin };
        let why_not = match clues.their_ptxas() {
            None => None,
            Some(found) => match found.and_then(|ptxas| clues.closest_with(ptxas)) {
                Ok(original) => {
                    let note = clues.note_on_the_release(&original);
                    return Ok(original.with_note(note));
                }
                Err(error) => Some(error.one_line()),
            },
        };
        let original = clues.closest_with(self.tools.ptxas(None)?)?;
        Ok(original.with_note(why_not.map(|why| format!("its own ptxas was not used: {why}"))))
    }
}

/// What is known of how some PTX was assembled.
struct BuildClues<'a> {
    reproducer: &'a Reproducer<'a>,
    ptx: &'a str,
    language: Language,
    stated: Stated,
    /// How the Triton that wrote it calls ptxas.
    triton: Option<&'a Assembly>,
    cubin: Option<&'a Cubin<'a>>,
}

impl BuildClues<'_> {
    /// `None` if nothing points to a release, or the user has named a ptxas.
    fn their_ptxas(&self) -> Option<Result<Arc<Ptxas>>> {
        let tools = self.reproducer.tools;
        if tools.choices.ptxas.is_some() {
            return None;
        }
        let stated = self.cubin.and_then(|cubin| cubin.assembler_version.as_deref());
        if let Some(Assembly { ptxas, .. }) = self.triton
            && stated.is_none_or(|stated| published::is_of(&ptxas.version, stated))
        {
            return Some(Ok(Arc::clone(ptxas)));
        }
        let version =
            self.stated_release().map_or_else(|| tritons_release(self.ptx), published::closest_to)?;
        Some(tools.ptxas(Some(version)))
    }

    /// That of its cubin, or else that in the banner which NVIDIA's compilers write.
    fn stated_release(&self) -> Option<&str> {
        let in_the_banner = || {
            let banner = pattern!(r"Cuda compilation tools, release [0-9.]+, V([0-9.]+)");
            Some(banner.captures(header_of(self.ptx))?.get(1)?.as_str())
        };
        self.cubin.and_then(|cubin| cubin.assembler_version.as_deref()).or_else(in_the_banner)
    }

    fn note_on_the_release(&self, built: &Original) -> Option<String> {
        let (stated, used) = (self.stated_release()?, &built.recipe.assembly()?.ptxas.version);
        (!published::is_of(used, stated))
            .then(|| format!("its ptxas {stated} is not published, so the nearest was used, which is {used}"))
    }

    /// The flags that the input shows, and then the user's.
    fn likeliest_flags(&self, shown_by_its_ptx: &Assembly) -> Flags {
        let mut found = match (self.triton, self.cubin.and_then(|cubin| cubin.assembler_flags.as_deref())) {
            (Some(triton), _) => triton.flags.clone(),
            (None, Some(recorded)) => Flags::recorded(recorded),
            (None, None) => {
                self.reproducer.module.entry.as_ref().map(Flags::of_ptx_options).unwrap_or_default()
            }
        };
        let mut shown = shown_by_its_ptx.flags.clone();
        if self.triton.is_some() {
            shown.remove(flags::REG_ALLOC);
        } else if self.language.is_compiled_by_triton() && self.cubin.is_some() {
            // PTX from inside a cubin has lost the banner that shows who wrote it.
            found = found.then(&Flags::of_triton(&shown_by_its_ptx.ptxas));
        }
        if found.has(flags::DEBUG) {
            shown.remove(flags::LINE_INFO);
        }
        found.then(&shown).then(self.reproducer.typed_flags)
    }

    /// `likeliest` with each of the flags that a cubin may not record.
    fn other_flags(&self, likeliest: &Flags) -> Vec<Flags> {
        let mut other_allocator = likeliest.clone().with(Flag::of_the_allocator());
        if likeliest.has(flags::REG_ALLOC) {
            other_allocator.remove(flags::REG_ALLOC);
        }
        let mut others = vec![other_allocator];
        if let Some(cubin) = self.cubin.filter(|cubin| cubin.assembler_flags.is_none()) {
            let cap = cubin.kernels.iter().filter_map(|kernel| kernel.max_regs).min();
            others.extend(cap.map(|cap| likeliest.clone().with(Flag::new(flags::MAX_REGISTERS, cap))));
            others.push(likeliest.clone().with(Flag::new(flags::FMAD, false)));
        }
        others
    }

    /// The first build that gives the user's cubin, or else the one that gives most of its kernels.
    fn closest_with(&self, ptxas: Arc<Ptxas>) -> Result<Original> {
        let UserModule { source, selection, .. } = self.reproducer.module;
        let gpu = self.cubin.map(|cubin| cubin.target).or(selection.arch);
        let assembly =
            Assembly { stated: self.stated, ..Assembly::of_users_ptx(self.ptx, source, gpu, ptxas)? };
        let theirs = self.cubin.map(|cubin| kernel::read::of_cubin(cubin, source, |_| self.stated));
        let build = |flags| {
            self.reproducer.build(
                Recipe::Ptx(Assembly { flags, ..assembly.clone() }),
                self.language,
                theirs.clone(),
            )
        };

        let likeliest = self.likeliest_flags(&assembly);
        let mut closest = build(likeliest.clone())?;
        if !closest.is_reproduced() {
            let again = |recipe| self.reproducer.build(recipe, self.language, theirs.clone()).ok();
            let digests =
                |built: &Original| Vec::from_iter(built.kernels.iter().map(|kernel| kernel.digest.clone()));
            let found = repeated_builds(&closest.recipe, again, digests).find(Original::is_reproduced);
            closest = found.unwrap_or(closest);
        }
        for flags in self.other_flags(&likeliest) {
            if closest.is_reproduced() {
                break;
            }
            if let Ok(other) = build(flags)
                && other.kernels_reproduced() > closest.kernels_reproduced()
            {
                closest = other;
            }
        }
        Ok(closest)
    }
}

fn header_of(ptx: &str) -> &str {
    &ptx[..ptx.floor_char_boundary(4096)]
}

/// Triton states the newest `.version` that its own ptxas reads.
fn tritons_release(ptx: &str) -> Option<&str> {
    let stated = Module::new(header_of(ptx)).version().filter(|_| triton::wrote(ptx))?;
    published::reading_up_to(&stated.to_string())
}
