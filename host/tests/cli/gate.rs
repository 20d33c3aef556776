//! No kernel drops out of the comparison.

use crate::caches::{PINNED, write_cache};
use crate::common::{Ran, Sandbox};
use crate::wheels::write_wheel;
use crate::{fixture, nvcc, nvidia};
use serde_json::Value;
use std::collections::BTreeMap;

/// Files by their paths.
type Tree = BTreeMap<String, Vec<u8>>;

fn ptx(quality: &str) -> Vec<u8> {
    std::fs::read(fixture(&format!("gate/{quality}.ptx"))).unwrap()
}

fn cubin(sandbox: &Sandbox, ptx: &[u8], arch: &str) -> Vec<u8> {
    sandbox.write("scratch/k.ptx", ptx);
    let mut ptxas =
        sandbox.program(nvidia(sandbox, "ptxas"), &format!("-arch {arch} scratch/k.ptx -o scratch/k.cubin"));
    Ran::of(&mut ptxas).exits(0);
    std::fs::read(sandbox.path("scratch/k.cubin")).unwrap()
}

fn read_tree(sandbox: &Sandbox, folder: &str) -> Tree {
    let root = sandbox.path(folder);
    let entries =
        walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    entries
        .map(|it| {
            (it.path().strip_prefix(&root).unwrap().display().to_string(), std::fs::read(it.path()).unwrap())
        })
        .collect()
}

/// As a folder, or as a wheel if the name says so.
fn write_tree(sandbox: &Sandbox, name: &str, tree: &Tree) {
    if name.ends_with(".whl") {
        return write_wheel(
            sandbox,
            name,
            &Vec::from_iter(tree.iter().map(|(path, bytes)| (&path[..], &bytes[..]))),
        );
    }
    let _ = std::fs::remove_dir_all(sandbox.path(name));
    tree.iter().for_each(|(path, bytes)| sandbox.write(&format!("{name}/{path}"), bytes));
}

fn tree(files: &[(&str, &[u8])]) -> Tree {
    files.iter().map(|&(path, bytes)| (path.into(), bytes.into())).collect()
}

/// The status of `diff`, which must be the same for folders and for wheels, and against a saved baseline.
#[track_caller]
fn gate(sandbox: &Sandbox, old: &Tree, new: &Tree, flags: &str) -> i32 {
    let mut statuses = Vec::new();
    for [old_name, new_name] in [["old", "new"], ["p-1.whl", "p-2.whl"]] {
        write_tree(sandbox, old_name, old);
        write_tree(sandbox, new_name, new);
        sandbox.write("baseline.json", sandbox.run(&format!("inspect {old_name} --json {flags}")).stdout);
        statuses.extend(
            [old_name, "baseline.json"]
                .map(|old| sandbox.run(&format!("diff {old} {new_name} {flags}")).status),
        );
    }
    assert!(
        statuses.iter().all(|&it| it == statuses[0]),
        "{statuses:?} for {:?} and {:?}",
        old.keys(),
        new.keys()
    );
    statuses[0]
}

#[test]
fn a_file_is_held_against_the_one_in_its_place_though_it_equals_another() {
    let sandbox = Sandbox::new();
    let [good, bad] = ["good", "bad"].map(|quality| cubin(&sandbox, &ptx(quality), "sm_90"));
    let of = |a: &[u8], b: &[u8]| tree(&[("a/k.cubin", a), ("b/k.cubin", b)]);
    assert_eq!(gate(&sandbox, &of(&bad, &good), &of(&bad, &bad), ""), 1);
    assert_eq!(gate(&sandbox, &of(&bad, &good), &of(&good, &bad), ""), 1);
    assert_eq!(gate(&sandbox, &tree(&[("b/k.cubin", &bad)]), &of(&bad, &bad), ""), 0);
    assert_eq!(gate(&sandbox, &of(&bad, &bad), &of(&bad, &good), ""), 0);
    let improved = sandbox.run("diff old new --json").exits(0).json();
    assert!(improved["improved"] == 1 && improved["kernels"][0]["status"] == "improved", "{improved}");
}

