//! What the TTIR leaves open.

/// How to lower a kernel. [`Options::for_sm`] gives the choices that match Triton's own PTX.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The 90 of sm_90. Hints are addressed to one architecture.
    pub sm: u32,
    /// The blocks that an SM should hold.
    pub occupancy: Option<u32>,
    /// The blocks of a cluster.
    pub num_ctas: u32,
    /// The warps that compute, as opposed to those that tileiras adds to fetch.
    pub worker_warps: Option<u32>,
    /// Triton's option of that name, which is not written in the TTIR.
    pub num_stages: u32,
    /// Whether `/`, `tl.exp` and `tl.sqrt` are approximate, as they are in Triton's PTX.
    pub approx: bool,
    /// Where denormals become zero.
    pub flush: Flush,
    /// The promise that nothing is written through one parameter and read through another. [`Rule::Prefetch`] needs it.
    pub no_alias: bool,
    /// How the descriptors that the host makes pad. If that is not known, a load of floats through one is refused.
    pub host_padding: Option<Padding>,
    /// Rules that are left out, so that their effect can be measured.
    pub left_out: Vec<Rule>,
}

/// What a load through a descriptor gives outside its tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    /// Triton's default.
    Zero,
    /// `padding="nan"`.
    Nan,
}

impl Padding {
    /// Triton's words for them.
    pub const NAMES: [&str; 2] = ["zero", "nan"];

    /// The padding of one of [`Padding::NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|index| [Self::Zero, Self::Nan][index])
    }
}

/// Where denormal f32 values become zero, from the fewest places to the most.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Flush {
    /// As under Triton's `enable_reflect_ftz=False`.
    Nowhere,
    /// In the functions that Triton takes from libdevice, which is its default.
    InLibdevice,
    /// In every operation that has the choice.
    Everywhere,
}

/// Something that the lowering tells tileiras, because Triton's PTX back end knows or does it too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Which pointers and integers are multiples of what.
    Divisibility,
    /// Which integers are not negative.
    Signs,
    /// `num_stages`, as the latency of loads and stores.
    Latency,
    /// A product and the sum that it feeds become one fused multiply-add.
    Fusion,
    /// A loop of products may fetch ahead, under [`Options::no_alias`].
    Prefetch,
}

impl Rule {
    /// Each rule, in the order of [`Rule::NAMES`].
    pub const ALL: [Self; 5] = [Self::Divisibility, Self::Signs, Self::Latency, Self::Fusion, Self::Prefetch];
    /// What users call them.
    pub const NAMES: [&str; 5] = ["divisibility", "signs", "latency", "fusion", "prefetch"];

    /// The rule of one of [`Rule::NAMES`].
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|index| Self::ALL[index])
    }
}

impl Options {
    /// No hints, and Triton's defaults.
    pub fn for_sm(sm: u32) -> Self {
        Self {
            sm,
            occupancy: None,
            num_ctas: 1,
            worker_warps: None,
            num_stages: 3,
            approx: true,
            flush: Flush::InLibdevice,
            no_alias: false,
            host_padding: None,
            left_out: Vec::new(),
        }
    }
}
