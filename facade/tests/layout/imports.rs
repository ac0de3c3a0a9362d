//! Reads a crate's source, and finds the modules that each of its files uses.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A path from the crate's root, such as `["server", "http1"]`.
pub(crate) type ItemPath = Vec<String>;

/// An item that a file names, in a `use`, a type, a call or a macro.
struct Reference {
    /// `None` for an item of another crate.
    path: Option<ItemPath>,
    /// The name that a `use` gives it.
    imported_as: Option<String>,
}

/// The files of one crate, by their modules.
#[derive(Default)]
pub(crate) struct Crate(BTreeMap<ItemPath, Vec<Reference>>);

impl Crate {
    /// Reads the library in `folder`, which is relative to the repository's root.
    pub(crate) fn read(folder: &str) -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder).join("src");
        let (mut files, mut pending) = (Self::default(), vec![src.clone()]);
        while let Some(path) = pending.pop() {
            if path.is_dir() && path != src.join("bin") {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|it| it == "rs") {
                let name = path.strip_prefix(&src).unwrap().to_str().unwrap();
                files.add(name, &fs::read_to_string(&path).unwrap());
            }
        }
        files
    }

    /// `file` is relative to src/.
    pub(crate) fn add(&mut self, file: &str, source: &str) {
        let names = file.trim_end_matches(".rs").split('/');
        let module: ItemPath =
            names.filter(|name| !["mod", "lib"].contains(name)).map(String::from).collect();
        let code = tokens(source.parse().unwrap());
        let declarations = code.windows(2).filter(|pair| is(&pair[0], "mod"));
        let children = declarations.map(|pair| pair[1].to_string()).collect();
        let mut scanner = Scanner { module: module.clone(), children, found: Vec::new() };
        scanner.scan(&code);
        self.0.insert(module, scanner.found);
    }

    pub(crate) fn modules(&self) -> impl Iterator<Item = &ItemPath> {
        self.0.keys()
    }

    /// The items of this crate that `module` names.
    pub(crate) fn items_used_by(&self, module: &ItemPath) -> impl Iterator<Item = &ItemPath> {
        self.0[module].iter().filter_map(|reference| reference.path.as_ref())
    }

    /// The module whose file defines `item`, behind any re-exports. `None` if another crate does.
    pub(crate) fn origin(&self, item: &[String]) -> Option<&ItemPath> {
        let mut prefixes = (0..=item.len()).rev().map(|length| &item[..length]);
        let (module, references) = prefixes.find_map(|prefix| self.0.get_key_value(prefix))?;
        let Some((name, rest)) = item[module.len()..].split_first() else { return Some(module) };
        let import = references.iter().find(|it| it.imported_as.as_ref() == Some(name));
        match import.map(|import| import.path.as_deref()) {
            Some(Some(path)) if !item.starts_with(path) => self.origin(&[path, rest].concat()),
            Some(None) => None,
            _ => Some(module),
        }
    }
}

struct Scanner {
    /// The module that is being read, which may be inside the file's own.
    module: ItemPath,
    /// The modules that the file declares.
    children: Vec<String>,
    found: Vec<Reference>,
}

impl Scanner {
    fn scan(&mut self, code: &[TokenTree]) {
        let mut position = 0;
        while let Some(token) = code.get(position) {
            let (before, rest) = (&code[..position], &code[position + 1..]);
            if is(token, "use") {
                let length = rest.iter().position(|token| is(token, ";")).unwrap_or(0);
                self.start_path(&rest[..length], true);
                position += length;
            } else if let TokenTree::Group(group) = token {
                let outer = self.module.clone();
                if let [.., keyword, name] = before
                    && is(keyword, "mod")
                {
                    self.module.push(name.to_string());
                }
                self.scan(&tokens(group.stream()));
                self.module = outer;
            } else if is_separator(rest) && !is_separator(&before[position.saturating_sub(2)..]) {
                self.start_path(&code[position..], false);
            }
            position += 1;
        }
    }

    fn start_path(&mut self, code: &[TokenTree], is_import: bool) {
        if let Some(branches) = branches(code) {
            for branch in branches {
                self.start_path(&branch, is_import);
            }
        } else if let Some(first) = code.first().map(TokenTree::to_string) {
            let is_local =
                ["crate", "self", "super"].contains(&&*first) || self.children.contains(&first);
            self.follow_path(code, is_local.then(|| self.module.clone()), is_import);
        }
    }

    fn follow_path(&mut self, code: &[TokenTree], mut path: Option<ItemPath>, is_import: bool) {
        if let Some(branches) = branches(code) {
            for branch in branches {
                self.follow_path(&branch, path.clone(), is_import);
            }
            return;
        }
        let Some((segment, rest)) = code.split_first() else { return };
        if let Some(path) = &mut path {
            match &*segment.to_string() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
        }
        if is_separator(rest) {
            return self.follow_path(&rest[2..], path, is_import);
        }
        // The last word is the name, with or without `as`.
        let imported_as = code.last().filter(|_| is_import).map(TokenTree::to_string);
        self.found.push(Reference { path, imported_as });
    }
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// Whether `code` starts with `::`.
fn is_separator(code: &[TokenTree]) -> bool {
    matches!(code, [a, b, ..] if is(a, ":") && is(b, ":"))
}

/// The parts of `{a, b::c}`, if `code` starts with braces.
fn branches(code: &[TokenTree]) -> Option<Vec<Vec<TokenTree>>> {
    match code.first()? {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
            Some(tokens(group.stream()).split(|token| is(token, ",")).map(<[_]>::to_vec).collect())
        }
        _ => None,
    }
}
