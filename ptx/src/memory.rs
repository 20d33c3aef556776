//! What an entry does with memory, as far as its text shows.

use crate::pattern;
use crate::scan::{Entry, Module};
use crate::statement::{self, Statement, names_in};
use std::collections::{BTreeSet, HashMap, HashSet};

/// Where a pointer is passed: the index of its parameter, and its offset there.
pub type Place = (usize, u32);

/// The module's `__device__` and `__constant__` variables that it may use. Compilers' own constants are left out.
pub fn variables_used(module: &Module<'_>, entry: &Entry) -> Vec<String> {
    let declaration = pattern!(
        r"(?:^|[\s;}])\.(?:global|const)\s+(?:\.attribute\s*\([^)]*\)\s*|\.\w+\s+(?:[0-9]+\s+)?)+([\w$%]+)\s*[\[=;]"
    );
    let is_the_compilers = pattern!(
        r"^(?:\$|_\$_|__cudart_|__unnamed_|__const_\$|assert(?:Message|File|Func)_|printfFormat_|anon_\$_)"
    );
    let code = module.code_reached(entry);
    let used: BTreeSet<&str> = names_in(&code).collect();
    let declared = declaration.captures_iter(&module.code).map(|found| found[1].to_owned());
    declared.filter(|name| used.contains(name.as_str()) && !is_the_compilers.is_match(name)).collect()
}

/// One of the variables that a function keeps in local memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LocalObject {
    /// From the first of them.
    pub offset: u32,
    /// With the padding after it.
    pub bytes: u32,
}

/// Those of the function with this symbol, in order. LLVM declares one array, and adds each variable's offset to `%SP` or `%SPL`.
/// Lines may end in NUL, as inside a cubin.
pub fn local_objects(module: &Module<'_>, symbol: &str) -> Vec<LocalObject> {
    let Some(body) = module.body_of(symbol) else { return Vec::new() };
    let code = &module.code[body];
    let Some(depot) = pattern!(r"\.local\b[^;\[]*\[\s*([0-9]+)\s*\]").captures(code) else {
        return Vec::new();
    };
    let added =
        pattern!(r"%SPL?\s*,\s*([0-9]+)\s*;").captures_iter(code).filter_map(|found| found[1].parse().ok());
    let starts = Vec::from_iter(BTreeSet::from_iter(added.chain([0])));
    let ends = starts.iter().skip(1).copied().chain(depot[1].parse().ok());
    let object = |(&offset, end): (&u32, u32)| LocalObject { offset, bytes: end.saturating_sub(offset) };
    starts.iter().zip(ends).map(object).collect()
}

/// Whether its blocks may wait for each other. That takes a way to hear from them, and a loop to wait in.
pub fn may_wait_for_other_blocks(module: &Module<'_>, entry: &Entry) -> bool {
    let code = module.code_reached(entry);
    let mut labels = HashSet::new();
    let mut jumps = pattern!(r"(?<label>[%\w$]+)\s*:|\bbra(?:\.uni)?\s+(?<target>[%\w$]+)|\b(?:brx|call)\b")
        .captures_iter(&code);
    let may_loop = jumps.any(|found| match (found.name("label"), found.name("target")) {
        (Some(label), _) => {
            labels.insert(label.as_str());
            false
        }
        (_, Some(target)) => labels.contains(target.as_str()),
        // A callee may call itself.
        _ => true,
    });
    may_loop && may_hear_from_other_blocks(module, entry)
}

/// Whether it has any of the means by which one block can learn what another has just done. Its sums may then come in any order.
pub fn may_hear_from_other_blocks(module: &Module<'_>, entry: &Entry) -> bool {
    let code = module.code_reached(entry);
    let opcodes = pattern!(r"(?:^|[\s;{}:])((?:atom|red|multimem|cp\.reduce|ld|st|fence|membar)\.[\w.:]+)");
    let mut opcodes = opcodes.captures_iter(&code).filter_map(|found| found.get(1));
    opcodes.any(|opcode| reaches_other_blocks(opcode.as_str())) || calls_unknown_code(module, &code)
}

fn reaches_other_blocks(opcode: &str) -> bool {
    let has = |wanted: &[&str]| opcode.split(['.', ':']).any(|part| wanted.contains(&part));
    // Shared memory is one block's own, or one cluster's. A reduction into global memory names both spaces.
    if has(&["shared", "local"]) && !has(&["global"]) {
        return false;
    }
    match opcode.split('.').next() {
        // Every access that passes L1 by can see another SM's store.
        Some("ld") => has(&["volatile", "acquire", "relaxed", "mmio", "cv", "cg"]) && !has(&["nc"]),
        Some("st") => has(&["volatile", "release", "relaxed", "mmio"]),
        // These order one block's own asynchronous copies.
        Some("fence" | "membar") => !has(&["proxy", "mbarrier_init"]),
        _ => true,
    }
}

