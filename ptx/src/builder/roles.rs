//! What warps with different roles need: registers to trade, and barriers in shared memory to hand data over.

use super::{Address, Kernel, Operand, Pred, Reg, Shared};
use crate::setmaxnreg::Trade;

impl Kernel {
    /// Runs `first` if `a < b` and `second` if not, and then ends the thread. ptxas honours a trade only where
    /// the roles never meet again.
    pub fn part_ways(
        &mut self,
        a: Reg<u32>,
        b: u32,
        first: impl FnOnce(&mut Self),
        second: impl FnOnce(&mut Self),
    ) {
        self.if_less(a, b, |kernel| {
            first(kernel);
            kernel.body.push("ret;".into());
        });
        second(self);
    }

    /// All threads of a warpgroup must make the same trade.
    pub fn trade_registers(&mut self, trade: Trade) {
        let direction = if matches!(trade, Trade::LowerTo(_)) { "dec" } else { "inc" };
        self.body.push(format!("setmaxnreg.{direction}.sync.aligned.u32 {};", trade.registers()));
    }

    /// Makes the two floats at `barrier` an mbarrier, whose phase ends each time that so many threads have arrived.
    pub fn set_up_barrier(&mut self, barrier: Shared, threads: u32) {
        self.body.push(format!("mbarrier.init.shared.b64 {}, {threads};", barrier.operand(0)));
    }

    /// Counts this thread as arrived.
    pub fn arrive(&mut self, barrier: Shared) {
        self.body.push(format!("mbarrier.arrive.shared.b64 _, {};", barrier.operand(0)));
    }

    /// Counts it as arrived once the copies that it has started are done.
    pub fn arrive_with_copies(&mut self, barrier: Shared) {
        self.body.push(format!("cp.async.mbarrier.arrive.noinc.shared.b64 {};", barrier.operand(0)));
    }

    /// Waits for the end of the phase with this parity. A new barrier counts an odd one as ended.
    pub fn await_phase(&mut self, barrier: Shared, parity: impl Operand<u32>) {
        let again = self.label();
        self.body.push(format!("{again}:"));
        let operands = format!("{}, {}", barrier.operand(0), parity.text());
        let has_ended = self.compute::<Pred>("mbarrier.try_wait.parity.shared.b64", operands);
        self.body.push(format!("@!{has_ended} bra {again};"));
    }
}
