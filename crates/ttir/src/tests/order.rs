//! Which access waits for which.

use super::Kernel;
use crate::{Options, Rule};
use cutile_ir::bytecode::Opcode::{self, LoadPtrTko, StorePtrTko};
use cutile_ir::ir::{Operation, Type, Value, ValueProducer};

impl Kernel {
    /// What may flow into a token in one step.
    fn sources(&self, token: Value) -> Vec<Value> {
        let is_token = |value: &&Value| *self.module.value_type(**value) == Type::Token;
        // Tokens stand last in every list, so a carried one is found by its distance from the end.
        let (carrier, from_end) = match self.module.value_data(token).producer {
            ValueProducer::OpResult { op, result_index } => {
                let op = self.module.op(op);
                if op.regions.is_empty() {
                    return op.operands.iter().filter(is_token).copied().collect();
                }
                (op, op.result_types.len() - result_index as usize)
            }
            ValueProducer::BlockArg { block, arg_index } => {
                let its_loop =
                    self.all(Opcode::For).into_iter().find(|op| self.block(op, 0) == block).unwrap();
                (its_loop, self.module.block(block).args.len() - arg_index as usize)
            }
        };
        let ending =
            |region| self.module.op(*self.module.block(self.block(carrier, region)).ops.last().unwrap());
        let mut givers: Vec<&Operation> = (0..carrier.regions.len()).map(ending).collect();
        givers.extend(Some(carrier).filter(|op| op.opcode == Opcode::For));
        givers.iter().map(|op| op.operands[op.operands.len() - from_end]).collect()
    }

    fn waits_for(&self, later: &Operation, earlier: &Operation) -> bool {
        let mut reached = vec![*later.operands.last().unwrap()];
        let mut next = 0;
        while let Some(token) = reached.get(next).copied() {
            let new: Vec<Value> =
                self.sources(token).into_iter().filter(|source| !reached.contains(source)).collect();
            reached.extend(new);
            next += 1;
        }
        reached.iter().filter_map(|token| self.producer(*token)).any(|op| std::ptr::eq(op, earlier))
    }
}

#[test]
fn accesses_through_different_pointers_are_ordered_unless_both_read() {
    let kernel = Kernel::of(
        "%first = tt.load %x : !tt.ptr<f32>
        %second = tt.load %y : !tt.ptr<f32>
        tt.store %y, %a : !tt.ptr<f32>
        %third = tt.load %x : !tt.ptr<f32>",
    );
    let (loads, store) = (kernel.all(LoadPtrTko), kernel.all(StorePtrTko)[0]);
    assert!(!kernel.waits_for(loads[1], loads[0]));
    assert!(kernel.waits_for(store, loads[0]) && kernel.waits_for(store, loads[1]));
    assert!(kernel.waits_for(loads[2], store));
}

#[test]
fn a_trip_waits_for_the_last_trips_store_in_a_branch() {
    let kernel = Kernel::of(
        "scf.for %i = %0 to %n step %1 : i32 {
          %v = tt.load %x : !tt.ptr<f32>
          %odd = arith.cmpi eq, %i, %1 : i32
          scf.if %odd {
            tt.store %y, %v : !tt.ptr<f32>
          }
        }
        %after = tt.load %x : !tt.ptr<f32>",
    );
    let (loads, store) = (kernel.all(LoadPtrTko), kernel.all(StorePtrTko)[0]);
    assert!(kernel.waits_for(loads[0], store) && kernel.waits_for(loads[1], store));
}

#[test]
fn a_loop_that_only_reads_leaves_its_trips_free_and_holds_back_the_next_store() {
    let kernel = Kernel::of(
        "scf.for %i = %0 to %n step %1 : i32 {
          %v = tt.load %x : !tt.ptr<f32>
        }
        tt.store %x, %a : !tt.ptr<f32>",
    );
    let (load, store) = (kernel.all(LoadPtrTko)[0], kernel.all(StorePtrTko)[0]);
    assert!(!kernel.waits_for(load, load) && kernel.waits_for(store, load));
}

#[test]
fn volatile_loads_keep_their_order() {
    let kernel = Kernel::of(
        "%first = tt.load %x {isVolatile = true} : !tt.ptr<f32>
        %second = tt.load %x {isVolatile = true} : !tt.ptr<f32>",
    );
    let loads = kernel.all(LoadPtrTko);
    assert!(kernel.waits_for(loads[1], loads[0]));
}

/// Whether a store through `target` waits for a load from `%x` in a loop of products.
fn store_waits_for_a_factor(target: &str, options: &Options) -> bool {
    let body = format!(
        "%zeros = arith.constant dense<0.0> : tensor<16x16xf32>
        %xs = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
        %ys = tt.splat %y : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
        %anywhere = tt.int_to_ptr %stride : i64 -> !tt.ptr<f32>
        %zs = tt.splat %anywhere : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
        %sum = scf.for %i = %0 to %n step %1 iter_args(%acc = %zeros) -> (tensor<16x16xf32>) : i32 {{
          %v = tt.load %xs : tensor<16x16x!tt.ptr<f32>>
          %next = tt.dot %v, %v, %acc : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
          scf.yield %next : tensor<16x16xf32>
        }}
        tt.store {target}, %sum : tensor<16x16x!tt.ptr<f32>>"
    );
    let kernel = Kernel::with(&body, options);
    kernel.waits_for(kernel.all(StorePtrTko)[0], kernel.all(LoadPtrTko)[0])
}

#[test]
fn a_factors_token_is_dropped_only_where_no_write_can_reach_what_it_reads() {
    assert!(store_waits_for_a_factor("%ys", &Options::for_sm(90)));
    let promised = Options { no_alias: true, ..Options::for_sm(90) };
    assert!(!store_waits_for_a_factor("%ys", &promised));
    assert!(store_waits_for_a_factor("%xs", &promised));
    assert!(store_waits_for_a_factor("%zs", &promised));
    assert!(store_waits_for_a_factor("%ys", &Options { left_out: vec![Rule::Prefetch], ..promised }));
}

#[test]
fn a_store_after_a_barrier_waits_for_the_loads_before_it_whatever_it_stores() {
    let kernel = Kernel::of(
        "%zeros = arith.constant dense<0.0> : tensor<16x16xf32>
        %xs = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
        %sums:2 = scf.for %i = %0 to %n step %1 iter_args(%acc = %zeros, %seen = %a) -> (tensor<16x16xf32>, f32) : i32 {
          %v = tt.load %xs : tensor<16x16x!tt.ptr<f32>>
          %next = tt.dot %v, %v, %acc : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
          %more = arith.addf %seen, %a : f32
          scf.yield %next, %more : tensor<16x16xf32>, f32
        }
        gpu.barrier
        tt.store %y, %sums#1 : !tt.ptr<f32>",
    );
    assert!(kernel.waits_for(kernel.all(StorePtrTko)[0], kernel.all(LoadPtrTko)[0]));
}
