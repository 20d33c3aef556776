//! Runs the regression cases through ptxas and the driver.

use crate::assemble::{Assembled, Failure, assemble};
use crate::base::error::{Error, Result};
use crate::base::text::{Table, or_dash};
use crate::base::{files, process};
use crate::explain::{self, Finding};
use crate::gpu::probe::{self, Probe, Probed};
use crate::gpu::{GpuInfo, isolated::Isolated, jit, launcher::Settings};
use crate::toolchain::Toolchain;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use rayon::prelude::*;
use serde::Serialize;
use std::time::Duration;
use tilespill_ptx::Arch;
use tilespill_ptx::cases::{self, Cache, Case, Input};

const PROBE_LIMIT: Duration = Duration::from_secs(120);
/// cust 0.3 has no name for these codes, and reports each as its `UnknownError`.
const UNKNOWN_TO_CUST: [u32; 3] = [221, 222, 223];
const CUST_UNKNOWN: u32 = 999;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Surprise,
    Skipped,
}

/// One case through one tool.
#[derive(Serialize)]
pub struct Checked {
    pub case: String,
    /// `ptxas`, `cudarc` or `cust`.
    pub through: &'static str,
    pub verdict: Verdict,
    pub expected: String,
    /// What happened, or why it was skipped.
    pub got: String,
    pub log: String,
    pub explanation: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Results {
    pub schema: u64,
    pub arch: Arch,
    pub gpu: Option<GpuInfo>,
    pub tools: std::collections::BTreeMap<String, String>,
    pub checks: Vec<Checked>,
}

struct Suite<'a> {
    tools: &'a Toolchain,
    arch: Arch,
    with_ptxas: bool,
    /// The GPU's number and the good kernel's cubin.
    driver: Option<(u32, Vec<u8>)>,
}

/// With `without_gpu`, only ptxas is checked, as if for a GPU of that architecture.
pub fn run(device: u32, without_gpu: Option<Arch>, with_ptxas: bool, tools: &Toolchain) -> Result<Results> {
    let (mut gpu, mut suite) = (
        None,
        Suite { tools, arch: Arch::plain(without_gpu.map_or(0, |arch| arch.sm)), with_ptxas, driver: None },
    );
    if without_gpu.is_none() {
        let (mut process, info) = Isolated::open(Settings { device, ..Settings::default() })?;
        let good = Case::default().input(info.arch).expect("the good kernel suits every GPU");
        let (cubin, _) = process
            .jit(&good.ptx)
            .map_err(|fault| Error::tool("the driver's JIT", fault, "run `tilespill doctor`"))?;
        (suite.arch, suite.driver, gpu) = (info.arch, Some((device, cubin)), Some(info));
    }
    if with_ptxas {
        tools.ptxas(None)?;
    }
    let checks = cases::all().par_iter().map(|case| suite.check(case)).collect::<Result<Vec<_>>>()?;
    Ok(Results {
        schema: 1,
        arch: suite.arch,
        gpu,
        tools: tools.versions(),
        checks: checks.into_iter().flatten().collect(),
    })
}

