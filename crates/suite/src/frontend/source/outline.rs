//! What a user's source declares.

use serde::Deserialize;
use tilespill_motifs::Params;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Outline {
    /// The names that an axis may set.
    pub constants: Vec<String>,
    /// Those of `constants` that have no value unless they are given one.
    pub required: Vec<String>,
    /// What the kernel is given at launch, where the source does not state the types.
    pub arguments: Option<Vec<OpenArgument>>,
    /// The kernel's own configs. Triton's options are named as the axes are.
    pub configs: Vec<Params>,
    /// Those of `constants` that only fill the template arguments in `kernel`, and are no macros in the file.
    pub template_arguments: Vec<String>,
    /// The GPU that a Python module is told of if it asks for one while it is imported.
    pub imported_for: u32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OpenArgument {
    pub name: String,
    /// False if an annotation or a default settles its type.
    pub needs_a_type: bool,
}

impl Outline {
    pub fn has_constant(&self, name: &str) -> bool {
        self.constants.iter().any(|constant| constant == name)
    }

    pub fn has_argument(&self, name: &str) -> bool {
        self.arguments.iter().flatten().any(|argument| argument.name == name)
    }
}

/// "did you mean …?", if one of `known` is near enough. A source may have thousands of names, so none are listed.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a String>) -> Option<String> {
    const LEAST_LIKENESS: f64 = 0.8;
    let likeness = |name: &String| strsim::jaro_winkler(&wrong.to_lowercase(), &name.to_lowercase());
    let best = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > LEAST_LIKENESS).then(|| format!("did you mean `{best}`?"))
}
