//! Seeded random kernels with no races, and their launches. The GPU's tests use this file too.
//!
//! Memory is rows with 16 bytes for each thread, and a thread touches only its own. So buffers may overlap, row for row.

use fastrand::Rng;

pub const THREADS: u32 = 64;
pub const ROW_BYTES: u64 = 16 * THREADS as u64;
/// Enough for every kernel, from the start of any buffer.
const ROWS: u64 = 96;

const FLOATS: usize = 28;
const WORDS: usize = 8;
const INTEGERS: usize = 10;
const LONGS: usize = 5;
const PREDICATES: usize = 4;
const POINTERS: usize = 4;
const NUMBERS: [i64; 16] = [0, 1, 2, 3, 4, 7, 8, 16, 48, 64, 255, 1024, -1, -8, 0x7fff_fff0, -0x8000_0000];

/// Its entry is `k(a, b, c, width, trips, any)`.
pub struct Kernel {
    pub text: String,
    pub block: [u32; 3],
}

pub struct Launch {
    /// Random bits.
    pub memory: Vec<u8>,
    /// Where `a`, `b` and `c` start in it.
    pub buffers: [u64; 3],
    /// `width`, `trips` and `any`.
    pub scalars: [u32; 3],
}

impl Launch {
    /// With buffers that lie apart, that are one, and that overlap; and with full and ragged rows.
    pub fn several(seed: u64) -> [Self; 3] {
        let mut random = Rng::with_seed(seed);
        [([0, ROWS, 2 * ROWS], THREADS, 2), ([0, 0, 0], 37, 3), ([2, 0, 1], 5, seed as u32 % 2)].map(
            |(rows, width, trips)| {
                let mut memory = vec![0; (3 * ROWS * ROW_BYTES) as usize];
                random.fill(&mut memory);
                Self {
                    memory,
                    buffers: rows.map(|row| row * ROW_BYTES),
                    scalars: [width, trips, random.u32(..)],
                }
            },
        )
    }
}

impl Kernel {
    pub fn random(seed: u64) -> Self {
        let mut writer = Writer::new(seed);
        writer.statements(24, Place { loops: 0, is_divergent: false });
        writer.finish()
    }

    /// Of integer instructions alone.
    #[allow(dead_code, reason = "only some of those who use this file need it")]
    pub fn of_arithmetic(seed: u64) -> Self {
        let mut writer = Writer::new(seed);
        for row in 0..16 {
            (0..5).for_each(|_| writer.integer());
            writer.add(&format!(
                "st.global.v2.b32 [%c+{}], {{I, I}}; st.global.b64 [%c+{}], L;",
                row * ROW_BYTES,
                row * ROW_BYTES + 8
            ));
        }
        writer.finish()
    }
}

#[derive(Clone, Copy)]
struct Place {
    loops: usize,
    is_divergent: bool,
}

struct Writer {
    random: Rng,
    body: String,
    labels: usize,
    block: [u32; 3],
}

impl Writer {
    fn new(seed: u64) -> Self {
        let block = if seed % 5 == 4 { [8, 4, 2] } else { [THREADS, 1, 1] };
        let mut writer = Self { random: Rng::with_seed(seed), body: String::new(), labels: 0, block };
        writer.add("ld.param.u32 %width, [width]; ld.param.u32 %trips, [trips]; ld.param.u32 %any, [any]; mov.u32 %thread, %tid.x;");
        if block[1] > 1 {
            writer.add("mov.u32 %t, %tid.y; mad.lo.u32 %thread, %t, 8, %thread; mov.u32 %t, %tid.z; mad.lo.u32 %thread, %t, 32, %thread;");
        }
        writer.add("setp.lt.u32 %inside, %thread, %width;");
        for buffer in ["a", "b", "c"] {
            writer.add(&format!(
                "ld.param.u64 %{buffer}, [{buffer}]; mad.wide.u32 %{buffer}, %thread, 16, %{buffer};"
            ));
        }
        (0..FLOATS).for_each(|it| writer.add(&format!("mov.f32 %f{it}, 0f3F{it:02X}0000;")));
        (0..WORDS)
            .for_each(|it| writer.add(&format!("ld.global.b32 %w{it}, [%a+{}];", it as u64 * ROW_BYTES)));
        (0..INTEGERS).for_each(|it| {
            writer.one_of(&[&format!("shl.b32 %i{it}, %thread, S;"), &format!("and.b32 %i{it}, %any, N;")])
        });
        (0..LONGS).for_each(|it| writer.add(&format!("mul.wide.s32 %l{it}, I, N;")));
        (0..PREDICATES).for_each(|it| writer.add(&format!("setp.lt.s32 %p{it}, I, N;")));
        (0..POINTERS).for_each(|it| {
            writer.one_of(&[&format!("add.s64 %q{it}, %a, R;"), &format!("add.s64 %q{it}, %b, R;")])
        });
        writer
    }

