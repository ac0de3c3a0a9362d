//! Turns bytes into a tree of elements that know their lines.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use xmlparser::{ElementEnd, Token, Tokenizer};

use crate::diagnostic::{Diagnostic, Location, shorten};

/// roxmltree recurses once for each level.
const MAX_DEPTH: usize = 64;
/// roxmltree compares each attribute of an element with all the others.
const MAX_ATTRIBUTES: usize = 32;
/// roxmltree copies the namespaces in scope for each element that declares one.
const MAX_NAMESPACES: usize = 32;
/// Elements whose text no message may quote.
const SECRET_ELEMENTS: [&str; 4] = ["secret", "password", "sender-password", "alert-webhook"];
const ESCAPE_FIX: &str = "in text, write `&` as `&amp;` and `<` as `&lt;`";

/// An element, by its local name.
pub(crate) struct Element {
    pub(crate) name: String,
    pub(crate) location: Location,
    /// Its own text, joined across comments.
    pub(crate) text: String,
    /// Its attributes that are in no namespace.
    pub(crate) attributes: Vec<(String, String)>,
    pub(crate) children: Vec<Element>,
    /// Whether its attributes have been compared with those that it may have.
    pub(crate) attributes_checked: Cell<bool>,
    /// The name that it was reported to be a misspelling of.
    pub(crate) meant: Cell<Option<&'static str>>,
}

impl Element {
    /// Puts a fragment in the parent that it would have in a whole file.
    pub(crate) fn wrapped_in(self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            location: self.location.clone(),
            text: String::new(),
            attributes: Vec::new(),
            children: vec![self],
            attributes_checked: Cell::default(),
            meant: Cell::default(),
        }
    }
}

/// Returns the root element.
pub(crate) fn parse(file: &Path, bytes: &[u8]) -> Result<Element, Diagnostic> {
    let text = decode(bytes);
    let source = Source::new(file, &text);
    source.check_shape()?;
    let document = roxmltree::Document::parse(&text).map_err(|error| source.explain(&error))?;
    Ok(source.element(document.root_element()))
}

/// Finds the first element of a name in a file that we do not check, and that may have a DTD.
/// If the file is malformed, any mention of the name counts.
pub(crate) fn find(file: &Path, bytes: &[u8], name: &str) -> Option<Location> {
    let text = decode(bytes);
    let found = Tokenizer::from(&*text).find_map(|token| match token {
        Ok(Token::ElementStart { local, span, .. }) if local == name => Some(Some(span.start())),
        Ok(_) => None,
        Err(_) => Some(text.find(name)),
    });
    let offset = found.flatten()?;
    Some(Source::new(file, &text).at(offset))
}

/// The name and place of the root element, even in a file that has a DTD or is malformed later on.
pub(crate) fn root(file: &Path, bytes: &[u8]) -> Option<(String, Location)> {
    let text = decode(bytes);
    let (name, offset) =
        Tokenizer::from(&*text).map_while(Result::ok).find_map(|token| match token {
            Token::ElementStart { local, span, .. } => Some((local.to_string(), span.start())),
            _ => None,
        })?;
    Some((name, Source::new(file, &text).at(offset)))
}

/// A byte order mark overrides the declaration. Malformed bytes become U+FFFD, which does no harm
/// in a comment and is refused in a value.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    xmldecl::parse(bytes).unwrap_or(encoding_rs::UTF_8).decode(bytes).0
}

struct Source<'a> {
    file: Rc<Path>,
    text: &'a str,
    /// roxmltree would count lines from the start of the text for each element.
    line_ends: Vec<usize>,
}

struct OpenTag<'a> {
    name: &'a str,
    offset: usize,
    attributes: usize,
    namespaces_in_scope: usize,
}

