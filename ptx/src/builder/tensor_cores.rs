//! The warp's matrix instructions, from sm_80 on.

use super::{Address, Global, Kernel, Reg, Shared, Type, vector_operand};

/// Two halves in one register.
#[derive(Clone, Copy)]
pub struct Half2;

impl Type for Half2 {
    const NAME: &'static str = "b32";
}

/// A lane's share of a 16 × 16 matrix of halves.
pub type Fragment = [Reg<Half2>; 4];

impl Kernel {
    /// Each lane gives the address of one row of eight halves, `floats` past `base`.
    pub fn load_fragment(&mut self, base: Shared, floats: u32) -> Fragment {
        self.load_matrices("", base, floats)
    }

    /// The same, with each 8 × 8 matrix transposed, as the product wants a row-major `b`.
    pub fn load_transposed(&mut self, base: Shared, floats: u32) -> Fragment {
        self.load_matrices(".trans", base, floats)
    }

    fn load_matrices(&mut self, modifier: &str, base: Shared, floats: u32) -> Fragment {
        let fragment = std::array::from_fn(|_| self.register());
        let (to, from) = (vector_operand(&fragment), base.operand(floats));
        self.body.push(format!("ldmatrix.sync.aligned.m8n8.x4{modifier}.shared.b16 {to}, {from};"));
        fragment
    }

    /// `sums += a * b`, for the warp's 16 × 16 `a` and 16 × 8 `b`.
    pub fn multiply_add(&mut self, sums: [Reg<f32>; 4], a: Fragment, b: [Reg<Half2>; 2]) {
        let (sums, a, b) = (vector_operand(&sums), vector_operand(&a), vector_operand(&b));
        self.body
            .push(format!("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {sums}, {a}, {b}, {sums};"));
    }

    /// Rounds two floats to halves, and stores them side by side, `floats` past `base`.
    pub fn store_as_halves(&mut self, base: Reg<Global>, floats: u32, [first, second]: [Reg<f32>; 2]) {
        let pair = self.compute::<Half2>("cvt.rn.f16x2.f32", format!("{second}, {first}"));
        self.body.push(format!("st.global.b32 {}, {pair};", base.operand(floats)));
    }
}
