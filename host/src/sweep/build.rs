//! Builds one point into one row.

use super::Part;
use crate::assemble::{Assembler, Failure, assemble, within_version};
use crate::base::{error::Result, files, text::pattern};
use crate::frontend::{Code, Context, Job};
use crate::motif;
use crate::run::{Folder, Point, Row, Status};

pub struct Builder<'a> {
    pub context: Context<'a>,
    pub folder: &'a Folder,
    pub bar: &'a indicatif::ProgressBar,
}

impl Builder<'_> {
    /// A point that fails is a row. An error means that the sweep cannot go on.
    pub fn build(&self, part: &Part, point: &Point) -> Result<Row> {
        let mut row = Row::new(point.clone());
        if let Err(failure) = self.fill(part, &mut row) {
            let (status, message) = match failure {
                Failure::Fatal(error) => return Err(error),
                Failure::Unsupported(why) => (Status::Unsupported, why),
                Failure::Unavailable(error) => (Status::Unavailable, error.one_line()),
                Failure::Build(why) => (Status::BuildFailed, why),
            };
            row.stop(status, self.context.tools.scrub(&message));
        }
        if let Some(earlier) = self.folder.row(&row.id).filter(Row::is_ok) {
            self.carry_over(earlier, &mut row)?;
        }
        self.folder.record(&row)?;
        self.bar.inc(1);
        Ok(row)
    }

    /// Keeps what an earlier run measured. Artifacts are named by their content, so the same names mean the same code.
    fn carry_over(&self, earlier: Row, row: &mut Row) -> Result<()> {
        if row.status == Status::Unavailable {
            *row = earlier;
            return Ok(());
        }
        let same_input = row.status == Status::Pending && row.ptx == earlier.ptx;
        if let (true, Some(cubin), Some(log)) = (same_input, &earlier.cubin, &earlier.log)
            && self.folder.holds(cubin)
            && self.folder.holds(log)
        {
            let [cubin, log] = [cubin, log].map(|stored| self.folder.root.join(stored));
            self.folder.attach(row, &files::read(&cubin)?, Some(&files::read_text(&log)?))?;
        }
        if row.is_ok() && row.cubin == earlier.cubin && row.launch == earlier.launch {
            row.inherit_measurements(earlier);
        }
        Ok(())
    }

    fn fill(&self, part: &Part, row: &mut Row) -> Result<(), Failure> {
        let Point { motif, frontend, arch, assembler, params } = &row.point.clone();
        let (tools, frontend) = (self.context.tools, part.frontend(frontend));
        if let Some(motif) = motif::find(motif) {
            motif.check_size(params, frontend.shapes()).map_err(Failure::Unsupported)?;
        }
        let ptxas = if let Assembler::Ptxas(version) = assembler {
            Some(tools.ptxas(version.as_deref())?)
        } else {
            None
        };
        if let Some(ptxas) = &ptxas {
            let targets = &ptxas.abilities().targets;
            if !targets.is_empty() && !targets.contains(arch) {
                return Err(Failure::Unsupported(format!("ptxas {} does not know {arch}", ptxas.version)));
            }
        }
        let workload = row.point.workload();
        let emitted =
            frontend.emit(&self.context, &Job { motif, workload: workload.as_ref(), params, arch: *arch })?;
        (row.symbol, row.launch, row.compiler) = (emitted.symbol, emitted.launch, Some(emitted.compiler));
        row.flags = emitted.flags.iter().map(|flag| tools.scrub(flag)).collect();
        let (cubin, log) = match (emitted.code, ptxas) {
            (Code::Cubin(cubin), _) => (cubin, None),
            (Code::Ptx { text, .. }, None) => {
                row.ptx = Some(self.folder.keep(text.as_bytes(), "ptx")?);
                *row = row.awaiting_jit();
                return Ok(());
            }
            (Code::Ptx { text, target, ptxas_flags }, Some(ptxas)) => {
                let text = within_version(&text, ptxas.abilities().max_ptx);
                row.ptx = Some(self.folder.keep(text.as_bytes(), "ptx")?);
                row.flags.extend_from_slice(&ptxas_flags);
                let assembled = assemble(tools, &ptxas, text.as_bytes(), target, &ptxas_flags)?;
                if assembled.cubin.is_none()
                    && pattern!(r"(?i)pragma.*enable_smem_spilling|Unknown option|not supported on \.target")
                        .is_match(&assembled.log)
                    && frontend.name() != "command"
                {
                    return Err(Failure::Unsupported(format!(
                        "ptxas {}: {}",
                        ptxas.version,
                        crate::base::text::last_lines(&assembled.log, 2)
                    )));
                }
                let (cubin, log) = assembled.accepted()?;
                (cubin, Some(log))
            }
        };
        Ok(self.folder.attach(row, &cubin, log.as_deref())?)
    }
}