impl<'a> Source<'a> {
    fn new(file: &Path, text: &'a str) -> Self {
        let line_ends = text
            .match_indices(['\n', '\r'])
            .map(|(offset, _)| offset)
            .filter(|&offset| !text[offset..].starts_with("\r\n"))
            .collect();
        Self { file: file.into(), text, line_ends }
    }

    fn at(&self, offset: usize) -> Location {
        self.on_line(self.line_ends.partition_point(|&end| end < offset) + 1)
    }

    fn on_line(&self, line: usize) -> Location {
        Location { file: Rc::clone(&self.file), line }
    }

    /// Checks the limits, and that tags pair up, with a tokenizer that does not recurse.
    fn check_shape(&self) -> Result<(), Diagnostic> {
        let mut open: Vec<OpenTag<'a>> = Vec::new();
        let (mut has_root, mut has_comment, mut offset) = (false, false, 0);
        for token in Tokenizer::from(self.text) {
            let token = token.map_err(|error| self.malformed(offset, &open, &error))?;
            offset = token.span().end();
            match token {
                Token::ElementStart { local, span, .. } => {
                    has_root = true;
                    self.open_tag(&mut open, local.as_str(), span.start())?;
                }
                Token::Attribute { prefix, .. } => self.count_attribute(&mut open, &prefix)?,
                Token::ElementEnd { end: ElementEnd::Empty, .. } => drop(open.pop()),
                Token::ElementEnd { end: ElementEnd::Close(_, name), span } => {
                    if let Some(tag) = open.pop().filter(|tag| tag.name != name.as_str()) {
                        return Err(self.mismatch(&tag, &name, span.start()));
                    }
                }
                Token::DtdStart { span, .. } | Token::EmptyDtd { span, .. } => {
                    let fix = "remove it: DTDs and their entities are not read";
                    return Err(self.at(span.start()).diagnostic("the file has a <!DOCTYPE>", fix));
                }
                Token::Comment { .. } => has_comment = true,
                _ => {}
            }
        }
        match open.last() {
            Some(tag) => Err(self.unclosed(tag)),
            None if has_root => Ok(()),
            None => Err(self.rootless(has_comment)),
        }
    }

    fn open_tag(
        &self,
        open: &mut Vec<OpenTag<'a>>,
        name: &'a str,
        offset: usize,
    ) -> Result<(), Diagnostic> {
        if open.len() == MAX_DEPTH {
            let cause = format!("elements nest deeper than the limit of {MAX_DEPTH}");
            return Err(self.at(offset).diagnostic(cause, "look for tags that are never closed"));
        }
        let namespaces_in_scope = open.last().map_or(0, |parent| parent.namespaces_in_scope);
        open.push(OpenTag { name, offset, attributes: 0, namespaces_in_scope });
        Ok(())
    }

