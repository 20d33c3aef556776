//! The registers that each instruction reads and writes, against nvdisasm's life ranges.

use regex::Captures;
use std::collections::BTreeSet;
use std::process::Command;
use tilespill_core::{build::ptxas::assemble, pattern, process, toolchain::Toolchain};
use tilespill_cubin::Cubin;
use tilespill_cubin::sass::{Register, Work};

/// A kernel that loads the inputs of one instruction, and stores its results.
fn kernel(name: &str, instruction: &str) -> String {
    let (mut before, mut after, mut count) = (String::new(), String::new(), 0);
    let operand = |found: &Captures<'_>| {
        let mut registers = Vec::new();
        for _ in 0..found[3].parse().unwrap_or(1) {
            count += 1;
            let (register, at) = (format!("%{}{count}", &found[2]), format!("[%at + {}]", 8 * count));
            let (load, store) = match [("r", 32), ("l", 64), ("h", 16)].iter().find(|it| *it.0 == found[2]) {
                Some((_, bits)) => (
                    format!("ld.volatile.global.b{bits} {register}, {at};"),
                    format!("st.volatile.global.b{bits} {at}, {register};"),
                ),
                None => (
                    format!("ld.volatile.global.b32 %r0, {at}; setp.ne.b32 {register}, %r0, 0;"),
                    format!("@{register} st.volatile.global.b32 {at}, 1;"),
                ),
            };
            before.extend((&found[1] != "=").then_some(load));
            after.extend((!found[1].is_empty()).then_some(store));
            registers.push(register);
        }
        if found[3].is_empty() { registers.concat() } else { format!("{{{}}}", registers.join(", ")) }
    };
    let mut body = pattern!(r"<([=+]?)([rlhp])(\d*)>").replace_all(instruction, operand).into_owned() + ";";
    if body.starts_with("wgmma") {
        body = format!(
            "wgmma.fence.sync.aligned; {body} wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
        );
    }
    format!(
        ".entry {name}(.param .u64 p) {{ .reg .b32 %r<200>; .reg .b64 %l<200>, %at; .reg .b16 %h<200>; .reg .pred %p<200>;
         ld.param.u64 %at, [p]; mov.u32 %r0, %tid.x; mad.wide.u32 %at, %r0, 2048, %at; {before} {body} {after} }}\n"
    )
}

fn cubin_for(target: &str) -> Vec<u8> {
    let sm: u32 = target.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap();
    let mut ptx = format!(".version 9.4\n.target {target}\n.address_size 64\n");
    for (index, line) in
        pattern!(r"(?m)^(\d+)-(\d*) (.*)").captures_iter(include_str!("instructions.txt")).enumerate()
    {
        if (line[1].parse().unwrap()..=line[2].parse().unwrap_or(u32::MAX)).contains(&sm) {
            ptx += &kernel(&format!("k{index}"), &line[3]);
        }
    }
    let tools = Toolchain::for_tests();
    assemble(tools, &tools.ptxas(None).unwrap(), ptx.as_bytes(), target.parse().unwrap(), &[])
        .unwrap()
        .accepted()
        .unwrap()
        .0
}

fn general(registers: &[Register]) -> BTreeSet<usize> {
    registers
        .iter()
        .filter_map(|it| if let Register::General(number) = it { Some((*number).into()) } else { None })
        .collect()
}

#[test]
fn each_instruction_reads_and_writes_what_nvdisasm_says() {
    let mut seen = BTreeSet::new();
    for target in ["sm_80", "sm_89", "sm_90a", "sm_103a", "sm_107a", "sm_120a"] {
        let (bytes, file, tools) =
            (cubin_for(target), tempfile::NamedTempFile::new().unwrap(), Toolchain::for_tests());
        std::fs::write(&file, &bytes).unwrap();
        let mut nvdisasm = Command::new(tools.nvdisasm().unwrap());
        let listing = process::ask(
            nvdisasm.args(["-c", "-plr", "-lrm", "narrow"]).arg(file.path()),
            tools.compile_limit(),
        )
        .unwrap();
        let cubin = Cubin::parse(&bytes).unwrap();

        for section in listing.split(".section\t.text.").skip(1) {
            let code = cubin.kernel(section.split(',').next().unwrap()).unwrap().body.code;
            let mut columns = Vec::new();
            let lines = Vec::from_iter(section.lines());
            for (index, line) in lines.iter().enumerate() {
                // Three lines give the digits of each column's register.
                if let Some(heading) =
                    pattern!(r"// \| +# (\d+)").captures(line).and_then(|found| found.get(1))
                {
                    let number =
                        |at: usize| String::from_iter((index - 2..=index).map(|it| &lines[it][at..=at]));
                    columns = Vec::from_iter(
                        heading.range().map(|at| (at, number(at).trim().parse::<usize>().unwrap())),
                    );
                }
                let Some(found) =
                    pattern!(r"/\*([0-9a-f]{4,})\*/ +(?:@\S+ )?([A-Z0-9_]+)([^;]*);").captures(line)
                else {
                    continue;
                };
                let (name, text) = (&found[2], &found[0]);
                let marked = |marks: [&str; 2]| {
                    let has_one =
                        |&&(at, _): &&(usize, usize)| line.get(at..=at).is_some_and(|it| marks.contains(&it));
                    BTreeSet::from_iter(columns.iter().filter(has_one).map(|&(_, register)| register))
                };
                let instruction = code.at(u32::from_str_radix(&found[1], 16).unwrap()).unwrap();
                let ours = instruction.operands().unwrap_or_else(|| panic!("{target} does not know {text}"));
                let (reads, writes) =
                    (general(&[&ours.reads[..], &ours.address].concat()), general(&ours.writes));
                seen.insert(name.to_owned());
                if ours.work == Work::Call || ["RET", "NOP"].contains(&name) || text.contains("0x7632") {
                    continue;
                } else if ["TEX", "TLD", "TLD4", "SULD", "SUST"].contains(&name) {
                    assert!(
                        reads.is_subset(&marked(["v", "x"])) && writes.is_superset(&marked(["^", "x"])),
                        "{target} {text}"
                    );
                } else if instruction.guard().is_some() && marked(["^", "x"]).is_empty() {
                    assert!(reads.is_subset(&marked(["v", "x"])), "{target} {text}");
                } else {
                    assert_eq!(
                        (&writes, &reads),
                        (&marked(["^", "x"]), &marked(["v", "x"])),
                        "{target} {text}"
                    );
                }
            }
        }
    }
    for wanted in [
        "HGMMA", "IGMMA", "QMMA", "OMMA", "DMMA", "LDTM", "STTM", "FFMA2", "ATOMG", "LDSM", "TEX", "IADD",
        "F2F",
    ] {
        assert!(seen.contains(wanted), "nothing exercised {wanted}");
    }
}
