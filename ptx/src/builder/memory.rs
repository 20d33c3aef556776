//! Addresses, loads, stores and asynchronous copies.

use super::{Global, Kernel, Operand, Reg, Shared, vector_operand};

impl Kernel {
    /// The address `floats` past `base`.
    pub fn global_at(&mut self, base: Reg<Global>, floats: Reg<u32>) -> Reg<Global> {
        let bytes = self.compute::<Global>("mul.wide.u32", format!("{floats}, 4"));
        self.compute("add.u64", format!("{base}, {bytes}"))
    }

    /// The same address by a shift. ptxas then keeps the work off the FMA pipe, which a product needs for itself.
    pub fn global_at_by_shift(&mut self, base: Reg<Global>, floats: Reg<u32>) -> Reg<Global> {
        let bytes = self.compute::<Global>("cvt.u64.u32", floats.text());
        self.body.push(format!("shl.b64 {bytes}, {bytes}, 2;"));
        self.compute("add.u64", format!("{base}, {bytes}"))
    }

    /// The address `vectors` of four floats past `base`.
    pub fn global_at_vector(&mut self, base: Reg<Global>, vectors: impl Operand<u32>) -> Reg<Global> {
        self.compute("mad.wide.u32", format!("{}, 16, {base}", vectors.text()))
    }

    /// The shared memory that the launch gives.
    pub fn dynamic_shared(&mut self) -> Shared {
        self.has_dynamic_shared = true;
        Shared(self.compute("mov.u32", "dynamic".into()))
    }

    /// The address `vectors` of four floats past `base`.
    pub fn shared_at_vector(&mut self, base: Shared, vectors: Reg<u32>) -> Shared {
        Shared(self.imad(vectors, 16, base.0))
    }

    /// Declares the block's shared array.
    pub fn shared(&mut self, floats: u32) -> Shared {
        self.body.push(format!(".shared .align 16 .f32 staged[{floats}];"));
        Shared(self.compute("mov.u32", "staged".into()))
    }

    /// The address `floats` past `base`.
    pub fn shared_at(&mut self, base: Shared, floats: impl Operand<u32>) -> Shared {
        Shared(self.imad(floats, 4, base.0))
    }

    /// Loads `N` adjacent floats (1 or 4) in one access.
    pub fn load<const N: usize>(&mut self, address: impl Address, floats: u32) -> [Reg<f32>; N] {
        let values = std::array::from_fn(|_| self.register());
        let opcode = format!("ld.{}{}.f32", address.space(), vector_suffix(&values));
        self.body.push(format!("{opcode} {}, {};", vector_operand(&values), address.operand(floats)));
        values
    }

    /// Stores adjacent floats (1 or 4) in one access.
    pub fn store(&mut self, address: impl Address, floats: u32, values: &[Reg<f32>]) {
        let opcode = format!("st.{}{}.f32", address.space(), vector_suffix(values));
        self.body.push(format!("{opcode} {}, {};", address.operand(floats), vector_operand(values)));
    }

    /// Starts a copy of four floats; [`Self::wait_for_copies`] completes it.
    pub fn copy4(&mut self, to: Shared, floats: u32, from: Reg<Global>) {
        if self.has_async_copy() {
            self.body.push(format!("cp.async.cg.shared.global {}, [{from}], 16;", to.operand(floats)));
        } else {
            let values = self.load::<4>(from, 0);
            self.store(to, floats, &values);
        }
    }

    /// Waits for this thread's copies to shared memory.
    pub fn wait_for_copies(&mut self) {
        if self.has_async_copy() {
            self.body.push("cp.async.wait_all;".into());
        }
    }

    /// Makes one group of the copies that this thread has started since the last.
    pub fn commit_copies(&mut self) {
        self.body.push("cp.async.commit_group;".into());
    }

    /// Waits for this thread's groups of copies, but for so many of the newest.
    pub fn wait_for_all_groups_but(&mut self, newest: u32) {
        self.body.push(format!("cp.async.wait_group {newest};"));
    }

    /// `cp.async` came with Ampere.
    fn has_async_copy(&self) -> bool {
        self.arch.sm >= 80
    }
}

/// An address that knows its memory space.
pub trait Address: Copy {
    /// The name of the space.
    fn space(self) -> &'static str;

    /// The operand for `floats` past this address.
    fn operand(self, floats: u32) -> String;
}

impl Address for Reg<Global> {
    fn space(self) -> &'static str {
        "global"
    }

    fn operand(self, floats: u32) -> String {
        format!("[{self}+{}]", 4 * floats)
    }
}

impl Address for Shared {
    fn space(self) -> &'static str {
        "shared"
    }

    fn operand(self, floats: u32) -> String {
        format!("[{}+{}]", self.0, 4 * floats)
    }
}

/// `.v4` for four values, and nothing for one.
fn vector_suffix(values: &[Reg<f32>]) -> String {
    if values.len() == 1 { String::new() } else { format!(".v{}", values.len()) }
}
