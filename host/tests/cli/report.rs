use crate::common::{Ran, Sandbox};
use crate::{SMALL, fixture};

/// Runs of the first release's format, measured on a real GPU. They must open in every later release.
#[test]
fn the_study_follows_from_the_stored_rows() {
    let (sandbox, results) = (Sandbox::new(), fixture("../../../results"));
    for run in
        std::fs::read_dir(&results).unwrap().flatten().filter(|entry| entry.path().join("run.json").exists())
    {
        for file in ["run.json", "points.jsonl"] {
            sandbox.write(
                &format!("results/{}/{file}", run.file_name().display()),
                std::fs::read(run.path().join(file)).unwrap(),
            );
        }
    }
    sandbox.run("study results").exits(0);
    assert_eq!(
        sandbox.read("results/README.md"),
        std::fs::read_to_string(results.join("README.md")).unwrap()
    );
    sandbox.write("results/README.md", "mine");
    sandbox.run("study results").exits(2).says("not a study");

    sandbox.run("report results/limits results/speed --out both").exits(0);
    let page = sandbox.read("both/report.html");
    assert!(
        [
            "If you see",
            ">measured<",
            ">predicted<",
            ">compiled<",
            "Executed spill instructions",
            "rust speed"
        ]
        .iter()
        .all(|text| page.contains(text))
    );
    assert!(!page.contains(" src=") && !page.contains("href=") && !page.contains("NaN"));
}

#[test]
#[ignore = "needs Chromium; .ci/run installs it and runs this"]
fn the_page_works_in_a_browser() {
    let sandbox = Sandbox::new();
    sandbox.sweep("run", &SMALL.replace("'sm_90'", "90, 100"), "--no-gpu").exits(0);
    let shown = |choice: &str| {
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --user-data-dir=profile --dump-dom";
        let mut browser = sandbox.program("chromium", flags);
        // Its sandbox refuses to start as root.
        browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let page =
            Ran::of(browser.arg(format!("file://{}#{choice}", sandbox.path("run/report.html").display())))
                .exits(0)
                .says("<title>ptx max_regs=32 size 48: 32</title>");
        page.stdout
            .split("<figure ")
            .skip(1)
            .filter(|figure| !figure.split('>').next().unwrap().contains("hidden"))
            .count()
    };
    assert_eq!([shown(""), shown("arch=sm_100")], [2, 1]);
}
