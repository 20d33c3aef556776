//! What each statement of a source file assigns and reads. It is no parser: it only finds candidates for a value's name,
//! and the machine code must bear one out.

use super::tokens::{self, Piece, Syntax, Token, top_level};
use std::ops::RangeInclusive;

#[derive(Debug)]
pub struct Statement {
    pub lines: RangeInclusive<u32>,
    /// The variables that it assigns, in whole or in part.
    pub targets: Vec<String>,
    /// Their new values come from their old ones.
    pub updates: bool,
    pub reads: Vec<String>,
    /// The variables that it subscripts.
    pub indexes: Vec<String>,
    /// The arrays and objects that it declares. Pointers, references and shared memory are left out.
    pub declares: Vec<String>,
    /// What it calls, if it assigns nothing; or the function that it opens.
    pub call: Option<Call>,
    pub opens_a_function: bool,
    /// A loop's or a condition's.
    pub is_a_head: bool,
    /// It is `x = tl.load(…)`, and at most converts that.
    pub only_loads: bool,
}

#[derive(Debug)]
pub struct Call {
    /// The `tile` of `tile.load(…)`.
    pub receiver: Option<String>,
    /// The names in each argument or parameter.
    pub arguments: Vec<Vec<String>>,
    /// The indices of those that are references through which a function may write.
    pub writable: Vec<usize>,
}

/// The names that a loop gives to the elements of what it goes through.
struct Binding {
    depth: usize,
    names: Vec<String>,
    reads: Vec<String>,
    changes: Vec<String>,
}

const LOOPS: [&str; 3] = ["for", "while", "loop"];
const CONDITIONS: [&str; 8] = ["if", "elif", "else", "match", "switch", "case", "with", "return"];

/// In order.
pub fn of(text: &str, syntax: Syntax) -> Vec<Statement> {
    let mut bindings = Vec::<Binding>::new();
    let mut statements = Vec::new();
    for Piece { tokens, depth, opens_a_block } in tokens::pieces(text, syntax) {
        bindings.retain(|binding| binding.depth < depth);
        let mut statement = Statement::of(without_template_parameters(&tokens), syntax, opens_a_block);
        bindings.iter().rev().for_each(|binding| binding.apply_to(&mut statement));
        if tokens[0].text == "for" && syntax != Syntax::Python {
            bindings.extend(Binding::of(&tokens, depth, syntax));
        }
        statements.push(statement);
    }
    statements
}

/// Their defaults look like assignments.
fn without_template_parameters<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut angles = 0;
    let closes_them = |&at: &usize| {
        angles += angle_brackets(tokens[at].text);
        at > 0 && angles <= 0
    };
    let end = top_level(tokens)
        .find(closes_them)
        .filter(|&end| tokens[0].text == "template" && end + 1 < tokens.len());
    &tokens[end.map_or(0, |end| end + 1)..]
}

