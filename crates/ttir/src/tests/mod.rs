//! What the lowering writes, read from the module. Whether that computes the right thing is the
//! conformance suite's question.

mod bad_input;
mod order;
mod reach;
mod rules;

use crate::{Options, Padding};
use cutile_ir::bytecode::Opcode;
use cutile_ir::ir::{BlockId, Module, Operation, Value, ValueProducer};

const PARAMETERS: &str = "%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y: !tt.ptr<f32>, %n: i32, %a: f32, \
    %d: !tt.tensordesc<16xf32>, %side: i32, %stride: i64";

/// The TTIR of a kernel with [`PARAMETERS`], whose `body` begins in line 6.
fn ttir(body: &str) -> String {
    format!(
        "module {{
        tt.func public @k({PARAMETERS}) {{
        %0 = arith.constant 0 : i32
        %1 = arith.constant 1 : i32
        %pid = tt.get_program_id x : i32
        {body}
        tt.return
        }}
        }}"
    )
}

fn options() -> Options {
    Options { host_padding: Some(Padding::Zero), ..Options::for_sm(90) }
}

struct Kernel {
    module: Module,
    warnings: Vec<String>,
}

impl Kernel {
    fn of(body: &str) -> Self {
        Self::with(body, &options())
    }

    fn with(body: &str, options: &Options) -> Self {
        let (module, warnings) =
            crate::lower::kernel(&crate::parse::module(&ttir(body)).unwrap(), options).unwrap();
        module.verify_dominance().unwrap();
        Self { module, warnings }
    }

    fn block(&self, op: &Operation, region: usize) -> BlockId {
        self.module.region(op.regions[region]).blocks[0]
    }

    fn inside<'a>(&'a self, op: &'a Operation) -> Vec<&'a Operation> {
        let mut found = vec![op];
        for region in 0..op.regions.len() {
            for inner in &self.module.block(self.block(op, region)).ops {
                found.extend(self.inside(self.module.op(*inner)));
            }
        }
        found
    }

    /// In the order of the code.
    fn all(&self, opcode: Opcode) -> Vec<&Operation> {
        let mut found = self.inside(self.module.op(self.module.functions[0]));
        found.retain(|op| op.opcode == opcode);
        found
    }

    fn producer(&self, value: Value) -> Option<&Operation> {
        match self.module.value_data(value).producer {
            ValueProducer::OpResult { op, .. } => Some(self.module.op(op)),
            ValueProducer::BlockArg { .. } => None,
        }
    }
}
