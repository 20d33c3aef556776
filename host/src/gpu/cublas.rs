//! cuBLAS SGEMM, as the limit for the `tile` motif.

use cudarc::cublas::sys::{self, cublasOperation_t::CUBLAS_OP_N, cublasStatus_t};

pub struct Cublas(sys::cublasHandle_t);

fn checked(status: cublasStatus_t) -> Result<(), String> {
    if status == cublasStatus_t::CUBLAS_STATUS_SUCCESS {
        Ok(())
    } else {
        Err(format!("cuBLAS failed with {status:?}"))
    }
}

impl Cublas {
    pub fn new() -> Result<Self, String> {
        if !unsafe { sys::is_culib_present() } {
            return Err("cuBLAS was not found; put libcublas.so on LD_LIBRARY_PATH to compare with it".into());
        }
        let mut handle = std::ptr::null_mut();
        checked(unsafe { sys::cublasCreate_v2(&mut handle) })?;
        // The default math mode keeps TF32 off.
        checked(unsafe { sys::cublasSetMathMode(handle, sys::cublasMath_t::CUBLAS_DEFAULT_MATH) })
            .map(|()| Self(handle))
    }

    /// Queues row-major `c = a * b`, which is column-major `b * a`.
    pub fn sgemm(&self, sides: [u32; 3], [a, b, c]: [u64; 3]) -> Result<(), String> {
        let [m, n, k] = sides.map(|side| side as i32);
        let (a, b, c) = (a as *const f32, b as *const f32, c as *mut f32);
        checked(unsafe {
            sys::cublasSgemm_v2(self.0, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &1.0, b, n, a, k, &0.0, c, n)
        })
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        unsafe { sys::cublasDestroy_v2(self.0) };
    }
}
