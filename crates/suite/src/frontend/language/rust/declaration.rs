//! Finds a function's declaration in a crate. Only its generics and the number of its parameters are needed.

use std::path::{Path, PathBuf};
use syn::{GenericParam, Item, ItemFn, ItemMod, UseTree, Visibility};
use tilespill_core::{files, text};

/// `#[path]` can lead a module back to itself.
const MOST_NESTED_MODULES: usize = 32;

pub struct Declaration {
    /// From the crate's root: `norm::forward`.
    pub path: String,
    /// Its const and type parameters, in order.
    pub generics: Vec<String>,
    pub parameters: usize,
    /// It is a kernel already, rather than a function for one to call.
    pub is_entry: bool,
    is_pub: bool,
    is_in_a_public_module: bool,
}

/// A `pub use from::name` in the public module `into`. The name may be `*`.
struct Export {
    from: String,
    name: String,
    into: Vec<String>,
}

#[derive(Default)]
struct Declarations {
    functions: Vec<Declaration>,
    exports: Vec<Export>,
}

impl Declaration {
    /// `name` is the function's path, or any end of that which no other function shares.
    pub fn find(root: &Path, name: &str) -> Result<Self, String> {
        let mut found = Declarations::default();
        let place = RustModule { path: Vec::new(), folder: root.with_file_name(""), is_public: true };
        collect(&parse(root)?, &place, root, &mut found)?;
        let all = found.functions;

        let name = name.strip_prefix("crate::").unwrap_or(name);
        let is_exact = all.iter().any(|function| function.path == name);
        let is_meant =
            |path: &str| if is_exact { path == name } else { path.ends_with(&format!("::{name}")) };
        let (mut meant, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|function| is_meant(&function.path));
        // Twins under `#[cfg]` are one function.
        meant.dedup_by(|a, b| a.path == b.path);
        if meant.len() > 1 {
            let paths: Vec<&str> = meant.iter().map(|function| function.path.as_str()).collect();
            return Err(format!("it has several `{name}`; fix: choose from {}", paths.join(", ")));
        }
        let Some(mut function) = meant.pop() else {
            let public = others.iter().filter(|function| function.is_pub);
            let fix = text::suggest(name, public.map(|function| function.path.as_str()));
            return Err(format!("it has no function `{name}`; fix: {fix}"));
        };
        let private = format!("`{}` is private; fix: make it `pub`, and each module round it", function.path);
        function.path = function.public_path(&found.exports).ok_or(private)?;
        Ok(function)
    }

    /// The path by which another crate can name it.
    fn public_path(&self, exports: &[Export]) -> Option<String> {
        if !self.is_pub {
            return None;
        }
        if self.is_in_a_public_module {
            return Some(self.path.clone());
        }
        let mut parts = self.path.rsplit("::");
        let (name, module) = (parts.next()?, parts.next()?);
        let export =
            exports.iter().find(|export| export.from == module && [name, "*"].contains(&&*export.name))?;
        Some([&export.into[..], &[name.into()]].concat().join("::"))
    }

    fn of(function: &ItemFn, place: &RustModule) -> Self {
        let signature = &function.sig;
        let mut generics = Vec::new();
        for parameter in &signature.generics.params {
            match parameter {
                GenericParam::Const(constant) => generics.push(constant.ident.to_string()),
                GenericParam::Type(kind) => generics.push(kind.ident.to_string()),
                GenericParam::Lifetime(_) => {}
            }
        }
        let abi = signature.abi.as_ref().and_then(|abi| abi.name.as_ref());
        Self {
            path: [&place.path[..], &[signature.ident.to_string()]].concat().join("::"),
            generics,
            parameters: signature.inputs.len(),
            is_entry: abi.is_some_and(|abi| abi.value().ends_with("-kernel")),
            is_pub: is_pub(&function.vis),
            is_in_a_public_module: place.is_public,
        }
    }
}

/// A module.
struct RustModule {
    path: Vec<String>,
    /// Where the files of its own modules are.
    folder: PathBuf,
    is_public: bool,
}

fn parse(file: &Path) -> Result<Vec<Item>, String> {
    let text = files::read_text(file).map_err(|error| error.one_line())?;
    let parsed =
        syn::parse_file(&text).map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
    Ok(parsed.items)
}

fn collect(items: &[Item], place: &RustModule, file: &Path, found: &mut Declarations) -> Result<(), String> {
    for item in items {
        match item {
            Item::Fn(function) => found.functions.push(Declaration::of(function, place)),
            Item::Use(import) if place.is_public && is_pub(&import.vis) => {
                collect_exports(&import.tree, "", place, &mut found.exports);
            }
            Item::Mod(module) if place.path.len() < MOST_NESTED_MODULES => {
                collect_in(module, place, file, found)?
            }
            _ => {}
        }
    }
    Ok(())
}

fn collect_in(
    module: &ItemMod,
    outer: &RustModule,
    file: &Path,
    found: &mut Declarations,
) -> Result<(), String> {
    let name = module.ident.to_string();
    let mut place = RustModule {
        folder: outer.folder.join(&name),
        is_public: outer.is_public && is_pub(&module.vis),
        path: [&outer.path[..], &[name]].concat(),
    };
    if let Some((_, items)) = &module.content {
        return collect(items, &place, file, found);
    }
    let mut candidates = vec![place.folder.with_extension("rs"), place.folder.join("mod.rs")];
    if let Some(stated) = stated_path(module) {
        candidates = vec![file.with_file_name("").join(stated)];
        place.folder = candidates[0].with_file_name("");
    }
    // rustc has built the crate, so a module with no file is one that `#[cfg]` leaves out.
    match candidates.iter().find(|candidate| candidate.is_file()) {
        Some(own_file) => collect(&parse(own_file)?, &place, own_file, found),
        None => Ok(()),
    }
}

fn collect_exports(tree: &UseTree, from: &str, place: &RustModule, exports: &mut Vec<Export>) {
    let export = |name: String| Export { from: from.into(), name, into: place.path.clone() };
    match tree {
        UseTree::Path(path) => collect_exports(&path.tree, &path.ident.to_string(), place, exports),
        UseTree::Group(group) => {
            for item in &group.items {
                collect_exports(item, from, place, exports);
            }
        }
        UseTree::Name(name) => exports.push(export(name.ident.to_string())),
        UseTree::Glob(_) => exports.push(export("*".into())),
        UseTree::Rename(_) => {}
    }
}

fn is_pub(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

/// The text of `#[path = "…"]`.
fn stated_path(module: &ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    let syn::Expr::Lit(literal) = &attribute.meta.require_name_value().ok()?.value else { return None };
    let syn::Lit::Str(text) = &literal.lit else { return None };
    Some(text.value())
}
