//! Cuts a source file into tokens, and those into statements.

use tilespill_ptx::pattern;

/// No statement of a kernel is longer. One that is, such as a table of constants, is passed over.
const MOST_TOKENS: usize = 600;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Python,
    Cpp,
    Rust,
    Ptx,
}

impl Syntax {
    /// By a file's extension. A cubin may name any file, and no other kind is ever opened.
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "rs" => Self::Rust,
            "ptx" => Self::Ptx,
            "cu" | "cuh" | "h" | "hh" | "hpp" | "hxx" | "c" | "cc" | "cpp" | "cxx" | "inl" | "inc" => {
                Self::Cpp
            }
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

impl Token<'_> {
    pub fn is_a_name(&self) -> bool {
        const KEYWORDS: [&str; 10] =
            ["let", "mut", "ref", "auto", "self", "this", "for", "in", "unsafe", "_"];
        self.text.starts_with(|first: char| {
            first.is_alphabetic() || matches!(first, '_' | '%') && self.text != "%"
        }) && !self.text.ends_with('=')
            && !KEYWORDS.contains(&self.text)
    }

    pub fn assigns(&self) -> bool {
        self.text.ends_with('=') && !matches!(self.text, "==" | "!=" | "<=" | ">=" | "..=")
    }
}

/// A simple statement, or the head of a compound one.
pub struct Piece<'a> {
    /// At least one.
    pub tokens: Vec<Token<'a>>,
    /// The blocks round it. Python's are not counted.
    pub depth: usize,
    pub opens_a_block: bool,
}

/// The tokens that no brackets hold, with the outermost brackets that open, and the first that closes more than was opened.
pub fn top_level(tokens: &[Token<'_>]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&at| {
        let was_outside = depth == 0;
        depth += bracket(tokens[at].text);
        was_outside
    })
}

