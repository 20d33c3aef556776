//! What `matmul` and `specialised` are made of: fetching a stage, and a warp's share of the product.
//!
//! The matrices move in vectors of eight halves, so rows, columns and stages are counted in those.

use super::constants::Constants;
use crate::builder::{Fragment, Global, Kernel, Reg, Shared};

/// The depth of one stage in shared memory.
pub const DEPTH: u32 = 32;
/// A warp's tile is this many of the instruction's 16 rows tall.
const ROWS: u32 = 4;
/// A stage keeps `b` in panels whose rows have this many vectors, and so span all the banks once.
const PANEL: u32 = 8;
const FLOATS_IN_A_VECTOR: u32 = 4;

/// The dynamic shared memory of one stage, for a block's tile with these sides.
pub fn stage_bytes(block_m: u32, block_n: u32) -> u32 {
    2 * DEPTH * (block_m + block_n.next_multiple_of(8 * PANEL))
}

/// The kernel's arguments, and the block's place in them.
#[derive(Clone, Copy)]
pub struct Product {
    a: Reg<Global>,
    b: Reg<Global>,
    c: Reg<Global>,
    n: Reg<u32>,
    pub k: Reg<u32>,
    alpha: Reg<f32>,
    staged: Shared,
    first_row: Reg<u32>,
    first_vector: Reg<u32>,
    block_m: u32,
    block_n: u32,
    columns: u32,
}

impl Product {
    pub fn new(ptx: &mut Kernel, constants: &Constants) -> Self {
        let [block_m, block_n, columns] = ["BLOCK_M", "BLOCK_N", "COLUMNS"].map(|name| constants[name]);
        let [a, b, c] = ["a", "b", "c"].map(|name| ptx.pointer(name));
        let [n, k] = ["n", "k"].map(|name| ptx.parameter(name));
        let alpha = ptx.parameter("alpha");
        let staged = ptx.dynamic_shared();
        let [block_x, block_y] = ["%ctaid.x", "%ctaid.y"].map(|name| ptx.special(name));
        let first_row = ptx.imul(block_y, block_m);
        let first_vector = ptx.imul(block_x, block_n / 8);
        Self { a, b, c, n, k, alpha, staged, first_row, first_vector, block_m, block_n, columns }
    }

    /// A stage holds the panels of `b`, and then `a`.
    fn a_in_stage(self) -> u32 {
        (self.block_n / 8).div_ceil(PANEL) * DEPTH * PANEL
    }

    pub fn stage_vectors(self) -> u32 {
        stage_bytes(self.block_m, self.block_n) / 16
    }

    /// Where a vector of a stage is stored, so that a matrix's eight rows lie in different banks.
    fn place_of(self, ptx: &mut Kernel, stage: Reg<u32>, vector: Reg<u32>) -> Shared {
        let (line, _) = ptx.divide(vector, 8);
        let (_, twist) = ptx.divide(line, 8);
        let swizzled = ptx.xor(vector, twist);
        let within_any_stage = ptx.shared_at_vector(self.staged, swizzled);
        ptx.shared_at_vector(within_any_stage, stage)
    }
}

/// The threads that copy to shared memory together.
#[derive(Clone, Copy)]
pub struct Fetcher {
    pub product: Product,
    /// This one's number among them.
    pub thread: Reg<u32>,
    pub threads: u32,
}

/// A tile in global memory, and where it goes in a stage.
struct Piece {
    from: Reg<Global>,
    pitch: Reg<u32>,
    to: u32,
    rows: u32,
    /// Each row becomes this many vectors long, of which at most `filled` are copied.
    width: u32,
    filled: u32,
}

impl Fetcher {
    /// Starts copying the stage that begins at `depth`.
    pub fn start(self, ptx: &mut Kernel, stage: Reg<u32>, depth: Reg<u32>) {
        let Product { a, b, n, k, first_row, first_vector, block_m, block_n, .. } = self.product;
        let place = self.product.place_of(ptx, stage, self.thread);
        let [(a_pitch, _), (b_pitch, _), (depth_vectors, _)] = [k, n, depth].map(|it| ptx.divide(it, 8));
        let offset = ptx.imad(first_row, a_pitch, depth_vectors);
        let from = ptx.global_at_vector(a, offset);
        let (to, width) = (self.product.a_in_stage(), DEPTH / 8);
        self.copy(ptx, place, Piece { from, pitch: a_pitch, to, rows: block_m, width, filled: width });

        let offset = ptx.imad(depth, b_pitch, first_vector);
        let b_tile = ptx.global_at_vector(b, offset);
        for done in (0..block_n / 8).step_by(PANEL as usize) {
            let from = ptx.global_at_vector(b_tile, done);
            let (to, filled) = (done * DEPTH, block_n / 8 - done);
            self.copy(ptx, place, Piece { from, pitch: b_pitch, to, rows: DEPTH, width: PANEL, filled });
        }
    }