    fn finish(mut self) -> Kernel {
        let floats = (0..FLOATS).map(|it| format!("b32 [%c+@], %f{it}"));
        let integers = (0..INTEGERS).map(|it| format!("b32 [%c+@], %i{it}"));
        for (row, store) in
            (16..).zip(floats.chain(integers).chain((0..LONGS).map(|it| format!("b64 [%c+@], %l{it}"))))
        {
            self.body += &format!("st.global.{};\n", store.replace('@', &(row * ROW_BYTES).to_string()));
        }
        let [x, y, z] = self.block;
        let text = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n\
             .visible .entry k(.param .u64 a, .param .u64 b, .param .u64 c, .param .u32 width, .param .u32 trips, .param .u32 any)\n\
             .reqntid {x}, {y}, {z}\n{{\n.shared .align 16 .b8 exchange[{ROW_BYTES}];\n\
             .reg .b32 %width, %trips, %any, %thread, %t, %n<2>, %w<{WORDS}>, %i<{INTEGERS}>;\n.reg .f32 %f<{FLOATS}>;\n.reg .b16 %h<2>;\n\
             .reg .b64 %a, %b, %c, %at, %l<{LONGS}>, %q<{POINTERS}>;\n.reg .pred %inside, %more, %p<{PREDICATES}>;\n{}ret;\n}}\n",
            self.body
        );
        Kernel { text, block: self.block }
    }

    /// A capital letter stands for any register of a kind, a number (`N`), a shift (`S`), a row's offset (`R`) or a guard (`G`).
    fn add(&mut self, template: &str) {
        let mut is_in_a_word = false;
        for character in template.chars() {
            let random = &mut self.random;
            let mut register = |name: char, count: usize| format!("%{name}{}", random.usize(..count));
            self.body += &match character {
                _ if is_in_a_word => character.to_string(),
                'F' => register('f', FLOATS),
                'W' => register('w', WORDS),
                'I' => register('i', INTEGERS),
                'L' => register('l', LONGS),
                'P' => register('p', PREDICATES),
                'Q' => register('q', POINTERS),
                'N' => NUMBERS[random.usize(..NUMBERS.len())].to_string(),
                'S' => [0, 1, 2, 3, 4, 6, 12, 26, 31][random.usize(..9)].to_string(),
                'R' => (random.u64(..4) * ROW_BYTES).to_string(),
                'G' => ["", "", "", "@%p0", "@!%p1", "@%inside"][random.usize(..6)].into(),
                ';' => ";\n".into(),
                _ => character.to_string(),
            };
            is_in_a_word = character.is_ascii_alphanumeric();
        }
    }

    fn one_of(&mut self, templates: &[&str]) {
        let template = templates[self.random.usize(..templates.len())];
        self.add(template);
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("at{}", self.labels)
    }

    fn statements(&mut self, count: usize, place: Place) {
        for _ in 0..count {
            match self.random.usize(..18) {
                0..3 => (0..4).for_each(|_| self.integer()),
                3..6 => (0..6).for_each(|_| self.float()),
                6..9 => self.access(),
                9 | 10 => self.tile(place),
                11 if !place.is_divergent => self.exchange(),
                12 | 13 if place.loops < 2 && !place.is_divergent => self.a_loop(place),
                14 => self.choice(),
                15 if count > 3 => self.branch(place),
                16 => self.oddity(),
                _ => self.float(),
            }
        }
    }

    fn integer(&mut self) {
        self.one_of(&[
            "G add.s32 I, I, I;",
            "add.s32 I, I, N;",
            "sub.s32 I, I, I;",
            "neg.s32 I, I;",
            "mul.lo.s32 I, I, I;",
            "mad.lo.s32 I, I, N, I;",
            "shl.b32 I, I, S;",
            "shr.u32 I, I, S;",
            "shr.s32 I, I, S;",
            "and.b32 I, I, N;",
            "and.b32 I, I, I;",
            "or.b32 I, I, N;",
            "or.b32 I, I, I;",
            "xor.b32 I, I, N;",
            "xor.b32 I, I, I;",
            "bfe.u32 I, I, S, S;",
            "selp.b32 I, I, N, P;",
            "G setp.lt.s32 P, I, I;",
            "and.pred P, P, P;",
            "mov.b32 I, N;",
            "mov.b32 I, %thread;",
            "mov.b32 I, %any;",
            "mov.b32 I, W;",
            "cvt.s64.s32 L, I;",
            "cvt.u64.u32 L, I;",
            "cvt.s64.s32 L, L;",
            "cvt.u32.u64 I, L;",
            "mul.wide.s32 L, I, I;",
            "mul.wide.u32 L, I, I;",
            "mad.wide.s32 L, I, N, L;",
            "mad.wide.u32 L, I, N, L;",
            "add.s64 L, L, N;",
            "G sub.s64 L, L, L;",
            "mul.lo.s64 L, L, L;",
            "shl.b64 L, L, S;",
            "shr.s64 L, L, S;",
            "or.b64 L, L, N;",
            "xor.b64 L, L, L;",
            "and.b64 L, L, N;",
        ]);
    }

    fn float(&mut self) {
        self.one_of(&[
            "G add.rn.f32 F, F, F;",
            "mul.rn.f32 F, F, F;",
            "fma.rn.f32 F, F, F, F;",
            "mov.f32 F, F;",
            "cvt.rn.f32.s32 F, I;",
            "selp.f32 F, F, 0f00000000, P;",
            "setp.lt.f32 P, F, F;",
            "mov.b32 {%h0, %h1}, W; cvt.f32.bf16 F, %h0; cvt.f32.bf16 F, %h1;",
        ]);
    }

    fn access(&mut self) {
        self.one_of(&[
            "G ld.global.v4.b32 {%w0, %w1, %w2, %w3}, [Q+R];",
            "mov.b32 %w4, 0; mov.b32 %w5, 0; @%inside ld.global.v2.b32 { %w4, %w5 }, [ Q + 8 ];",
            "ld.global.s8 I, [Q+3];", "ld.global.u16 %h0, [Q+6]; cvt.f32.bf16 F, %h0;", "ld.u32 W, [Q+4];",
            "G st.global.v4.f32 [Q+R], {F, F, F, F};", "G st.global.b32 [%c+R], I;", "st.b64 [Q], L;",
            "and.b32 %t, I, 3; shl.b32 %t, %t, 10; or.b32 %t, %t, 4; cvt.s64.s32 %at, %t; add.s64 %at, %at, Q; ld.global.f32 F, [%at+8];",
        ]);
    }

    /// Halves are converted and used, and used again after other work.
    fn tile(&mut self, place: Place) {
        let first = self.random.usize(..FLOATS - 16);
        self.add("ld.global.v4.b32 {%w4, %w5, %w6, %w7}, [Q+R];");
        for (word, low) in (4..8).zip((first..).step_by(2)) {
            let high = low + 1;
            self.add(&format!(
                "mov.b32 {{%h0, %h1}}, %w{word}; cvt.f32.bf16 %f{low}, %h0; cvt.f32.bf16 %f{high}, %h1;"
            ));
            self.add(&format!(
                "mul.rn.f32 %f{low}, %f{low}, %f27; fma.rn.f32 %f26, %f{low}, %f{high}, %f26;"
            ));
        }
        self.add("mov.u32 %t, exchange; mad.lo.u32 %t, %thread, 16, %t; st.shared.f32 [%t+4], %f26;");
        self.add(if place.is_divergent || self.labels.is_multiple_of(2) { "" } else { "bar.sync 0;" });
        self.add("st.shared.f32 [%t+8], F; ld.shared.f32 %f25, [%t+4];");
        (first..first + 8)
            .for_each(|it| self.add(&format!("fma.rn.f32 %f{0}, %f{it}, %f25, %f{0};", it + 8)));
    }

    fn exchange(&mut self) {
        self.one_of(&[
            "shfl.sync.bfly.b32 F, F, 4, 31, -1;",
            "mov.u32 %t, exchange; mad.lo.u32 %t, %thread, 16, %t; st.shared.f32 [%t], F; bar.sync 0; \
             xor.b32 %t, %thread, 33; shl.b32 %t, %t, 4; mov.u32 %w7, exchange; add.s32 %t, %t, %w7; mov.b32 %w7, 0; \
             ld.shared.f32 F, [%t]; bar.sync 0;",
        ]);
    }

    /// Its pointers move on by a row in each trip, and start anew after it.
    fn a_loop(&mut self, place: Place) {
        let (top, end, counter) = (self.label(), self.label(), format!("%n{}", place.loops));
        self.add(&format!("mov.u32 {counter}, 0; setp.eq.u32 %more, %trips, 0; @%more bra {end}; {top}:"));
        self.add("ld.global.v2.b32 {%w0, %w1}, [Q];");
        self.statements(6, Place { loops: place.loops + 1, ..place });
        (0..POINTERS).for_each(|it| {
            self.add(&format!("add.s64 %q{it}, %q{it}, {};", ROW_BYTES * (1 + it as u64 / 3)))
        });
        self.add(&format!("add.s32 %i0, %i0, 8; add.s32 %i1, %i1, 8; add.s32 {counter}, {counter}, 1;"));
        self.add(&format!("setp.lt.u32 %more, {counter}, %trips; @%more bra {top}; {end}:"));
        (0..POINTERS).for_each(|it| {
            self.one_of(&[&format!("add.s64 %q{it}, %a, R;"), &format!("mov.b64 %q{it}, %b;")])
        });
    }

    /// With pure arms, which may write the predicate that chose them.
    fn choice(&mut self) {
        let (other, end) = (self.label(), self.label());
        self.add(&format!("@P bra {other};"));
        self.float();
        self.integer();
        self.add(&format!("bra.uni {end}; {other}:"));
        (0..self.random.usize(..3)).for_each(|_| self.integer());
        self.add(&format!("{end}:"));
    }

    fn branch(&mut self, place: Place) {
        let (first, second, end) = (self.label(), self.label(), self.label());
        let by_a_table = format!(
            "and.b32 %t, I, 1; table{end}: .branchtargets {first}, {second}; brx.idx %t, table{end};"
        );
        self.one_of(&[&by_a_table, &format!("@!P bra {second};")]);
        for (label, jump) in [(first, format!("bra {end};")), (second, String::new())] {
            self.add(&format!("{label}:"));
            self.statements(2, Place { is_divergent: true, ..place });
            self.add(&jump);
        }
        self.add(&format!("{end}:"));
    }

    fn oddity(&mut self) {
        self.one_of(&[
            "{ .reg .b32 %t; .reg .pred go; and.b32 %t, I, 3; again: add.s32 %i2, %i2, 5; sub.s32 %t, %t, 1; \
             setp.gt.s32 go, %t, 0; @go bra again; }",
            "add.cc.u32 I, I, I; xor.b32 I, I, N; addc.u32 I, I, 0;",
            "vadd.u32.u32.u32 %i9, %i9, %w7;",
            "atom.global.add.u32 I, [Q+12], I;",
        ]);
    }
}
