//! Builds one point into one row.

use super::Part;
use crate::assemble::{Assembler, Failure, assemble, within_version};
use crate::base::{error::Result, text::pattern};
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
        // Artifacts are named by their content, so the same names mean that earlier measurements still hold.
        let still_holds = |earlier: &Row| match row.status {
            Status::Pending => earlier.ptx == row.ptx && earlier.paths().all(|path| self.folder.holds(path)),
            Status::Ok => earlier.cubin == row.cubin && earlier.launch == row.launch,
            status => status == Status::Unavailable,
        };
        let row =
            self.folder.row(&row.id).filter(|earlier| earlier.is_ok() && still_holds(earlier)).unwrap_or(row);
        self.folder.record(&row)?;
        self.bar.inc(1);
        Ok(row)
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
