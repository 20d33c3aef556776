//! The build that the user runs, made again here. Only then does a variant differ from it by its change alone.

use super::flags::{self, Flag, Flags};
use super::inputs::{Code, Input};
use super::recipe::{Assembly, Built, Recipe};
use super::{language::Language, release};
use crate::inspect::input::{Options, Request};
use crate::inspect::{cubin, triton};
use crate::inspect::{ptx::Prepared, record::Inspected};
use std::sync::Arc;
use tilespill_core::toolchain::ptxas::{Ptxas, major_release};
use tilespill_core::toolchain::{Toolchain, published};
use tilespill_core::triton_cache::compiled::{Compiled, NotBuilt};
use tilespill_core::triton_cache::entry::Entry;
use tilespill_core::triton_cache::rebuilder::{Order, Rebuilder};
use tilespill_core::{Error, Result, assemble::Failure, figures::launchable::Stated, pattern};
use tilespill_cubin::Cubin;

pub struct Original {
    pub recipe: Recipe,
    pub cubin: Vec<u8>,
    pub kernels: Vec<Inspected>,
    /// Those of the user's cubin, if the input has one.
    pub theirs: Option<Vec<Inspected>>,
}

impl Original {
    /// Whether the kernel has the very code of the user's cubin. `None` if there is no cubin to compare with.
    pub fn reproduces(&self, kernel: &Inspected) -> Option<bool> {
        self.theirs.as_ref()?;
        Some(self.their(kernel).is_some_and(|theirs| theirs.digest == kernel.digest))
    }

    pub fn their(&self, kernel: &Inspected) -> Option<&Inspected> {
        self.theirs.as_ref()?.iter().find(|theirs| theirs.name == kernel.name)
    }

    fn kernels_reproduced(&self) -> usize {
        self.kernels.iter().filter(|kernel| self.reproduces(kernel) != Some(false)).count()
    }
}

pub struct Reproducer<'a> {
    pub input: &'a Input,
    pub options: &'a Options,
    /// What the user says that their build passes to ptxas.
    pub typed_flags: &'a Flags,
    pub rebuilder: &'a Rebuilder<'a>,
    pub tools: &'a Toolchain,
}

impl<'a> Reproducer<'a> {
    pub fn original(&self) -> Result<Original> {
        let Input { source, code, cubin, stated, .. } = self.input;
        let cubin = cubin
            .as_deref()
            .map(Cubin::parse)
            .transpose()
            .map_err(|problem| cubin::damaged(source, problem))?;
        match code {
            Code::TileIr(bytecode) => {
                let fix = "give one with --arch, such as sm_100";
                let gpu =
                    self.options.arch.ok_or(Error::input(source, "Tile IR names no architecture", fix))?;
                let recipe = Recipe::TileIr { bytecode: bytecode.clone(), sm: gpu.sm };
                let built = recipe
                    .build(&[], source, self.tools)
                    .map_err(|failure| self.refusal_of_tileiras(failure))?;
                Ok(Original { recipe, cubin: built.cubin, kernels: built.kernels, theirs: None })
            }
            Code::Ptx(ptx) => {
                let triton = self.with_triton(Rebuilder::empty_kernel).ok();
                self.of_ptx(ptx, *stated, triton.as_ref(), cubin.as_ref())
            }
            Code::Ttir => {
                let compiled = self.with_triton(Rebuilder::compile)?;
                let mut original =
                    self.of_ptx(&compiled.ptx, compiled.stated, Some(&compiled), cubin.as_ref())?;
                let note = format!("its PTX was compiled here from TTIR, by Triton {}", compiled.release);
                for kernel in &mut original.kernels {
                    kernel.notes.push(note.clone());
                }
                Ok(original)
            }
        }
    }

    fn refusal_of_tileiras(&self, failure: Failure) -> Error {
        match failure {
            Failure::Unavailable(error) | Failure::Fatal(error) => error,
            Failure::Unsupported(why) | Failure::CannotLaunch(why) | Failure::Build(why) => Error::input(
                &self.input.source,
                why,
                "check --arch, or name your own tileiras with --tileiras",
            ),
        }
    }

