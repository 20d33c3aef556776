//! What an entry does with memory, as far as its text shows.

use crate::pattern;
use crate::scan::{Entry, Module};
use crate::statement::Statement;
use std::collections::{BTreeSet, HashMap};

/// Where a pointer is passed: the index of its parameter, and its offset there.
pub type Place = (usize, u32);

/// The entry's code, and that of every function of the module, since it may call any.
fn reachable_code(module: &Module<'_>, entry: &Entry) -> String {
    let mut code = module.code[entry.body.clone()].to_owned();
    for header in pattern!(r"\.func\b[^;{]*\{").find_iter(&module.code) {
        code += &module.code[header.end()..module.closing_brace(header.end() - 1)];
    }
    code
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[%\w$]+").find_iter(text).map(|name| name.as_str())
}

/// The module's `__device__` and `__constant__` variables that it may use. Compilers' own constants are left out.
pub fn variables_used(module: &Module<'_>, entry: &Entry) -> Vec<String> {
    let declaration = pattern!(
        r"(?:^|[\s;}])\.(?:global|const)\s+(?:\.attribute\s*\([^)]*\)\s*|\.\w+\s+(?:[0-9]+\s+)?)+([\w$%]+)\s*[\[=;]"
    );
    let is_the_compilers = pattern!(
        r"^(?:\$|_\$_|__cudart_|__unnamed_|__const_\$|assert(?:Message|File|Func)_|printfFormat_|anon_\$_)"
    );
    let code = reachable_code(module, entry);
    let used: BTreeSet<&str> = names_in(&code).collect();
    let declared = declaration.captures_iter(&module.code).map(|found| found[1].to_owned());
    declared.filter(|name| used.contains(name.as_str()) && !is_the_compilers.is_match(name)).collect()
}

/// Whether it has any of the accesses by which one block can see what another has just done.
pub fn may_hear_from_other_blocks(module: &Module<'_>, entry: &Entry) -> bool {
    let access =
        pattern!(r"\b(?:atom|red|cp\.reduce|ld\.(?:\w+\.)*?(?:volatile|acquire|relaxed|cv|cg))\.[\w.:]+");
    let code = reachable_code(module, entry);
    // Shared memory is one block's own, or one cluster's. A reduction into global memory names both spaces.
    access
        .find_iter(&code)
        .any(|found| found.as_str().contains(".global") || !found.as_str().contains(".shared"))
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

    let braces_and_labels = pattern!(r"\A(?:[\s{}]|[\w$]+:\s|\.loc\s[^\n]*)*");
    let texts = module.code[entry.body.clone()].split(';');
    let statements: Vec<Statement<'_>> = texts
        .map(|text| Statement::parse(&text[braces_and_labels.find(text).map_or(0, |lead| lead.end())..]))
        .collect();
    // A loop can carry an address back to an earlier statement.
    loop {
        let known_before = flow.size();
        for statement in &statements {
            flow.follow(statement);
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
        let body =
            "ld.global.f32 %f, [scale]; mov.u64 %a, table; mov.u64 %b, assertFile_0; ld.param.u64 %x, [x];";
        assert_eq!(of_entry(declared, body, variables_used), ["scale", "table", "inner"]);
    }

    #[test]
    fn atomics_in_shared_memory_stay_within_a_block() {
        let hears = |body| of_entry("", body, may_hear_from_other_blocks);
        assert!(hears("atom.global.cas.b32 %r, [%x], 0, 1;") && hears("ld.global.gpu.acquire.b32 %r, [%x];"));
        assert!(!hears("atom.shared.add.u32 %r, [%s], 1; ld.global.nc.f32 %f, [%x]; .reg .pred %p;"));
    }
}