impl Suite<'_> {
    fn check(&self, case: &Case) -> Result<Vec<Checked>> {
        let result = |through, expected: String, outcome: Result<(bool, String, String), String>| {
            let (verdict, got, log) = match outcome {
                Ok((as_expected, got, log)) => {
                    (if as_expected { Verdict::Pass } else { Verdict::Surprise }, got, log)
                }
                Err(why) => (Verdict::Skipped, why, String::new()),
            };
            let (got, log) = (self.tools.scrub(&got), self.tools.scrub(&log));
            Checked {
                case: case.name.clone(),
                through,
                verdict,
                expected,
                got,
                explanation: explain::of_output(&log, Some(self.arch)),
                log,
            }
        };
        let input = case.input(self.arch).ok_or("no known target lies above this GPU".to_owned());
        let assembled =
            match input.as_ref().ok().filter(|_| self.with_ptxas).map(|input| self.assemble(case, input)) {
                Some(Ok(assembled)) => Ok(assembled),
                Some(Err(Failure::Unavailable(error))) => Err(error.one_line()),
                Some(Err(Failure::Fatal(error))) => return Err(error),
                Some(Err(Failure::Build(log) | Failure::Unsupported(log))) => {
                    Ok(Assembled { cubin: None, log })
                }
                None => Err(input.as_ref().err().cloned().unwrap_or("ptxas is left out".into())),
            };
        let said = case.ptxas_refuses.as_ref().or(case.ptxas_remarks.as_ref());
        let word = |refuses: bool| if refuses { "refuses" } else { "accepts" };
        let expected = format!(
            "{}{}",
            word(case.ptxas_refuses.is_some()),
            said.map_or(String::new(), |said| format!(": {said}"))
        );
        let seen = assembled.as_ref().map_err(String::clone).map(|Assembled { cubin, log }| {
            let as_expected =
                cubin.is_none() == case.ptxas_refuses.is_some() && said.is_none_or(|said| log.contains(said));
            (as_expected, word(cubin.is_none()).into(), log.clone())
        });
        let mut checks = vec![result("ptxas", expected, seen)];
        let libraries = [("cudarc", true), ("cust", cfg!(feature = "cust"))];
        for (library, _) in libraries.into_iter().filter(|(_, built)| *built && self.driver.is_some()) {
            let code = if library == "cust" && UNKNOWN_TO_CUST.contains(&case.driver) {
                CUST_UNKNOWN
            } else {
                case.driver
            };
            let outcome = input.as_ref().map_err(String::clone).and_then(|input| {
                let image = match (&assembled, case.as_cubin) {
                    _ if !input.suits_gpu => return Err(format!("it is written for {}", input.assemble_for)),
                    (Ok(Assembled { cubin: Some(cubin), .. }), true) => cubin.clone(),
                    (_, true) => return Err("it needs a cubin from ptxas".into()),
                    (_, false) => input.ptx.clone().into_bytes(),
                };
                Ok(self
                    .load(case, input, image, library, code)
                    .unwrap_or_else(|why| (false, why, String::new())))
            });
            checks.push(result(library, code.to_string(), outcome));
        }
        Ok(checks)
    }

    fn assemble(&self, case: &Case, input: &Input) -> Result<Assembled, Failure> {
        assemble(
            self.tools,
            &*self.tools.ptxas(case.release.as_deref())?,
            input.ptx.as_bytes(),
            input.assemble_for,
            &[],
        )
    }

    /// Whether the driver did as expected, what it did, and its log.
    fn load(
        &self,
        case: &Case,
        input: &Input,
        image: Vec<u8>,
        library: &str,
        code: u32,
    ) -> Result<(bool, String, String), String> {
        let (device, good_cubin) = self.driver.clone().ok_or("there is no GPU")?;
        let probe = Probe {
            device,
            image,
            symbol: input.symbol.clone(),
            launch: case.launch,
            good_cubin,
            through_cust: library == "cust",
        };
        let scratch = files::scratch().map_err(|error| error.one_line())?;
        let cache = scratch.path().join("parent/cache");
        if case.cache == Some(Cache::Unwritable) {
            // Permissions do not stop root; a file where a folder must be does.
            files::write(&scratch.path().join("parent"), "").map_err(|error| error.one_line())?;
        }
        let disabled = case.cache.is_none_or(|cache| cache == Cache::Off);
        let run = || -> Result<Probed, String> {
            let mut command = process::myself(probe::ROLE).map_err(|error| error.to_string())?;
            command
                .env(jit::CACHE_VARIABLE, &cache)
                .env("CUDA_CACHE_DISABLE", if disabled { "1" } else { "0" })
                .envs(&case.environment);
            process::Worker::start(&mut command)
                .and_then(|mut worker| worker.call(&probe, PROBE_LIMIT))
                .map_err(|fault| fault.to_string())?
        };
        let entries = || {
            jit::cache_entries(&cache)
                .into_iter()
                .map(|entry| (entry.metadata().and_then(|data| data.modified()).ok(), entry))
                .collect::<Vec<_>>()
        };
        let before = if case.cache == Some(Cache::Warm) { run().map(|_| entries())? } else { Vec::new() };
        let (probed, after) = (run()?, entries());
        // cust gives no log, so only cudarc can show whether the driver compiled.
        let compiled = (library != "cust").then(|| probed.log.contains("Compiling entry"));
        let cache_as_expected = match case.cache {
            None => true,
            Some(Cache::Off | Cache::Unwritable) => after.is_empty() && compiled != Some(false),
            Some(Cache::Cold) => !after.is_empty() && compiled != Some(false),
            Some(Cache::Warm) => !after.is_empty() && after.len() == before.len() && compiled != Some(true),
        };
        let mut got = probed.code.to_string();
        got.extend(case.cache.map(|_| format!(", {} cached, compiled: {}", after.len(), or_dash(compiled))));
        got.extend((!probed.context_works).then_some(", and then a good kernel failed"));
        Ok((
            probed.code == code && probed.context_works && cache_as_expected,
            got,
            [probed.error.unwrap_or_default(), probed.log].join("\n").trim().into(),
        ))
    }
}

impl Results {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.checks.iter().filter(|check| check.verdict == verdict).count()
    }

    pub fn terminal(&self) -> String {
        let mut table = Table::new(["case", "through", "verdict", "expected", "got", "explained as"]);
        let mut surprises = String::new();
        for check in &self.checks {
            let verdict = ["pass", "SURPRISE", "skipped"][check.verdict as usize];
            let explained = check.explanation.iter().map(|finding| finding.id).collect::<Vec<_>>().join(", ");
            table.add([
                check.case.clone(),
                check.through.into(),
                verdict.into(),
                check.expected.clone(),
                check.got.clone(),
                explained,
            ]);
            if check.verdict == Verdict::Surprise {
                surprises += &format!(
                    "\n{} through {}:\n{}\n{}",
                    check.case,
                    check.through,
                    check.log,
                    explain::render(&check.explanation)
                );
            }
        }
        let machine = self.gpu.as_ref().map_or(format!("no GPU, as if for {}", self.arch), GpuInfo::model);
        let [passed, failed, skipped] =
            [Verdict::Pass, Verdict::Surprise, Verdict::Skipped].map(|verdict| self.count(verdict));
        format!(
            "{}{surprises}\n{machine}; ptxas {}: {passed} as expected, {failed} surprises, {skipped} skipped\n",
            table.terminal(),
            or_dash(self.tools.get("ptxas"))
        )
    }

    pub fn junit(&self) -> String {
        let mut suite = TestSuite::new("jit-check");
        for check in &self.checks {
            let mut status = match check.verdict {
                Verdict::Pass => TestCaseStatus::success(),
                Verdict::Surprise => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Verdict::Skipped => TestCaseStatus::skipped(),
            };
            status
                .set_message(format!("expected {}; got {}", check.expected, check.got))
                .set_description(explain::render(&check.explanation));
            let mut case = TestCase::new(check.case.as_str(), status);
            case.set_classname(check.through).set_system_out(check.log.as_str());
            suite.add_test_case(case);
        }
        Report::new("tilespill").add_test_suite(suite).to_string().expect("memory takes every write")
    }
}