    fn count_attribute(&self, open: &mut [OpenTag<'_>], prefix: &str) -> Result<(), Diagnostic> {
        let Some(tag) = open.last_mut() else { return Ok(()) };
        tag.attributes += 1;
        tag.namespaces_in_scope += usize::from(prefix == "xmlns");
        if tag.attributes <= MAX_ATTRIBUTES && tag.namespaces_in_scope <= MAX_NAMESPACES {
            return Ok(());
        }
        let cause = format!(
            "<{}> is past the limit of {MAX_ATTRIBUTES} attributes or {MAX_NAMESPACES} namespaces",
            shorten(tag.name)
        );
        Err(self.at(tag.offset).diagnostic(cause, "remove those that are not needed"))
    }

    fn malformed(
        &self,
        offset: usize,
        open: &[OpenTag<'_>],
        error: &xmlparser::Error,
    ) -> Diagnostic {
        if let Some(tag) = open.iter().find(|tag| SECRET_ELEMENTS.contains(&tag.name)) {
            return self.malformed_secret(tag.name, tag.offset);
        }
        let rest = self.text[offset..].trim_start_matches([' ', '\t', '\r', '\n']);
        let location = self.at(self.text.len() - rest.len());
        if rest.starts_with("<?xml") && offset == 0 && rest.len() < self.text.len() {
            let fix = "remove the blank space before `<?xml`";
            return location
                .diagnostic("the XML declaration is not at the very start of the file", fix);
        }
        let fix = match error {
            xmlparser::Error::InvalidComment(..) => {
                "end the comment with `-->`, with no `--` in it"
            }
            xmlparser::Error::InvalidAttribute(..) => {
                "end the tag with `>`, and put each \
                attribute's value in straight quotes"
            }
            xmlparser::Error::InvalidDeclaration(..) => {
                "write <?xml version=\"1.0\"?>, or remove it"
            }
            _ if open.is_empty() => "keep everything inside one root element, and save it as UTF-8",
            _ => ESCAPE_FIX,
        };
        location.diagnostic(format!("the file is not well-formed XML: {error}"), fix)
    }

    fn malformed_secret(&self, name: &str, offset: usize) -> Diagnostic {
        let fix = format!("close it with </{name}> and, {ESCAPE_FIX}");
        self.at(offset).diagnostic(format!("<{name}> is not well-formed XML"), fix)
    }

    fn mismatch(&self, tag: &OpenTag<'_>, closed: &str, offset: usize) -> Diagnostic {
        if let Some(name) = [tag.name, closed].into_iter().find(|it| SECRET_ELEMENTS.contains(it)) {
            return self.malformed_secret(name, offset);
        }
        let (name, line) = (shorten(tag.name), self.at(tag.offset).line);
        let cause = format!("</{}> does not match <{name}> of line {line}", shorten(closed));
        self.at(offset).diagnostic(cause, format!("close <{name}> with </{name}>"))
    }

    fn unclosed(&self, tag: &OpenTag<'_>) -> Diagnostic {
        let name = shorten(tag.name);
        let fix = format!("add </{name}>, or see whether the file was cut short");
        self.at(tag.offset).diagnostic(format!("<{name}> is never closed"), fix)
    }

    fn rootless(&self, has_comment: bool) -> Diagnostic {
        let (why, fix) = if has_comment {
            ("its whole content is commented out", "uncomment the root element, or delete the file")
        } else {
            ("it is empty", "write its content, or delete the file")
        };
        self.on_line(1).diagnostic(format!("the file has no root element: {why}"), fix)
    }

    fn explain(&self, error: &roxmltree::Error) -> Diagnostic {
        use roxmltree::Error::{
            MalformedEntityReference, UnknownEntityReference, UnknownNamespace,
        };
        let location = self.on_line(error.pos().row as usize);
        match error {
            // The library's words would quote the text, which may be a password.
            UnknownEntityReference(..) | MalformedEntityReference(_) => {
                location.diagnostic("an `&` starts no entity that XML knows", ESCAPE_FIX)
            }
            UnknownNamespace(prefix, _) => {
                let prefix = shorten(prefix);
                let fix = format!("add xmlns:{prefix}=\"...\" to the root element");
                location.diagnostic(format!("the prefix `{prefix}` is not declared"), fix)
            }
            _ => {
                let cause = shorten(&format!("the file is not well-formed XML: {error}"));
                location.diagnostic(cause, "correct the markup there")
            }
        }
    }

    fn element(&self, node: roxmltree::Node<'_, '_>) -> Element {
        let attributes = node.attributes().filter(|attribute| attribute.namespace().is_none());
        Element {
            name: node.tag_name().name().to_owned(),
            location: self.at(node.range().start),
            text: node.children().filter(|it| it.is_text()).filter_map(|it| it.text()).collect(),
            attributes: attributes.map(|it| (it.name().into(), it.value().into())).collect(),
            children: node
                .children()
                .filter(|child| child.is_element())
                .map(|child| self.element(child))
                .collect(),
            attributes_checked: Cell::default(),
            meant: Cell::default(),
        }
    }
}