    fn copy(self, ptx: &mut Kernel, place: Shared, Piece { from, pitch, to, rows, width, filled }: Piece) {
        let (row, vector) = ptx.divide(self.thread, width);
        let offset = ptx.imad(row, pitch, vector);
        let from = ptx.global_at_vector(from, offset);
        let passes = |ptx: &mut Kernel| {
            for pass in 0..rows * width / self.threads {
                let offset = ptx.imul(pitch, pass * (self.threads / width));
                let source = ptx.global_at_vector(from, offset);
                ptx.copy4(place, FLOATS_IN_A_VECTOR * (to + pass * self.threads), source);
            }
        };
        if filled >= width { passes(ptx) } else { ptx.if_less(vector, filled, passes) }
    }
}

/// What a warp takes from a stage for a depth of 16. Each fragment of `b` serves two columns.
pub struct Operands {
    a: Vec<Fragment>,
    b: Vec<Fragment>,
}

impl Operands {
    pub fn assign(&self, ptx: &mut Kernel, other: &Self) {
        let words = |operands: &Self| [operands.a.concat(), operands.b.concat()].concat();
        for (variable, value) in words(self).into_iter().zip(words(other)) {
            ptx.assign(variable, value);
        }
    }
}

/// A warp's accumulators, and their place in the block's tile.
pub struct WarpTile {
    product: Product,
    lane: Reg<u32>,
    warp_row: Reg<u32>,
    warp_vector: Reg<u32>,
    acc: Vec<Vec<[Reg<f32>; 4]>>,
}

impl WarpTile {
    /// `thread` is its number among those that multiply.
    pub fn new(ptx: &mut Kernel, product: Product, thread: Reg<u32>) -> Self {
        let (warp, lane) = ptx.divide(thread, 32);
        let (across, down) = ptx.divide(warp, product.block_m / 64);
        let warp_row = ptx.imul(down, 64);
        let warp_vector = ptx.imul(across, product.columns);
        let mut acc_row = || (0..product.columns).map(|_| [0.0; 4].map(|zero| ptx.variable(zero))).collect();
        let acc = (0..ROWS).map(|_| acc_row()).collect();
        Self { product, lane, warp_row, warp_vector, acc }
    }

    /// Each lane names one row of the four 8 × 8 matrices that make a fragment.
    pub fn load(&self, ptx: &mut Kernel, stage: Reg<u32>, half: u32) -> Operands {
        let (side, row) = ptx.divide(self.lane, 16);
        let mut operands = Operands { a: Vec::new(), b: Vec::new() };
        let a_row = ptx.iadd(self.warp_row, row);
        let in_row = ptx.iadd(side, 2 * half);
        let vector = ptx.imad(a_row, DEPTH / 8, in_row);
        let a_tile = self.product.place_of(ptx, stage, vector);
        for i in 0..ROWS {
            let skipped = self.product.a_in_stage() + 16 * i * (DEPTH / 8);
            operands.a.push(ptx.load_fragment(a_tile, FLOATS_IN_A_VECTOR * skipped));
        }
        let first_vector = ptx.iadd(self.warp_vector, side);
        for pair in 0..self.product.columns.div_ceil(2) {
            let vector = ptx.iadd(first_vector, 2 * pair);
            let (panel, in_row) = ptx.divide(vector, PANEL);
            let b_row = ptx.imad(panel, DEPTH, row);
            let vector = ptx.imad(b_row, PANEL, in_row);
            let b_tile = self.product.place_of(ptx, stage, vector);
            operands.b.push(ptx.load_transposed(b_tile, FLOATS_IN_A_VECTOR * 16 * half * PANEL));
        }
        operands
    }

    pub fn multiply(&self, ptx: &mut Kernel, operands: &Operands) {
        for (acc_row, &a_value) in self.acc.iter().zip(&operands.a) {
            for (j, &sums) in acc_row.iter().enumerate() {
                let pair = operands.b[j / 2];
                ptx.multiply_add(sums, a_value, [pair[2 * (j % 2)], pair[2 * (j % 2) + 1]]);
            }
        }
    }

    /// A lane holds two neighbours in each of two rows that are 8 apart. Such a pair is as long as a float.
    pub fn store(&self, ptx: &mut Kernel) {
        let Product { c, n, alpha, first_row, first_vector, .. } = self.product;
        let (down, across) = ptx.divide(self.lane, 4);
        let (pairs_in_a_row, _) = ptx.divide(n, 2);
        let warp_top = ptx.iadd(first_row, self.warp_row);
        let top = ptx.iadd(warp_top, down);
        let warp_left = ptx.iadd(first_vector, self.warp_vector);
        let left = ptx.imad(warp_left, FLOATS_IN_A_VECTOR, across);
        for (i, acc_row) in (0..).zip(&self.acc) {
            for half in 0..2 {
                let row = ptx.iadd(top, 16 * i + 8 * half as u32);
                let offset = ptx.imad(row, pairs_in_a_row, left);
                let row = ptx.global_at(c, offset);
                for (j, sums) in (0..).zip(acc_row) {
                    let pair = [sums[2 * half], sums[2 * half + 1]].map(|sum| ptx.mul(sum, alpha));
                    ptx.store_as_halves(row, FLOATS_IN_A_VECTOR * j, pair);
                }
            }
        }
    }
}
