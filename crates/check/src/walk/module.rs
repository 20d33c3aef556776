//! The modules of an input that can be built again, each with the user's own build of it.

use super::part::{Holds, Part, Place, name_of};
use super::{Findings, Input, Walker, selection::Selection};
use std::path::Path;
use tilespill_core::kernel::{choice::Choice, read::damaged, read::parse};
use tilespill_core::ptx_text::{embedded_in, modules};
use tilespill_core::workload::Workload;
use tilespill_core::{Error, Result, Skipped, Stated, Toolchain, files, triton_cache::entry::Entry};
use tilespill_cubin::Cubin;
use tilespill_language::Language;
use tilespill_ptx::scan::Module;
use tilespill_store::{MANIFEST, Row, Run, Status, captured::KERNELS};

const KINDS: &str = "give PTX, a .cu or .rs file, a Triton or Inductor cache, a cubin made with -lineinfo, a binary that embeds PTX, \
                     a run folder, or Tile IR bytecode, which `tilespill lower --bytecode` makes of TTIR";

pub enum Code {
    Ptx(String),
    TileIr(Vec<u8>),
    /// That of its entry. The cache has no PTX for the GPU that was asked for.
    Ttir,
}

/// The one kernel that a row of a run stands for.
pub struct OfARow {
    pub symbol: String,
    /// What it goes by.
    pub name: String,
    pub choice: Option<Choice>,
}

pub struct UserModule {
    pub source: String,
    pub code: Code,
    /// The user's build, if it is at hand. It may be for another GPU than the one that is selected.
    pub cubin: Option<Vec<u8>>,
    pub entry: Option<Entry>,
    pub is_from_a_fatbin: bool,
    /// How its source was compiled, if that was done here.
    pub compiled: Option<String>,
    pub row: Option<OfARow>,
    /// The symbol of a kernel whose launch is known, and that launch.
    pub launch: Option<(String, Workload)>,
    /// What it was found under, with all that is stated of its launch.
    pub selection: Selection,
}

/// Those of each selection in turn. A cubin that serves several is found once.
pub fn find(path: &Path, selections: &[Selection], tools: &Toolchain) -> Result<Findings<UserModule>> {
    // A capture keeps the files that its kernels came with.
    let of_a_capture = path.join(KERNELS);
    let path = if path.join(MANIFEST).is_file() && of_a_capture.is_dir() { &of_a_capture } else { path };
    let input = Input::open(path, &selections[0], tools)?;

    let mut found: Findings<UserModule> = Vec::new();
    for selection in selections {
        let visitor = &|part: &Part<'_>| match UserModule::of(part, selection) {
            // The other members of a binary may still have their PTX.
            Err(error) if part.place.file.is_none() => {
                Ok(Some(Err(Skipped::of(part.place.source, &error, None))))
            }
            outcome => Ok(outcome?.map(Ok)),
        };
        let mut more = Vec::from_iter(
            input
                .walk(Walker { selection, visitor })?
                .into_iter()
                .filter_map(|it| it.unwrap_or_else(|skipped| Some(Err(skipped)))),
        );
        more.retain(|new| !found.iter().any(|earlier| is_the_same(earlier, new)));
        found.extend(more);
    }
    Ok(found)
}

fn is_the_same(one: &Result<UserModule, Skipped>, other: &Result<UserModule, Skipped>) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => {
            (&one.source, &one.cubin) == (&other.source, &other.cubin)
                && one.runs_its_cubin()
                && other.runs_its_cubin()
        }
        (one, other) => one.as_ref().err() == other.as_ref().err(),
    }
}

impl UserModule {
    /// `None` if the part has no kernel that is selected.
    fn of(Part { holds, place }: &Part<'_>, selection: &Selection) -> Result<Option<Self>> {
        let new = |code, cubin| Self {
            source: place.source.into(),
            code,
            cubin,
            entry: place.entry.cloned(),
            is_from_a_fatbin: place.fatbin.is_some(),
            compiled: place.compiled.map(String::from),
            row: None,
            launch: None,
            selection: Selection { stated: place.stated, ..selection.clone() },
        };
        let with_its_build =
            |ptx: String, cubin: &Cubin<'_>| new(Code::Ptx(ptx), Some(cubin.bytes().to_vec()));
        // Triton compiles anew for each GPU.
        let is_for_another_gpu =
            place.entry.zip(selection.arch).is_some_and(|(entry, gpu)| entry.sm != gpu.sm);

        Ok(Some(match *holds {
            Holds::NotLoadable(_) => return Ok(None),
            Holds::Report(..) => {
                return Err(Error::input(place.source, "it holds no code that can be compiled again", KINDS));
            }
            Holds::Row(run, row) => return Self::of_row(run, row, selection),
            Holds::TileIr(bytecode) => new(Code::TileIr(bytecode.into()), None),
            Holds::Ttir => new(Code::Ttir, None),
            _ if is_for_another_gpu => new(Code::Ttir, None),
            Holds::Ptx(ptx) => {
                let beside = place.beside("cubin").map(|path| files::read(&path)).transpose()?;
                match beside.as_deref().map(Cubin::parse) {
                    Some(Ok(cubin)) => with_its_build(ptx.into(), &cubin),
                    _ => new(Code::Ptx(ptx.into()), None),
                }
            }
            Holds::Cubin(cubin)
                if !cubin.kernels.iter().any(|kernel| selection.wants_symbol(kernel.name)) =>
            {
                return Ok(None);
            }
            Holds::Cubin(cubin) => match ptx_of(cubin, place)? {
                Some(ptx) => with_its_build(ptx, cubin),
                None if place.entry.is_some() => new(Code::Ttir, Some(cubin.bytes().to_vec())),
                None => return Err(lacks_its_ptx(cubin, place.source)),
            },
        }))
    }

