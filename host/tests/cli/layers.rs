//! The modules depend one way, as docs/architecture.md draws them.

const LAYERS: &[&[&str]] = &[
    &["base"],
    &["motif", "cubin", "occupancy", "toolchain"],
    &["gpu", "diagnose"],
    &["assemble", "figures"],
    &["frontend", "run"],
    &["inspect", "measure", "sweep", "report"],
    &["profile", "advise", "diff", "explain", "bench"],
    &["check", "fuzz"],
    &["cli", "lib", "main"],
];

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let layer = |module: &str| LAYERS.iter().position(|layer| layer.contains(&module));
    let source = crate::fixture("../../src");
    let paths = regex::Regex::new(r"crate::(?:\{([^;]*)\};|(\w+))").unwrap();
    let files = walkdir::WalkDir::new(&source).into_iter().flatten().map(|entry| entry.into_path());
    for file in files.filter(|file| {
        file.extension().is_some_and(|extension| extension == "rs") && !file.ends_with("tests.rs")
    }) {
        let module = file
            .strip_prefix(&source)
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        let (text, own) = (std::fs::read_to_string(&file).unwrap(), layer(module).expect(module));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for path in paths.captures_iter(code) {
            let used = path
                .get(1)
                .or(path.get(2))
                .unwrap()
                .as_str()
                .split(',')
                .map(|item| item.trim().split("::").next().unwrap());
            for used in used.filter(|used| *used != module) {
                assert!(layer(used).is_none_or(|theirs| theirs < own), "{} uses {used}", file.display());
            }
        }
    }
}
