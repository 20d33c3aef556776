//! Rewrites a kernel's PTX to need fewer registers.

mod budget;
mod cells;
mod check;
mod coalesce;
mod execution;
mod function;
mod meaning;
mod park;
mod plan;
mod terms;

use check::Draft;
use function::{Function, PREFIX, flow::Flow};
use meaning::Meaning;
use plan::values::Values;
use terms::Terms;
use tilespill_ptx::locations::Locations;
use tilespill_ptx::scan::{Entry, Module};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unreadable(&'static str),
    #[error("it has more than {0} {1}")]
    TooLarge(usize, &'static str),
    #[error("the rewrite could not be proved equal: {0}")]
    Unproved(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    pub registers: u32,
    pub free_shared_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Recipe {
    pub parts_at_waits: bool,
    pub recomputes_uniform: bool,
    pub loads_late: bool,
    pub most_price: u32,
    pub spare: i32,
        pub parks: bool,
pub splits: bool,
    pub parks_in_local: bool,
    pub spare_when_parked: i32,
}

pub struct Original<'a> {
    text: &'a str,
    entry: Entry,
    launch: Launch,
    function: Function,
    flow: Flow,
    terms: Terms,
    meaning: Meaning,
    values: Values,
    locations: Locations,
}

impl<'a> Original<'a> {
    pub fn new(text: &'a str, symbol: &str, launch: Launch) -> Result<Self, Refusal> {
        let module = Module::new(text);
        let entry = module.entry(symbol).ok_or(Refusal::Unreadable("its module has no such entry"))?;
        if module.code[entry.body.clone()].contains(PREFIX) {
            return Err(Refusal::Unreadable("it has been rewritten already"));
        }
        let mut function = function::parse::parse(&module, &entry)?.function;
        let flow = Flow::of(&function)?;
        function::pinning::pin(&mut function, &flow);
        function::selects::convert(&mut function);
        let flow = Flow::of(&function)?;
        let mut terms = Terms::new(entry.bounds.threads().unwrap_or(1024));
        let meaning = Meaning::of(&function, &flow, &mut terms)?;
        let values = Values::of(&function, &flow, &meaning, &mut terms);
        Ok(Self { text, entry, launch, function, flow, terms, meaning, values, locations: Locations::of(text) })
    }

    pub fn rewritten(&self, recipe: &Recipe) -> (String, String) {
                if std::env::var("JOINS").is_ok() {
            fn show(t: &Terms, x: terms::Term, d: u32) -> String { match t.node(x) {
                terms::Node::Number(n) => format!("{}", *n as i64),
                terms::Node::Sum(s) => format!("({} + {})", s.parts.iter().map(|(a, k)| format!("{}*{}", *k as i64, show(t, *a, d))).collect::<Vec<_>>().join(" + "), s.constant as i64),
                terms::Node::Apply(o) if d > 0 => format!("{}[{}]", o.form.opcode(), o.inputs.iter().map(|i| show(t, *i, d - 1)).collect::<Vec<_>>().join(", ")),
                terms::Node::Join(j) => format!("{}{}", if j.is_a_counter { "C" } else { "J" }, j.register),
                _ => format!("t{}{}", x.index(), if t.facts(x).spread == terms::Spread::Data { "D" } else { "" }) } }
            for (b, js) in self.values.joins.iter().enumerate() { let js: Vec<_> = js.iter().filter(|j| self.terms.bits(**j) == 64).collect();
                for j in js.iter().take(3).chain(js.iter().rev().take(1)) { println!("\nb{b} of {}: {} <- {:?}", js.len(), show(&self.terms, **j, 2), self.meaning.incoming[j].iter().map(|i| show(&self.terms, *i, 2)).collect::<Vec<_>>()); } }
        }
        let emitted = plan::plan(self, recipe);
        let mut draft = Draft { function: emitted.function, claims: emitted.claims, cells: Default::default() };
        coalesce::coalesce(&mut draft, &self.flow);
        let peak = |draft: &Draft| function::liveness::Lives::of(&draft.function, &self.flow).pressure(&draft.function).into_iter().max().unwrap() / 4;
        let before = peak(&draft);
        if recipe.parks {
            park::park(&mut draft, emitted.zero, self, recipe);
        }
                if std::env::var("PEAK").is_ok() {
            let f = &draft.function; let lives = function::liveness::Lives::of(f, &self.flow); let p = lives.pressure(f);
            for (b, pts) in lives.points.iter().enumerate() {
                let at = pts.clone().max_by_key(|&i| p[i]).unwrap();
                if p[at] / 4 + 25 < self.launch.registers { continue; }
                let mut m = std::collections::BTreeMap::<String, u32>::new();
                for r in 0..f.registers.len() { if lives.is_live(r, at) {
                    let d = f.blocks[b].code[..at - pts.start].iter().rev().chain(f.instructions()).find(|i| i.outputs.contains(&r));
                    let i = f.registers[r];
                    *m.entry(format!("{}{}{}:{}", if i.is_uniform { "U " } else { "" }, if i.is_pinned { "P " } else { "" }, d.map_or("?", |d| d.form.opcode()).chars().take(22).collect::<String>(), self.locations.in_the_users_file(i.line).map_or(0, |l| l[1]))).or_default() += function::liveness::weight_of(i.bits);
                } }
                println!("\n block {b} depth {} at {}/{} ({}) = {}: {}", self.flow.loops[b].len(), at - pts.start, pts.len(), f.blocks[b].code.get(at - pts.start).map_or("", |i| i.form.opcode()), p[at] / 4, m.iter().map(|(k, v)| format!("{k}={}", *v as f32 / 4.0)).collect::<Vec<_>>().join("  "));
            }
        }
        coalesce::drop_unused(&mut draft, emitted.zero);
        let body = function::print::body(&draft.function, &self.locations);
        let text = [&self.text[..=self.entry.body.start], &body, &self.text[self.entry.body.end..]].concat();
        let proof = check::prove(self, &draft, &text);
        let info = format!("peak {before}->{} rep {} cells {}+{} {}", peak(&draft), emitted.repeated.len(), draft.cells.in_shared, draft.cells.in_local, proof.err().map_or(String::new(), |it| it.to_string()));
        (text, info)
    }
}
