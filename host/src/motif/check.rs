//! Compares a seeded sample of a kernel's output with the reference.

use super::{Motif, Workload, inputs::Inputs};

const SAMPLED_ROWS: usize = 12;
const SAMPLED_ELEMENTS: usize = 768;

/// The first and last index, both sides of the first tile boundary, and random ones up to `count`.
fn sample(length: u32, tile: u32, count: usize, random: &mut fastrand::Rng) -> Vec<u32> {
    let edges =
        [0, tile - 1, tile, length.saturating_sub(tile), length - 1].map(|index| index.min(length - 1));
    let mut indices: Vec<u32> =
        edges.into_iter().chain(std::iter::repeat_with(|| random.u32(..length))).take(count).collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// The largest relative error in the sample, or inside `Ok(Err(_))` the first element out of tolerance.
/// `output_row` fetches one row of the kernel's output.
pub fn check<E>(
    motif: &dyn Motif,
    workload: &Workload,
    inputs: Inputs,
    mut output_row: impl FnMut(u32) -> Result<Vec<f32>, E>,
) -> Result<Result<f64, String>, E> {
    let (output, mut random) = (workload.output(), fastrand::Rng::with_seed(inputs.seed.into()));
    let rows = sample(output.rows(), output.tile[0], SAMPLED_ROWS, &mut random);
    let mut max_error = 0.0_f64;
    for &row in &rows {
        let columns = sample(
            output.columns(),
            output.tile[output.tile.len() - 1],
            SAMPLED_ELEMENTS / rows.len(),
            &mut random,
        );
        let got = output_row(row)?;
        for (&column, expected) in columns.iter().zip(motif.reference(workload, inputs, row, &columns)) {
            let got = f64::from(got[column as usize]);
            let error = (got - expected.value).abs() / expected.scale;
            if error.is_nan() || error > workload.tolerance {
                let (want, tolerance) = (expected.value, workload.tolerance);
                return Ok(Err(format!(
                    "output [{row}, {column}] is {got:.7}, not {want:.7}: an error of {error:.1e}, above {tolerance:.0e}"
                )));
            }
            max_error = max_error.max(error);
        }
    }
    Ok(Ok(max_error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::motif::params::{Params, Value};

    const INPUTS: Inputs = Inputs { seed: 7 };

    fn params(size: u32, others: &[(&str, i64)]) -> Params {
        others
            .iter()
            .fold(Params::default().with_size(size), |all, (axis, n)| all.with(axis, Value::Number(*n)))
    }

    fn verdict(
        motif: &str,
        params: &Params,
        row: impl Fn(&Workload, u32) -> Vec<f32>,
    ) -> Result<f64, String> {
        let motif = crate::motif::find(motif).unwrap();
        let workload = motif.workload(params);
        check(motif, &workload, INPUTS, |index| Ok::<_, ()>(row(&workload, index))).unwrap()
    }

    /// The unroll kernel in f32 on the CPU, with chains or trips left out.
    fn unroll(size: u32, trips: u32, lost_chains: u32, lost_trips: u32) -> Result<f64, String> {
        verdict("unroll", &params(size, &[("elements", 1024), ("trips", trips.into())]), |workload, _| {
            let [a, b] = [0, 1].map(|scalar| INPUTS.scalar(&workload.scalars, scalar) as f32);
            let chain = |at| {
                (lost_trips..trips)
                    .fold(INPUTS.element(&workload.arrays, 0, at) as f32, |v, _| v.mul_add(a, b))
            };
            (0..1024).map(|element| (lost_chains..size).map(|c| chain(element + c * 1024)).sum()).collect()
        })
    }

    #[test]
    fn a_dropped_chain_or_iteration_is_caught_at_the_limits() {
        for (size, trips) in [(2048, 3), (1, 4096), (4, 512)] {
            assert!(unroll(size, trips, 0, 0).unwrap() < 2e-5, "{size} × {trips}");
            for (chains, lost_trips) in [(1, 0), (0, 1), (0, 2)] {
                assert!(
                    unroll(size, trips, chains, lost_trips).is_err(),
                    "{size} × {trips} less {chains}, {lost_trips}"
                );
            }
        }
    }

    fn layer_norm(summed: usize, spoil: impl Fn(u32, &mut [f32])) -> Result<f64, String> {
        verdict("reduction", &params(4096, &[("elements", 1 << 20)]), |workload, row| {
            let x: Vec<f32> =
                (0..4096).map(|i| INPUTS.element(&workload.arrays, 0, row * 4096 + i) as f32).collect();
            let mean = x[..summed].iter().sum::<f32>() / 4096.0;
            let variance = x.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / 4096.0;
            let mut y: Vec<f32> = x.iter().map(|value| (value - mean) / (variance + 1e-5).sqrt()).collect();
            spoil(row, &mut y);
            y
        })
    }

    #[test]
    fn nan_at_either_corner_and_a_short_sum_are_caught() {
        assert!(layer_norm(4096, |_, _| ()).is_ok());
        assert!(layer_norm(4092, |_, _| ()).is_err());
        for (bad_row, column) in [(0, 0), (255, 4095)] {
            let spoil = |row, y: &mut [f32]| y[column] = if row == bad_row { f32::NAN } else { y[column] };
            assert!(layer_norm(4096, spoil).unwrap_err().contains(&format!("[{bad_row}, {column}] is NaN")));
        }
    }

    #[test]
    fn tf32_products_do_not_pass_for_f32() {
        let product = |kept_bits: u32| {
            verdict("tile", &params(64, &[("m", 512), ("n", 512), ("k", 64)]), |workload, row| {
                let read = |array, at| {
                    f32::from_bits((INPUTS.element(&workload.arrays, array, at) as f32).to_bits() & kept_bits)
                };
                let alpha = INPUTS.scalar(&workload.scalars, 2) as f32;
                (0..512)
                    .map(|j| {
                        alpha * (0..64).map(|k| read(0, row * 64 + k) * read(1, k * 512 + j)).sum::<f32>()
                    })
                    .collect()
            })
        };
        assert!(product(!0).is_ok());
        assert!(product(!0x1fff).is_err());
    }
}
