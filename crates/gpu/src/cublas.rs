//! cuBLAS, as the limit for products of matrices.
//!
//! cudarc's own owner panics if it is dropped after a fault, which is when a launcher is dropped.

use crate::driver::{self, Stream};
use crate::memory::Memory;
use cudarc::cublas::sys::cublasComputeType_t::CUBLAS_COMPUTE_32F;
use cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::sys::cudaDataType_t::{CUDA_R_16F, CUDA_R_32F};
use cudarc::cublas::sys::{self, cublasStatus_t};
use std::ffi::c_void;
use tilespill_core::workload::element::Element;

/// A handle in the default math mode, which keeps TF32 off, on the default stream.
pub struct Cublas {
    handle: sys::cublasHandle_t,
    stream: Stream,
}

fn checked(status: cublasStatus_t) -> Result<(), String> {
    match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => Ok(()),
        _ => Err(format!("cuBLAS failed with {status:?}")),
    }
}

impl Cublas {
    pub fn new(stream: &Stream) -> Result<Self, String> {
        // SAFETY: this only opens NVIDIA's own library, whose initialisers are fit to run in any process.
        if !unsafe { sys::is_culib_present() } {
            return Err("cuBLAS was not found; put libcublas.so on LD_LIBRARY_PATH to compare with it".into());
        }
        driver::enter(stream).map_err(|error| error.to_string())?;
        let mut handle = std::ptr::null_mut();
        // SAFETY: the library is there, and writes one handle.
        checked(unsafe { sys::cublasCreate_v2(&mut handle) })?;
        Ok(Self { handle, stream: stream.clone() })
    }

    /// Queues row-major `c = a * b`, which is column-major `b * a`. The elements are f32 or f16, and
    /// the accumulators f32.
    pub fn multiply(&self, element: Element, sides: [u32; 3], [a, b, c]: [&Memory; 3]) -> Result<(), String> {
        let [m, n, k] = sides.map(u128::from);
        let holds = |matrix: &Memory, length: u128| element.bytes() as u128 * length <= matrix.len() as u128;
        if !(holds(a, m * k) && holds(b, k * n) && holds(c, m * n)) {
            return Err("the matrices are smaller than their product".into());
        }
        driver::enter(&self.stream).map_err(|error| error.to_string())?;
        let [m, n, k] = sides.map(u32::cast_signed);
        let [a, b, c] = [a, b, c].map(|matrix| matrix.address() as *mut c_void);
        let kind = if element == Element::F16 { CUDA_R_16F } else { CUDA_R_32F };
        let [one, zero] = [&1.0_f32, &0.0].map(|factor| std::ptr::from_ref(factor).cast());
        // SAFETY: the handle is live, and each matrix has just been seen to lie inside its device memory.
        #[rustfmt::skip]
        let status = unsafe {
            sys::cublasGemmEx(
                self.handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k,
                one, b, kind, n, a, kind, k,
                zero, c, kind, n,
                CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DFALT,
            )
        };
        checked(status)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is destroyed once, while `stream` still holds its context.
        unsafe { sys::cublasDestroy_v2(self.handle) };
    }
}