#[test]
fn ptx_is_not_hidden_by_the_cubin_beside_it() {
    let sandbox = Sandbox::new();
    let stale = cubin(&sandbox, &ptx("good"), "sm_90");
    let [old, new] = ["good", "bad"].map(|quality| tree(&[("k.cubin", &stale), ("k.ptx", &ptx(quality))]));
    for flags in ["", "--arch sm_90", "--arch sm_100"] {
        assert_eq!([&old, &new].map(|new| gate(&sandbox, &old, new, flags)), [0, 1], "{flags}");
    }
    assert_eq!(sandbox.run("inspect old --json").exits(0).json()["totals"]["kernels"], 1);
}

#[test]
fn a_kernel_may_go_but_may_not_lose_its_code_for_a_gpu_that_was_named() {
    let sandbox = Sandbox::new();
    let other = String::from_utf8(ptx("good")).unwrap().replace(".entry unroll", ".entry other");
    let other = cubin(&sandbox, other.as_bytes(), "sm_100");
    let [hopper, blackwell] = ["sm_90", "sm_100"].map(|arch| cubin(&sandbox, &ptx("good"), arch));
    let old = tree(&[("other.cubin", &other), ("a/k.cubin", &blackwell), ("b/k.cubin", &blackwell)]);
    let gate = |new: &[(&str, &[u8])]| {
        gate(&sandbox, &old, &tree(&[&[("other.cubin", &other[..])], new].concat()), "--arch sm_100")
    };
    assert_eq!(gate(&[]), 0);
    assert_eq!(gate(&[("a/k.cubin", &blackwell)]), 0);
    assert_eq!(gate(&[("k.cubin", &hopper)]), 1);
    assert_eq!(gate(&[("a/k.cubin", &blackwell), ("b/k.cubin", &hopper)]), 1);
    sandbox.run("diff old new --arch sm_100").exits(1).says("it has no code for sm_100");
}

#[test]
fn architectures_are_compared_by_their_warps() {
    let sandbox = Sandbox::new();
    sandbox
        .write("light.cu", r#"extern "C" __global__ void __launch_bounds__(128) k(float* x) { x[0] = 1; }"#);
    sandbox.write("heavy.cu", std::fs::read(fixture("gate/same_warps.cu")).unwrap());
    for name in ["light", "heavy"] {
        for sm in [100, 120] {
            let flags = format!("-cubin -arch=sm_{sm} {name}.cu -o {name}{sm}");
            Ran::of(&mut sandbox.program(nvcc(&sandbox), &flags)).exits(0);
        }
        sandbox.run(&format!("diff {name}120 {name}100 --dynamic-shared 0")).exits(0);
        sandbox.run(&format!("diff {name}100 {name}120 --dynamic-shared 0")).exits(0);
    }
    sandbox
        .run("diff light120 heavy100 --dynamic-shared 0")
        .exits(1)
        .says("fewer warps fit: 8 an SM, not 48");
}

fn entry(sandbox: &Sandbox, case: &str) -> Tree {
    write_cache(sandbox, case, PINNED, &format!("90 {case}"));
    read_tree(sandbox, case)
}

fn joined(trees: &[&Tree]) -> Tree {
    trees.iter().copied().flat_map(Tree::clone).collect()
}

#[test]
fn an_entry_whose_metadata_is_lost_does_not_pass_for_one_that_launches() {
    let sandbox = Sandbox::new();
    let [old, too_deep] = ["short", "too_deep"].map(|case| entry(&sandbox, case));
    let mut new = joined(&[&old, &too_deep]);
    assert_eq!(gate(&sandbox, &old, &new, ""), 1);
    sandbox.run("explain p-2.whl").exits(1).says("will not launch");
    let metadata = too_deep.keys().find(|path| path.ends_with("/matmul.json")).unwrap();
    new.get_mut(metadata).unwrap().truncate(100);
    assert_eq!([&old, &new].map(|old| gate(&sandbox, old, &new, "")), [1, 0]);
    sandbox.run("explain new").exits(1).says("metadata beside it is damaged");
    new.remove(metadata);
    assert_eq!(gate(&sandbox, &old, &new, ""), 1);
}

#[test]
fn a_cache_that_holds_the_new_gpu_too_is_not_compared_with_itself() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 deep");
    sandbox.run("explain cache --arch sm_120").exits(1).says("will not launch");
    write_cache(&sandbox, "cache", PINNED, "120 deep");
    sandbox.run("diff cache --new-arch sm_120").exits(1).says("sm_90 → sm_120").says("cannot launch");
    sandbox.run("diff cache cache").exits(0);
}

