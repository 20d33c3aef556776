//! Launching what a kernel's rate is held against.

use crate::{cublas::Cublas, device::Fault, pool::Pool};
use tilespill_core::workload::buffer::{Buffer, Fill, Role};
use tilespill_core::workload::{Limit, element::Element, random::Uniform};

/// Random inputs, and last the output.
pub fn buffers(limit: Limit) -> Vec<Buffer> {
    let (element, lengths) = match (limit, limit.product()) {
        (Limit::DeviceCopy(bytes), _) => (Element::F32, vec![bytes.div_ceil(4); 2]),
        (_, Some((element, sides))) => {
            let [m, n, k] = sides.map(u64::from);
            (element, vec![m * k, k * n, m * n])
        }
        _ => return Vec::new(),
    };
    let mut buffers = Vec::new();
    for (stream, &length) in (0..).zip(&lengths) {
        let is_output = buffers.len() + 1 == lengths.len();
        buffers.push(Buffer {
            name: String::new(),
            element,
            shape: vec![length],
            role: if is_output { Role::Write } else { Role::Read },
            fill: (!is_output).then_some(Fill::Random(Uniform { stream, low: -1.0, width: 2.0 })),
            expect: None,
        });
    }
    buffers
}

/// `pool` has just set up the limit's [`buffers`].
pub fn queue(limit: Limit, pool: &mut Pool, cublas: Option<&Cublas>) -> Result<(), Fault> {
    match (limit, limit.product(), cublas) {
        (Limit::DeviceCopy(bytes), ..) => pool.copy_input_to_output(bytes as usize),
        (_, Some((element, sides)), Some(cublas)) => {
            let matrices = [0, 1, 2].map(|position| pool.memory(position));
            cublas.multiply(element, sides, matrices).map_err(Fault::Refused)
        }
        _ => Err(Fault::Refused(format!("{} cannot be launched", limit.name()))),
    }
}