/// A function that is linked in later may do anything. Those that the driver provides wait for no block.
fn calls_unknown_code(module: &Module<'_>, code: &str) -> bool {
    let declaration = pattern!(r"\.extern\s+\.func\s*(?:\([^)]*\)\s*)?([\w$%]+)");
    let mut declared = declaration.captures_iter(&module.code).filter_map(|found| found.get(1));
    declared.any(|name| {
        !["vprintf", "__assertfail", "malloc", "free"].contains(&name.as_str())
            && names_in(code).any(|used| used == name.as_str())
    })
}

/// The floats that its atomics add up, as PTX names them: `f32`, `bf16` and so on.
pub fn floats_summed_atomically(module: &Module<'_>, entry: &Entry) -> BTreeSet<String> {
    let sum = pattern!(r"\b(?:atom|red|cp\.reduce)\.[\w.:]*?\.(f64|f32|b?f16)(?:x2)?\b");
    sum.captures_iter(&module.code_reached(entry)).map(|found| found[1].to_owned()).collect()
}

/// Whether it asks how much shared memory it has, or where the driver's part lies.
pub fn reads_its_shared_size(module: &Module<'_>, entry: &Entry) -> bool {
    pattern!(r"%(?:(?:dynamic|total|aggr)_smem_size|reserved_smem_offset)")
        .is_match(&module.code_reached(entry))
}

/// Whether it asks how many blocks its grid has.
pub fn reads_its_grid_size(module: &Module<'_>, entry: &Entry) -> bool {
    pattern!(r"%n(?:ctaid|clusterid)\b").is_match(&module.code_reached(entry))
}

/// Whether it names shared memory whose size is given at launch.
pub fn uses_dynamic_shared(module: &Module<'_>, entry: &Entry) -> bool {
    let arrays = module.dynamic_shared_names();
    !arrays.is_empty() && names_in(&module.code_reached(entry)).any(|name| arrays.contains(&name))
}

/// The pointers that it stores through, and is not seen to load through or to pass on.
pub fn pure_outputs(module: &Module<'_>, entry: &Entry) -> Vec<Place> {
    let header_start = module.code[..entry.body.start].rfind(".entry").unwrap_or_default();
    let parameter = pattern!(r"\.param\b[^,)]*?([\w$%]+)\s*(?:\[[0-9]*\]\s*)?[,)]");
    let parameters = parameter.captures_iter(&module.code[header_start..entry.body.start]);
    let mut flow = Flow::default();
    for (index, found) in parameters.enumerate() {
        flow.derived_from.insert(found.get(1).map_or("", |name| name.as_str()), [(index, 0)].into());
    }

    let statements = statement::in_body(module, entry.body.clone());
    // A loop can carry an address back to an earlier statement.
    loop {
        let known_before = flow.size();
        for located in &statements {
            flow.follow(&located.statement);
        }
        if flow.size() == known_before {
            return flow.stored.difference(&flow.loaded).copied().collect();
        }
    }
}

/// Which parameters each register may have been computed from, in any order of the statements.
#[derive(Default)]
struct Flow<'a> {
    derived_from: HashMap<&'a str, BTreeSet<Place>>,
    stored: BTreeSet<Place>,
    loaded: BTreeSet<Place>,
}

impl<'a> Flow<'a> {
    fn size(&self) -> usize {
        self.derived_from.values().map(BTreeSet::len).sum()
    }

    fn origins(&self, operands: &[&str]) -> BTreeSet<Place> {
        let names = operands.iter().flat_map(|operand| names_in(operand));
        names.filter_map(|name| self.derived_from.get(name)).flatten().copied().collect()
    }

    fn follow(&mut self, statement: &Statement<'a>) {
        let Some((first, rest)) = statement.operands.split_first() else { return };
        let only_writes_its_target =
            statement.operation() == "st" || statement.opcode.starts_with("cp.async");
        if statement.opcode.starts_with("ld.param") {
            self.load_parameter(statement, rest);
        } else if only_writes_its_target {
            self.stored.extend(self.origins(&[first]));
            self.loaded.extend(self.origins(rest));
        } else if statement.operands.iter().any(|operand| operand.starts_with('[')) {
            let mut addresses = statement.operands.clone();
            addresses.retain(|operand| operand.starts_with('['));
            self.loaded.extend(self.origins(&addresses));
        } else {
            let origins = self.origins(rest);
            for register in statement.written() {
                self.derived_from.entry(register).or_default().extend(&origins);
            }
        }
    }