#[test]
fn what_is_not_known_is_null_and_a_baseline_that_stored_the_best_case_gates_alike() {
    let sandbox = Sandbox::new();
    let source = |bounds: &str| {
        format!(
            "extern __shared__ float more[];\nextern \"C\" __global__ void __launch_bounds__(128) k(float* x) {{\n\
         __shared__ float own[{bounds}]; own[threadIdx.x] = *x; __syncthreads(); x[1] = own[5] + more[3]; }}"
        )
    };
    for (name, floats) in [("old", "128"), ("new", "8192")] {
        sandbox.write("k.cu", source(floats));
        Ran::of(&mut sandbox.program(nvcc(&sandbox), &format!("-cubin -arch=sm_90 k.cu -o {name}"))).exits(0);
    }
    let mut listing = sandbox.run("inspect old --json").exits(0).json();
    let kernel = &mut listing["kernels"][0];
    for (field, end) in [("shared_bytes", "least"), ("occupancy", "most"), ("blocks_per_sm", "most")] {
        assert!(kernel[field].is_null() && kernel["unknown"][field].is_string(), "{kernel}");
        kernel[field] = kernel["bounds"][field][end].clone();
        assert!(kernel[field].is_number());
    }
    kernel["occupancy_limit"] = Value::from("warps");
    sandbox.write("baseline.json", listing.to_string());
    sandbox.run("diff baseline.json old").exits(0).says("1 unchanged");
    sandbox.run("diff baseline.json new").exits(1).says("fewer warps fit");
}

#[test]
fn a_planted_regression_never_passes_and_a_build_always_passes_against_itself() {
    let sandbox = Sandbox::new();
    let [good, bad] = ["good", "bad"].map(|quality| (ptx(quality), cubin(&sandbox, &ptx(quality), "sm_90")));
    let entries = [["8192_on_four_warps", "8192_on_one_warp"], ["4096_on_two_warps", "4096_capped"]]
        .map(|cases| cases.map(|case| entry(&sandbox, case)));
    let mut random = fastrand::Rng::with_seed(25);
    for _ in 0..20 {
        // Each slot has a clean form and one that spills.
        let mut slots: Vec<[Tree; 2]> = entries.iter().filter(|_| random.bool()).cloned().collect();
        for stem in ["k", "a/k", "b/k", "a/b/k", "a/other", "old/k"] {
            let [ptx_path, cubin_path] = ["ptx", "cubin"].map(|extension| format!("{stem}.{extension}"));
            let kind = random.u32(0..6);
            let form = |(ptx, cubin): &(Vec<u8>, Vec<u8>)| match kind {
                0 => tree(&[(&ptx_path, ptx)]),
                1 => tree(&[(&ptx_path, ptx), (&cubin_path, cubin)]),
                2 => tree(&[(&ptx_path, ptx), (&cubin_path, &good.1)]),
                _ => tree(&[(&cubin_path, cubin)]),
            };
            if kind < 4 || slots.is_empty() {
                slots.push([form(&good), form(&bad)]);
            }
        }
        let planted = random.usize(..slots.len());
        let (mut old, mut new) = (Tree::new(), Tree::new());
        for (place, forms) in slots.iter().enumerate() {
            // Any other slot stays as it is, or is cured.
            let before = usize::from(place != planted && random.bool());
            let after = if place == planted { 1 } else { random.usize(..=before) };
            old.extend(forms[before].clone());
            new.extend(forms[after].clone());
        }
        assert_eq!(gate(&sandbox, &new, &new, ""), 0, "{}", sandbox.run("diff old new").stdout);
        assert_eq!(gate(&sandbox, &old, &new, ""), 1, "{}", sandbox.run("diff old new").stdout);
    }
}