    fn of_row(run: &Run, row: &Row, selection: &Selection) -> Result<Option<Self>> {
        let name = name_of(row);
        let is_impossible = row.status == Status::Unsupported && row.cubin.is_none();
        if is_impossible || !selection.wants_symbol(&name) {
            return Ok(None);
        }
        let intact = |stored: &Option<String>| run.artifacts().intact(stored.as_ref()?);
        let (Some(bytes), Some(stored), Some(symbol)) = (intact(&row.cubin), &row.cubin, &row.symbol) else {
            let problem = format!("the point {} has no cubin there", row.point);
            return Err(Error::input(run.root.display(), problem, "run its sweep again"));
        };
        let source = run.root.join(stored).display().to_string();
        let cubin = parse(&bytes, &source)?;
        let ptx = intact(&row.ptx).map(|ptx| files::decode(&ptx)).or_else(|| embedded_in(&cubin));
        let stated = Stated {
            threads: row.figures.threads.value(),
            dynamic_shared_bytes: row.figures.dynamic_shared_bytes.value(),
            tensor_memory_columns: None,
        };
        Ok(Some(Self {
            code: Code::Ptx(ptx.ok_or_else(|| lacks_its_ptx(&cubin, &source))?),
            source,
            cubin: Some(bytes),
            entry: None,
            is_from_a_fatbin: false,
            compiled: None,
            launch: row
                .workload
                .as_ref()
                .and_then(|it| Some((symbol.clone(), run.artifacts().workload(it)?))),
            row: Some(OfARow { symbol: symbol.clone(), name, choice: row.point.as_a_choice() }),
            selection: Selection { arch: None, stated, name: None, ..selection.clone() },
        }))
    }

    pub fn workload_of(&self, symbol: &str) -> Option<&Workload> {
        self.launch.as_ref().filter(|(launched, _)| launched == symbol).map(|(_, workload)| workload)
    }

    /// Whether the selected GPU would run `cubin`.
    pub fn runs_its_cubin(&self) -> bool {
        let target =
            self.cubin.as_deref().and_then(|bytes| Cubin::parse(bytes).ok()).map(|cubin| cubin.target);
        target.is_some_and(|target| self.selection.arch.is_none_or(|gpu| target.cubin_loads_on(gpu)))
    }

    /// False only if its PTX shows no kernel that is selected.
    pub fn may_have_a_selected_kernel(&self) -> bool {
        let Code::Ptx(ptx) = &self.code else { return true };
        Module::new(ptx).entries().iter().any(|entry| self.selection.wants_symbol(&entry.name))
    }
}

/// What a cubin was made from. One made with `-lineinfo` holds its PTX, as those of Triton and cuTile do.
fn ptx_of(cubin: &Cubin<'_>, place: &Place<'_>) -> Result<Option<String>> {
    let holds_its_own = !cubin.embedded_ptx.is_empty();
    let elsewhere = if let Some((container, member)) = place.fatbin {
        // The PTX beside it may have been written for an earlier GPU.
        let ptx =
            container.ptx_for(member.target).filter(|ptx| ptx.target == member.target || !holds_its_own);
        ptx.map(|ptx| ptx.unpack().map(Vec::from).map_err(|problem| damaged(place.source, problem)))
    } else {
        place.beside("ptx").filter(|_| place.entry.is_some() || !holds_its_own).map(|path| files::read(&path))
    };
    Ok(elsewhere
        .transpose()?
        .and_then(|text| modules(&files::decode(&text)).pop())
        .or_else(|| embedded_in(cubin)))
}

fn lacks_its_ptx(cubin: &Cubin<'_>, source: &str) -> Error {
    let problem =
        format!("its code for {} comes with no PTX, and only that can be compiled again", cubin.target);
    let table = Language::of_cubin(cubin, "").table();
    let fix = format!("{}; or {}", table.line_info, table.get_code);
    Error::input(source, problem, fix)
}
