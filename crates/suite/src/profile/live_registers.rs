//! The most 32-bit words that a thread holds at once, in registers or spilled, as `why` counts them. It needs no GPU.

use rayon::prelude::*;
use tilespill_core::{Result, Toolchain, files, kernel::read::parse};
use tilespill_store::{Folder, Row};

/// A row of an earlier release may hold another count under this name, so every row is counted anew.
pub fn add(folder: &Folder, tools: &Toolchain) -> Result<()> {
    let mut due = folder.rows();
    due.retain(Row::is_ok);
    let progress = tools.listener.begin("following values", Some(due.len()));
    due.into_par_iter().try_for_each(|mut row| {
        let (Some(cubin), Some(symbol)) = (&row.cubin, &row.symbol) else { return Ok(()) };
        let bytes = files::read(&folder.artifacts().locate(cubin)?)?;
        let cubin = parse(&bytes, cubin)?;
        let kernel = cubin.kernel(symbol).ok_or(format!("its cubin has no kernel {symbol}"));
        let peak = kernel.and_then(tilespill_why::most_words).into();
        progress.advance(1);
        if std::mem::replace(&mut row.peak_live_registers, peak) == row.peak_live_registers {
            Ok(())
        } else {
            folder.record(&row)
        }
    })
}