#[test]
fn entries_that_exchange_their_options_keep_their_partners() {
    let sandbox = Sandbox::new();
    let [old, new] = [["long_on_eight_warps", "long_centred"], ["long", "long_centred_on_eight_warps"]]
        .map(|cases| joined(&cases.map(|case| entry(&sandbox, case)).each_ref()));
    assert_eq!(gate(&sandbox, &old, &new, ""), 1);
}

#[test]
fn a_wheel_may_not_lose_one_config_for_a_gpu_that_was_named() {
    let sandbox = Sandbox::new();
    write_cache(&sandbox, "cache", PINNED, "90 short centred");
    write_cache(&sandbox, "cache", PINNED, "100 short");
    write_tree(&sandbox, "new.whl", &read_tree(&sandbox, "cache"));
    write_cache(&sandbox, "cache", PINNED, "100 centred");
    write_tree(&sandbox, "old.whl", &read_tree(&sandbox, "cache"));
    sandbox.run("diff old.whl new.whl --arch sm_100").exits(1).says("no code for sm_100");
    sandbox.run("diff new.whl old.whl --arch sm_100").exits(0);
}

#[test]
fn the_members_of_an_archive_are_places() {
    let sandbox = Sandbox::new();
    let [good, bad] = ["good", "bad"].map(|quality| cubin(&sandbox, &ptx(quality), "sm_90"));
    for (archive, [a, b]) in [("old.a", [&good, &bad]), ("new.a", [&bad, &good])] {
        write_tree(&sandbox, "objects", &tree(&[("a.o", a), ("b.o", b)]));
        Ran::of(&mut sandbox.program("ar", &format!("qcS {archive} objects/a.o objects/b.o"))).exits(0);
    }
    sandbox.run("diff old.a new.a").exits(1);
    sandbox.run("diff new.a new.a").exits(0);

    // A file that has become a link to another is judged too.
    let [old, new] = ["old.a", "new.a"].map(|name| std::fs::read(sandbox.path(name)).unwrap());
    write_tree(&sandbox, "old", &tree(&[("a/k.a", &new), ("b/k.a", &old)]));
    write_tree(&sandbox, "new", &tree(&[("a/k.a", &new), ("b/notes", b"")]));
    std::os::unix::fs::symlink("../a/k.a", sandbox.path("new/b/k.a")).unwrap();
    sandbox.run("diff old new").exits(1);
}

#[test]
fn ptx_that_served_a_named_gpu_is_missed_however_the_sides_are_given() {
    let sandbox = Sandbox::new();
    let other = String::from_utf8(ptx("good")).unwrap().replace(".entry unroll", ".entry other");
    let other = cubin(&sandbox, other.as_bytes(), "sm_100");
    cubin(&sandbox, &ptx("good"), "sm_90");
    for (side, more) in [("old", "--image3=kind=ptx,sm=90,file=scratch/k.ptx"), ("new", "")] {
        sandbox.write(&format!("{side}/other.cubin"), &other);
        let flags = format!("--create={side}/k.fatbin --image3=kind=elf,sm=90,file=scratch/k.cubin {more}");
        Ran::of(&mut sandbox.program(nvidia(&sandbox, "fatbinary"), &flags)).exits(0);
        for (listing, flags) in [("all", ""), ("100", "--arch sm_100")] {
            sandbox.write(
                &format!("{side}-{listing}.json"),
                sandbox.run(&format!("inspect {side} --json {flags}")).stdout,
            );
        }
    }
    for sides in
        ["old new --arch sm_100", "old new --new-arch sm_90,sm_100", "old-all.json new --arch sm_100"]
    {
        sandbox.run(&format!("diff {sides}")).exits(1).says("no code for sm_100");
    }
    sandbox.run("diff old-100.json new-100.json --arch sm_100").exits(1).says("give the build itself");
    sandbox.run("diff old-all.json old --arch sm_100").exits(0).says("save it with the same --arch");
    for old in ["new", "new-all.json", "new-100.json"] {
        sandbox.run(&format!("diff {old} new --arch sm_100")).exits(0);
    }
}