fn bracket(text: &str) -> i32 {
    match text {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// Comments, strings and directives are dropped. PTX's registers lose their numbers, so that `%acc7` is `%acc`.
fn tokens(text: &str, syntax: Syntax) -> Vec<Token<'_>> {
    macro_rules! after {
        ($dropped:literal) => {
            pattern!(concat!(
                "(",
                $dropped,
                r#"|"(?:[^"\\\n]|\\(?s:.))*")|(?-u:[A-Za-z_]\w*|[0-9]\w*(?:\.[0-9]\w*)?)"#,
                r"|\.\.=?|::|->|=>|(?:<<|>>|//|\*\*|[-+*/%&|^@<>=!])=|>>|\n|\S"
            ))
        };
    }
    let token = match syntax {
        Syntax::Python => after!(r#"#[^\n]*|\\\r?\n|'''(?s:.*?)'''|"""(?s:.*?)"""|'(?:[^'\\\n]|\\.)*'"#),
        Syntax::Cpp => after!(r"//[^\n]*|/\*(?s:.*?)\*/|#(?:\\\r?\n|[^\n])*|'(?:[^'\\\n]|\\.)'"),
        Syntax::Rust => after!(r"//[^\n]*|/\*(?s:.*?)\*/|#!?\[[^\n]*?\]|'(?:[^'\\\n]|\\.)'|'\w+:?"),
        Syntax::Ptx => {
            pattern!(r"(//[^\n]*|/\*(?s:.*?)\*/|\.loc\s[^\n]*|[$\w]+:\s|@!?%?\w+)|%[A-Za-z_]+|[\w.:$]+|\n|\S")
        }
    };
    let mut line = 1;
    let mut tokens = Vec::new();
    for found in token.find_iter(text).map(|found| found.as_str()) {
        let is_dropped = match syntax {
            _ if found.len() == 1 => found == "\n" && syntax != Syntax::Python,
            Syntax::Python => found.starts_with(['#', '\\', '\'', '"']),
            Syntax::Ptx => {
                found.starts_with(['/', '@'])
                    || found.starts_with(".loc\t")
                    || found.ends_with(char::is_whitespace)
            }
            Syntax::Cpp | Syntax::Rust => {
                found.starts_with(['#', '\'', '"']) || matches!(found.get(..2), Some("//" | "/*"))
            }
        };
        if !is_dropped {
            tokens.push(Token { text: found, line });
        }
        line += found.bytes().filter(|&byte| byte == b'\n').count() as u32;
    }
    tokens
}

pub fn pieces(text: &str, syntax: Syntax) -> Vec<Piece<'_>> {
    let tokens = tokens(text, syntax);
    let mut cutter = Cutter::default();
    for (at, &token) in tokens.iter().enumerate() {
        let is_outside = cutter.brackets == 0;
        let starts_with =
            |words: &[&str]| cutter.current.first().is_some_and(|first| words.contains(&first.text));
        match (token.text, syntax) {
            ("\n", _) if !is_outside => {}
            ("\n" | ";", _) if is_outside => cutter.cut(false),
            (":", Syntax::Python)
                if is_outside && starts_with(&["def", "for", "while", "if", "elif", "else", "with"]) =>
            {
                cutter.cut(true);
            }
            ("{", Syntax::Cpp | Syntax::Rust)
                if !cutter.is_in_an_expression() || holds_statements(&tokens[at + 1..]) =>
            {
                cutter.cut(true);
                cutter.outer_brackets.push(std::mem::take(&mut cutter.brackets));
            }
            ("{" | "}", Syntax::Ptx)
                if cutter.current.first().is_none_or(|first| first.text.starts_with('.')) =>
            {
                cutter.cut(false);
            }
            ("}", Syntax::Cpp | Syntax::Rust) if is_outside => {
                cutter.cut(false);
                cutter.brackets = cutter.outer_brackets.pop().unwrap_or_default();
            }
            ("else" | "do", Syntax::Cpp) if cutter.current.is_empty() => {}
            (")", Syntax::Cpp) if cutter.brackets == 1 && starts_with(&["for", "while", "if"]) => {
                cutter.brackets = 0;
                cutter.cut(true);
                cutter.awaits_a_body = true;
            }
            _ => {
                cutter.brackets = cutter.brackets.saturating_add_signed(bracket(token.text));
                cutter.current.push(token);
            }
        }
    }
    cutter.cut(false);
    cutter.pieces
}

#[derive(Default)]
struct Cutter<'a> {
    pieces: Vec<Piece<'a>>,
    current: Vec<Token<'a>>,
    /// Those that are open in the current block, and in each block round it.
    brackets: u32,
    outer_brackets: Vec<u32>,
    /// The last piece was the head of a statement whose body needs no braces.
    awaits_a_body: bool,
}

impl Cutter<'_> {
    fn cut(&mut self, opens_a_block: bool) {
        let tokens = std::mem::take(&mut self.current);
        let depth = self.outer_brackets.len() + usize::from(std::mem::take(&mut self.awaits_a_body));
        if (1..=MOST_TOKENS).contains(&tokens.len()) {
            self.pieces.push(Piece { tokens, depth, opens_a_block });
        }
    }

    fn is_in_an_expression(&self) -> bool {
        self.brackets > 0 || top_level(&self.current).any(|at| self.current[at].assigns())
    }
}

/// Whether the braces that have just opened hold a semicolon.
fn holds_statements(rest: &[Token<'_>]) -> bool {
    let rest = &rest[..rest.len().min(MOST_TOKENS)];
    top_level(rest).map(|at| rest[at].text).find(|text| matches!(*text, ";" | "}")) != Some("}")
}

/// The registers of an instruction's first operand, if their author has named them.
pub fn written_by_ptx<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    let first_operand = &tokens[..top_level(tokens).find(|&at| tokens[at].text == ",").unwrap_or(0)];
    let is_an_address = first_operand.iter().any(|token| token.text == "[");
    let is_a_compilers =
        |name: &str| matches!(name, "%r" | "%rd" | "%rs" | "%rq" | "%f" | "%fd" | "%h" | "%hh" | "%p");
    let register = first_operand.iter().map(|token| token.text).find(|text| text.starts_with('%'));
    register.filter(|name| !is_an_address && !is_a_compilers(name)).into_iter()
}