    /// Asks the Triton that wrote the input's entry.
    fn with_triton(
        &self,
        ask: impl Fn(&Rebuilder<'a>, &Entry, &Order) -> Result<Compiled, NotBuilt>,
    ) -> Result<Compiled> {
        let failed =
            |why: String| Error::input(&self.input.source, why, "advise on a cache that this GPU wrote");
        let entry = self.input.entry.as_ref().ok_or_else(|| failed("it is in no Triton cache".into()))?;
        let order = Order { sm: self.options.arch.map_or(entry.sm, |gpu| gpu.sm), ..Order::of(entry) };
        ask(self.rebuilder, entry, &order).map_err(|not_built| match not_built {
            NotBuilt::Refused(why) | NotBuilt::Unknown(why) => {
                failed(format!("it was not compiled again: {why}"))
            }
            NotBuilt::Fatal(error) => error,
        })
    }

    /// With the user's own release if that can be had and takes the PTX, and else with the pinned one.
    fn of_ptx(
        &self,
        ptx: &str,
        stated: Stated,
        triton: Option<&Compiled>,
        cubin: Option<&Cubin<'_>>,
    ) -> Result<Original> {
        let guesses = Guesses { reproducer: self, ptx, stated, triton, cubin };
        let why_not = match guesses.their_ptxas() {
            None => None,
            Some(found) => match found.and_then(|ptxas| guesses.closest_with(ptxas)) {
                Ok(original) => return Ok(original),
                Err(error) => Some(error.one_line()),
            },
        };
        let mut original = guesses.closest_with(self.tools.ptxas(None)?)?;
        for kernel in &mut original.kernels {
            kernel.notes.extend(why_not.iter().map(|why| format!("its own ptxas was not used: {why}")));
        }
        Ok(original)
    }
}

/// What is known of how some PTX was assembled.
struct Guesses<'a> {
    reproducer: &'a Reproducer<'a>,
    ptx: &'a str,
    stated: Stated,
    /// How the Triton that wrote it calls ptxas.
    triton: Option<&'a Compiled>,
    cubin: Option<&'a Cubin<'a>>,
}

impl Guesses<'_> {
    /// `None` if nothing points to a release, or the user has named a ptxas.
    fn their_ptxas(&self) -> Option<Result<Arc<Ptxas>>> {
        let tools = self.reproducer.tools;
        if tools.choices.ptxas.is_some() {
            return None;
        }
        let stated = self.cubin.and_then(|cubin| cubin.assembler_version.as_deref());
        if let Some(Compiled { ptxas, .. }) = self.triton
            && stated.is_none_or(|stated| published::is_of(&ptxas.version, stated))
        {
            return Some(Ok(Arc::clone(ptxas)));
        }
        let version = stated.map_or_else(|| release::behind(self.ptx), published::closest_to)?;
        Some(tools.ptxas(Some(version)))
    }

    /// The flags that the input shows, and then the user's.
    fn likeliest_flags(&self, ptxas: &Ptxas) -> Flags {
        let input = self.reproducer.input;
        let mut found = match (self.triton, self.cubin.and_then(|cubin| cubin.assembler_flags.as_deref())) {
            (Some(triton), _) => Flags::recorded(&triton.flags.join(" ")),
            (None, Some(recorded)) => Flags::recorded(recorded),
            (None, None) => input.entry.as_ref().map(Flags::of_ptx_options).unwrap_or_default(),
        };
        let is_from_triton =
            triton::wrote(self.ptx) || (input.language == Language::Triton && self.cubin.is_some());
        if self.triton.is_none() && is_from_triton && major_release(&ptxas.version) >= Some(13) {
            found = found.then(&Flags::recorded(triton::PTXAS_FLAG));
        }
        if pattern!(r"(?m)^\s*\.loc\s").is_match(self.ptx) && !found.has(flags::DEBUG) {
            found.set(Flag::switch(flags::LINE_INFO));
        }
        found.then(self.reproducer.typed_flags)
    }

    /// `likeliest` with each of the flags that a cubin may not record.
    fn other_flags(&self, likeliest: &Flags) -> Vec<Flags> {
        let mut other_allocator = likeliest.then(&Flags::recorded(triton::PTXAS_FLAG));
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
        let Reproducer { input, options, tools, .. } = *self.reproducer;
        let source = &input.source;
        let options =
            Options { arch: self.cubin.map(|cubin| cubin.target).or(options.arch), ..options.clone() };
        let prepared = Prepared::new(self.ptx, &Request { source, options: &options, tools }, &ptxas)?;
        let theirs = self.cubin.map(|cubin| cubin::kernels(cubin, source, |_| self.stated));
        let build = |flags: Flags| -> Result<Original> {
            let (ptx, ptxas) = (prepared.text.clone(), Arc::clone(&ptxas));
            let recipe =
                Recipe::Ptx(Assembly { ptx, target: prepared.target, ptxas, flags, stated: self.stated });
            let Built { cubin, mut kernels } =
                recipe.build(&[], source, tools).map_err(|failure| failure.into_error(source))?;
            for kernel in &mut kernels {
                kernel.notes.extend_from_slice(&prepared.notes);
                kernel.ptx_digest.clone_from(&prepared.ptx_digest);
            }
            Ok(Original { recipe, cubin, kernels, theirs: theirs.clone() })
        };
        let likeliest = self.likeliest_flags(&ptxas);
        let mut closest = build(likeliest.clone())?;
        for flags in self.other_flags(&likeliest) {
            if closest.kernels_reproduced() == closest.kernels.len() {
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
