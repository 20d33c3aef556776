//! The results of all the cases, for programs, the terminal and JUnit.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use std::collections::BTreeMap;
use tilespill_check::explain::{self, Explanation};
use tilespill_core::text::{or_dash, printable};
use tilespill_core::{GpuInfo, Table};
use tilespill_ptx::Arch;

/// What a case went through.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckedThrough {
    Ptxas,
    Cudarc,
    Cust,
}

tilespill_core::display_as_stored!(CheckedThrough);

/// One case through one tool.
#[derive(Serialize)]
pub struct CaseResult {
    pub case: String,
    pub through: CheckedThrough,
    pub verdict: CaseVerdict,
    pub expected: String,
    /// What happened, or why it was skipped.
    pub got: String,
    pub log: String,
    pub explanation: Vec<Explanation>,
}

#[derive(Serialize)]
pub struct SuiteResults {
    pub(super) arch: Arch,
    pub(super) gpu: Option<GpuInfo>,
    pub(super) tools: BTreeMap<String, String>,
    pub(super) checks: Vec<CaseResult>,
}

impl SuiteResults {
    pub fn surprises(&self) -> usize {
        self.with(CaseVerdict::Surprise).count()
    }

    fn with(&self, verdict: CaseVerdict) -> impl Iterator<Item = &CaseResult> {
        self.checks.iter().filter(move |check| check.verdict == verdict)
    }

    pub fn terminal(&self) -> String {
        let mut text = self.table().terminal();
        for check in self.with(CaseVerdict::Surprise) {
            text += &format!("\n{} through {}:\n{}\n", check.case, check.through, printable(&check.log));
            text += &explain::render(&check.explanation);
        }
        format!("{text}\n{}\n", self.totals())
    }

    fn table(&self) -> Table {
        let mut table = Table::new(["case", "through", "verdict", "expected", "got", "explained as"]);
        for check in &self.checks {
            let verdict = match check.verdict {
                CaseVerdict::Pass => "pass",
                CaseVerdict::Surprise => "SURPRISE",
                CaseVerdict::Skipped => "skipped",
            };
            let ids: Vec<&str> = check.explanation.iter().map(|explanation| explanation.id).collect();
            let through = check.through.to_string();
            table.add([check.case.as_str(), &through, verdict, &check.expected, &check.got, &ids.join(", ")]);
        }
        table
    }

    fn totals(&self) -> String {
        let machine = match &self.gpu {
            Some(gpu) => gpu.model(),
            None => format!("no GPU, as if for {}", self.arch),
        };
        let ptxas = or_dash(self.tools.get("ptxas"));
        let passed = self.with(CaseVerdict::Pass).count();
        let surprises = self.surprises();
        let skipped = self.with(CaseVerdict::Skipped).count();
        format!("{machine}; ptxas {ptxas}: {passed} as expected, {surprises} surprises, {skipped} skipped")
    }

    pub fn junit(&self) -> String {
        let mut suite = TestSuite::new("jit-check");
        for check in &self.checks {
            suite.add_test_case(junit_case(check));
        }
        Report::new("tilespill").add_test_suite(suite).to_string().expect("memory takes every write")
    }
}

fn junit_case(check: &CaseResult) -> TestCase {
    let mut status = match check.verdict {
        CaseVerdict::Pass => TestCaseStatus::success(),
        CaseVerdict::Surprise => TestCaseStatus::non_success(NonSuccessKind::Failure),
        CaseVerdict::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(format!("expected {}; got {}", check.expected, check.got));
    status.set_description(explain::render(&check.explanation));
    let mut case = TestCase::new(check.case.as_str(), status);
    case.set_classname(check.through.to_string());
    case.set_system_out(check.log.as_str());
    case
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CaseVerdict {
    Pass,
    Surprise,
    Skipped,
}

pub struct Observation {
    pub verdict: CaseVerdict,
    /// What happened, or why the case was skipped.
    pub got: String,
    pub log: String,
}

impl Observation {
    pub fn new(is_as_expected: bool, got: String, log: String) -> Self {
        let verdict = if is_as_expected { CaseVerdict::Pass } else { CaseVerdict::Surprise };
        Self { verdict, got, log }
    }

    pub fn skipped(why: impl ToString) -> Self {
        Self { verdict: CaseVerdict::Skipped, got: why.to_string(), log: String::new() }
    }

    /// The check itself broke down, which no case expects.
    pub fn broken(why: String) -> Self {
        Self { verdict: CaseVerdict::Surprise, got: why, log: String::new() }
    }
}