fn only_loads(tokens: &[Token<'_>]) -> bool {
    let outline =
        Vec::from_iter(top_level(tokens).map(|at| tokens[at].text).filter(|&it| it != "(" && it != ")"));
    matches!(outline[..], [_, "=", _, ".", "load"] | [_, "=", _, ".", "load", ".", "to"])
        && tokens.iter().filter(|token| token.text == "load").count() == 1
}

fn angle_brackets(text: &str) -> i32 {
    match text {
        "<" => 1,
        ">" => -1,
        ">>" => -2,
        _ => 0,
    }
}

impl Statement {
    fn of(tokens: &[Token<'_>], syntax: Syntax, opens_a_block: bool) -> Self {
        let lines = tokens[0].line..=tokens[tokens.len() - 1].line;
        let opens_a_loop = LOOPS.contains(&tokens[0].text);
        let mut statement = Self {
            lines,
            is_a_head: opens_a_loop || (opens_a_block && CONDITIONS.contains(&tokens[0].text)),
            only_loads: syntax == Syntax::Python && only_loads(tokens),
            ..Self::blank()
        };
        let mut overwritten = Vec::new();
        if syntax == Syntax::Ptx {
            statement.targets = tokens::written_by_ptx(tokens).map(String::from).collect();
        } else if !opens_a_loop && !CONDITIONS.contains(&tokens[0].text) {
            overwritten = statement.add_assignments(tokens, syntax);
            if statement.targets.is_empty() {
                statement.call = Call::of(tokens);
                statement.opens_a_function = opens_a_block && statement.call.is_some();
                statement.targets =
                    if statement.opens_a_function { Vec::new() } else { borrowed_mutably(tokens) };
                statement.updates = !statement.targets.is_empty();
            }
            statement.declares = declared(tokens, syntax, &statement.targets);
        }
        for at in variables(tokens).filter(|at| !overwritten.contains(at)) {
            statement.reads.push(tokens[at].text.into());
        }
        let is_indexed = |&at: &usize| {
            let mut path = tokens[at + 1..].chunks(2).skip_while(|pair| pair[0].text == ".");
            path.next().is_some_and(|next| next[0].text == "[")
        };
        statement.indexes = variables(tokens).filter(is_indexed).map(|at| tokens[at].text.into()).collect();
        statement.updates |= statement.targets.iter().any(|target| statement.reads.contains(target));
        statement
    }

    /// Gives the tokens that name a target and do not read it.
    fn add_assignments(&mut self, tokens: &[Token<'_>], syntax: Syntax) -> Vec<usize> {
        let mut overwritten = Vec::new();
        let mut start = 0;
        for at in top_level(tokens) {
            let text = tokens[at].text;
            if tokens[at].assigns() {
                let targets = assigned(&tokens[start..at], syntax).into_iter().map(|target| start + target);
                let targets = Vec::from_iter(targets);
                self.targets.extend(targets.iter().map(|&target| tokens[target].text.to_owned()));
                overwritten.extend(targets.into_iter().filter(|_| text == "="));
                start = at + 1;
            } else if text == "," && syntax == Syntax::Cpp {
                start = at + 1;
            }
        }
        overwritten
    }

    fn blank() -> Self {
        Self {
            lines: 0..=0,
            targets: Vec::new(),
            updates: false,
            reads: Vec::new(),
            indexes: Vec::new(),
            declares: Vec::new(),
            call: None,
            opens_a_function: false,
            is_a_head: false,
            only_loads: false,
        }
    }
}

/// The names that are no fields. Those of `self` and `this` stand for themselves.
fn variables(tokens: &[Token<'_>]) -> impl Iterator<Item = usize> {
    let is_a_field = |at: usize| {
        at >= 2
            && matches!(tokens[at - 1].text, "." | "->")
            && !matches!(tokens[at - 2].text, "self" | "this")
    };
    (0..tokens.len()).filter(move |&at| tokens[at].is_a_name() && !is_a_field(at))
}

/// The tokens that name what the left side of an assignment changes.
fn assigned(left: &[Token<'_>], syntax: Syntax) -> Vec<usize> {
    // A type follows a colon.
    let left = &left[..top_level(left).find(|&at| left[at].text == ":").unwrap_or(left.len())];
    let outermost = Vec::from_iter(variables(left).filter(|at| top_level(left).any(|it| it == *at)));
    match left {
        // Only `*x` may change an element that a loop has named.
        [star, _] if star.text == "*" => vec![1],
        [star, ..] if star.text == "*" => Vec::new(),
        _ if outermost.is_empty() => variables(left).collect(),
        // The names of a type come first.
        _ if syntax == Syntax::Cpp => Vec::from_iter(outermost.last().copied()),
        _ => outermost,
    }
}

/// The `x` of `&mut x` and of `x.iter_mut()`.
fn borrowed_mutably(tokens: &[Token<'_>]) -> Vec<String> {
    let is_borrowed = |&at: &usize| {
        let method = tokens.get(at + 2).filter(|_| tokens[at + 1].text == ".");
        (at >= 2 && [tokens[at - 2].text, tokens[at - 1].text] == ["&", "mut"])
            || method.is_some_and(|method| method.text.ends_with("_mut"))
    };
    variables(tokens).filter(is_borrowed).map(|at| tokens[at].text.into()).collect()
}

fn declared(tokens: &[Token<'_>], syntax: Syntax, targets: &[String]) -> Vec<String> {
    let has = |text: &str| tokens.iter().any(|token| token.text == text);
    if syntax == Syntax::Rust {
        let is_an_array =
            has("from_fn") || tokens.windows(2).any(|it| it[1].text == "[" && !it[0].is_a_name());
        return if tokens[0].text == "let" && is_an_array { targets.to_vec() } else { Vec::new() };
    }
    let mut declared = Vec::new();
    let (mut has_a_type, mut is_in_a_value) = (false, false);
    for at in top_level(tokens).filter(|&at| at > 0 && syntax == Syntax::Cpp && !has("__shared__")) {
        let (before, token) = (&tokens[at - 1], &tokens[at]);
        is_in_a_value = token.assigns() || (is_in_a_value && token.text != ",");
        let ends_a_declarator =
            tokens.get(at + 1).is_none_or(|next| matches!(next.text, "[" | "=" | "," | "{"));
        let follows_a_type = before.is_a_name() || before.text == ">" || (has_a_type && before.text == ",");
        if token.is_a_name() && !is_in_a_value && ends_a_declarator && follows_a_type {
            declared.push(token.text.into());
            has_a_type = true;
        }
    }
    declared
}

impl Call {
    /// The last list in parentheses, since attributes come before a function's name.
    fn of(tokens: &[Token<'_>]) -> Option<Self> {
        let opens_a_list = |&at: &usize| {
            at > 0 && tokens[at].text == "(" && (tokens[at - 1].is_a_name() || tokens[at - 1].text == ">")
        };
        let open = top_level(tokens).filter(opens_a_list).last()?;
        let inside = &tokens[open + 1..];
        let inside = &inside[..top_level(inside).find(|&at| inside[at].text == ")").unwrap_or(inside.len())];

        let (mut arguments, mut writable) = (Vec::new(), Vec::new());
        let (mut start, mut angles) = (0, 0);
        for at in top_level(inside).chain([inside.len()]) {
            match inside.get(at).map_or(",", |token| token.text) {
                "," if angles == 0 && start < at => {
                    let argument = &inside[start..at];
                    let has = |text: &str| argument.iter().any(|token| token.text == text);
                    let is_writable = has("&") && if has(":") { has("mut") } else { !has("const") };
                    writable.extend(is_writable.then_some(arguments.len()));
                    arguments.push(variables(argument).map(|it| argument[it].text.into()).collect());
                    start = at + 1;
                }
                other => angles = (angles + angle_brackets(other)).max(0),
            }
        }
        let has_a_receiver = top_level(&tokens[..open]).any(|at| matches!(tokens[at].text, "." | "->"));
        let receiver = variables(tokens).next().filter(|_| has_a_receiver).map(|at| tokens[at].text.into());
        Some(Self { receiver, arguments, writable })
    }
}

impl Binding {
    /// Of `for (x, y) in a.iter_mut().zip(&b)`, or of `for (auto& x : a)`.
    fn of(header: &[Token<'_>], depth: usize, syntax: Syntax) -> Option<Self> {
        let (pattern, range) =
            header.split_at(header.iter().position(|token| matches!(token.text, "in" | ":"))?);
        let names =
            |tokens: &[Token<'_>]| Vec::from_iter(variables(tokens).map(|at| tokens[at].text.to_owned()));
        let changes = if syntax == Syntax::Rust { borrowed_mutably(range) } else { names(range) };
        Some(Self { depth, names: names(pattern), reads: names(range), changes })
    }

    fn apply_to(&self, statement: &mut Statement) {
        let is_bound = |name: &String| self.names.contains(name);
        if statement.reads.iter().any(is_bound) {
            statement.reads.extend_from_slice(&self.reads);
        }
        if statement.targets.iter().any(is_bound) {
            statement.targets.clone_from(&self.changes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(text: &str, syntax: Syntax) -> Vec<String> {
        let assignments = of(text, syntax).into_iter().filter(|it| !it.targets.is_empty());
        let mark = |statement: &Statement| if statement.updates { "+" } else { "" };
        assignments.map(|it| format!("{:?} {}{}", it.lines, it.targets.join(","), mark(&it))).collect()
    }

    #[test]
    fn any_text_gives_statements_in_order() {
        let tokens = [
            "a", "for", "let", "in", "def", "mut", "%r1", "=", "+=", "(", ")", "[", "]", "{", "}", "<", ">",
            ">>", ".", "*", "&", ",", ":", ";", "\n", "\"", "'", "#", "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text = Vec::from_iter((0..random.usize(..24)).map(|_| tokens[random.usize(..tokens.len())]))
                .join(" ");
            for syntax in [Syntax::Python, Syntax::Cpp, Syntax::Rust, Syntax::Ptx] {
                assert!(
                    of(&text, syntax).is_sorted_by(|one, next| one.lines.end() <= next.lines.start()),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn python_has_logical_lines_and_tuples() {
        let text = "def k(x, n=1):\n    '''a = 1\n    '''\n    m, l = f(x,\n      other=0)  # z = 2\n    acc: T = acc * m\n    \
                    if n == 1: return\n    tl.store(x, acc, mask=m)\n    for i in range(n):\n        s.t += \\\n 1\n";
        assert_eq!(targets(text, Syntax::Python), ["4..=5 m,l", "6..=6 acc+", "10..=11 s+"]);
    }

    #[test]
    fn cpp_has_declarators_headers_and_members() {
        let text = "template <int N = 2> void k(int n = 1) {\n#define A b = 1\n float a = 0, b[2] = {1, 2}; /* c = 1; */\n \
                    for (int i = 0; i < n; i++)\n  acc[i].x +=\n a;\n if (n >= 1) this->m(0) = 1; else *(p + 1) = 2;\n \
                    for (auto& v : row) v *= 2;\n}";
        assert_eq!(targets(text, Syntax::Cpp), ["3..=3 a,b", "5..=6 acc+", "7..=7 m", "8..=8 row+"]);
        let declared =
            of("float a[4], *p, s = f(x, y), t[2]; Tile<2> w; __shared__ int z[2]; a[0] = b;", Syntax::Cpp);
        assert_eq!(Vec::from_iter(declared.iter().flat_map(|it| &it.declares)), ["a", "s", "t", "w"]);
    }

    #[test]
    fn rust_assigns_through_the_names_that_a_loop_gives() {
        let text = "fn k<'a>(x: &'a mut f32) {\n let (mut a, b): ([f32; 2], u8) = unsafe { f() };\n \
                    for (row, w) in sums.iter_mut().zip(&b) {\n for s in row.iter_mut() { *s += w }\n }\n \
                    *x.add(1) = 0.0;\n scale(&mut a, b);\n}";
        assert_eq!(targets(text, Syntax::Rust), ["2..=2 a,b", "4..=4 sums+", "7..=7 a+"]);
    }
}