    /// Only a word of 64 bits can be a pointer.
    fn load_parameter(&mut self, statement: &Statement<'a>, address: &[&str]) {
        if !statement.opcode.ends_with("64") {
            return;
        }
        let offset = address.first().and_then(|address| pattern!(r"\+\s*([0-9]+)\s*\]").captures(address));
        let offset: u32 = offset.and_then(|found| found[1].parse().ok()).unwrap_or(0);
        let origins = self.origins(address);
        for (at, register) in (offset..).step_by(8).zip(statement.written()) {
            self.derived_from
                .entry(register)
                .or_default()
                .extend(origins.iter().map(|&(index, _)| (index, at)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_entry<T>(before: &str, body: &str, ask: fn(&Module<'_>, &Entry) -> T) -> T {
        let header =
            ".entry k(.param .u64 .ptr .global .align 1 x, .param .align 8 .b8 pair[16], .param .u32 n)";
        let text = format!("{before}\n{header} {{\n{body}\n}}");
        let module = Module::new(&text);
        ask(&module, &module.entry("k").unwrap())
    }

    #[test]
    fn an_output_is_what_is_stored_through_and_never_loaded() {
        let start = "ld.param.u64 %x, [x]; ld.param.v2.u64 {%y, %z}, [pair]; ld.param.u32 %n, [n];";
        let outputs = |rest: &str| of_entry("", &format!("{start}\n{rest}"), pure_outputs);
        let copy = "ld.global.u64 %v, [%x]; mad.wide.u32 %at, %n, 8, %z;\n.loc 1 2 3\n@%p st.global.u64 [%at+8], %v;";
        assert_eq!(outputs(copy), [(1, 8)]);
        assert_eq!(outputs("$again: st.global.u32 [%at], 1; mov.u64 %at, %y; bra $again;"), [(1, 0)]);
        assert_eq!(outputs("ld.global.u32 %v, [%y]; st.global.u32 [%y], %v;"), []);
        assert_eq!(outputs("red.global.add.u32 [%y], 1; st.global.u32 [%y+4], 1;"), []);
        assert_eq!(outputs("st.global.u32 [%y], 1; st.param.b64 [argument], %y;"), []);
    }

    #[test]
    fn only_the_users_variables_count() {
        let declared = ".visible .global .align 4 .f32 scale;\n.const .align 4 .b8 table[8] = {1};\n\
            .global .u32 idle;\n.global .align 1 .b8 assertFile_0[2] = {0};\n.global .u32 inner;\n\
            .func f() { ld.global.u32 %r, [inner]; }";
        let body = "ld.global.f32 %f, [scale]; mov.u64 %a, table; mov.u64 %b, assertFile_0; call f;";
        assert_eq!(of_entry(declared, body, variables_used), ["scale", "table", "inner"]);
    }

    #[test]
    fn blocks_hear_from_each_other_through_atomics_strong_accesses_and_fences() {
        let hears = |body| of_entry("", body, may_hear_from_other_blocks);
        for body in [
            "atom.global.cas.b32 %r, [%x], 0, 1;",
            "@%p red.add.f32 [%x], %f;",
            "ld.global.gpu.acquire.b32 %r, [%x];",
            "ld.global.L1::no_allocate.relaxed.gpu.b32 %r, [%x];",
            "again:ld.volatile.u32 %r, [%x];",
            "st.release.sys.global.u32 [%x], 1;",
            "membar.gl;",
            "fence.acq_rel.gpu;",
            "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%x], [%s], 16;",
        ] {
            assert!(hears(body), "{body}");
        }
        for body in [
            "atom.shared.add.u32 %r, [%s], 1; ld.volatile.shared::cta.u32 %r, [%s];",
            "ld.global.nc.f32 %f, [%x]; st.global.cg.f32 [%x], %f; .reg .pred %p;",
            "fence.proxy.async; wgmma.fence.sync.aligned; fence.mbarrier_init.release.cluster;",
        ] {
            assert!(!hears(body), "{body}");
        }
    }

    #[test]
    fn waiting_takes_a_loop() {
        let waits = |body| of_entry("", body, may_wait_for_other_blocks);
        assert!(waits("again:ld.volatile.u32 %r, [%x]; @%p bra again;") && waits("membar.gl; L:bra.uni L;"));
        assert!(!waits("ld.volatile.u32 %r, [%x]; @%p bra done; red.add.u32 [%x], 1; done: ret;"));
        assert!(!waits("again: ld.u32 %r, [%x]; @%p bra again;"));
    }

    #[test]
    fn only_the_functions_that_it_may_call_count() {
        let functions = ".extern .func (.param .b32 r) vprintf(.param .b64 a);\n.extern .func linked();\n\
            .func (.param .b32 r) inner(.param .b64 a) { membar.gl; }\n.func outer() { call (r), inner, (a); }";
        let hears = |body| of_entry(functions, body, may_hear_from_other_blocks);
        assert!(
            hears("call outer;") && hears("call linked;") && hears("p: .callprototype _ (); call %f, p;")
        );
        assert!(!hears("call (r), vprintf, (a);"));
    }

    #[test]
    fn the_types_of_atomic_sums_are_read() {
        let body = "red.global.add.noftz.bf16x2 [%x], %r; atom.add.v2.f32 {%a, %b}, [%x], {%c, %d}; add.f64 %a, %a, %a;";
        assert_eq!(Vec::from_iter(of_entry("", body, floats_summed_atomically)), ["bf16", "f32"]);
    }
}
