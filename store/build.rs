//! Assembles the Lua scripts, so that each file can lie under `src` beside the Rust that calls it.
//!
//! A Lua file that starts with `#!` is a script, and any other a library, which a line `--@include name` brings in once.
//! Redis makes every function of a script anew on each call, so those that it never uses are left out.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    error::Error,
    fmt::Write,
    fs,
    path::Path,
};

/// By name.
type Files = BTreeMap<String, String>;

/// A function of a library, or a line outside any.
struct Piece {
    /// It is needed only if other code that is needed has this word.
    name: Option<String>,
    code: String,
}

fn find_lua(dir: &Path, found: &mut Files) -> std::io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            find_lua(&path, found)?;
        } else if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".lua")) {
            assert!(found.insert(name.into(), fs::read_to_string(&path)?).is_none(), "two files are called {name}.lua");
        }
    }
    Ok(())
}

fn expand<'a>(text: &'a str, files: &'a Files, included: &mut HashSet<&'a str>, lines: &mut Vec<&'a str>) {
    for line in text.lines() {
        match line.strip_prefix("--@include ") {
            Some(name) if included.insert(name) => expand(&files[name], files, included, lines),
            None if !line.trim_start().starts_with("--") => lines.push(line),
            _ => {}
        }
    }
}

/// The name of the function that starts on this line, and the text that ends it.
fn function_at(line: &str) -> Option<(&str, &str)> {
    let (start, _) = line.trim_start().split_once('(')?;
    let of_library = || start.strip_prefix("function ").filter(|name| name.starts_with(char::is_uppercase));
    match start {
        "Writes.before_commit" => Some(("Writes.commit", "end)")),
        _ => start.strip_prefix("local function ").or_else(of_library).map(|name| (name, "end")),
    }
}

fn pieces(lines: Vec<&str>) -> Vec<Piece> {
    let (mut lines, mut pieces) = (lines.into_iter(), Vec::new());
    while let Some(first) = lines.next() {
        let (function, mut code) = (function_at(first), format!("{first}\n"));
        if let Some((_, end)) = function.filter(|_| !first.ends_with(" end")) {
            let last = format!("\n{}{end}\n", &first[..first.len() - first.trim_start().len()]);
            while !code.ends_with(&last) {
                code.extend([lines.next().expect("a function ends at the indentation at which it starts"), "\n"]);
            }
        }
        pieces.push(Piece { name: function.map(|(name, _)| name.into()), code });
    }
    pieces
}

fn without_unused(pieces: &[Piece]) -> String {
    let (mut words, mut kept) = (HashSet::new(), vec![false; pieces.len()]);
    let is_needed = |piece: &Piece, words: &HashSet<&str>| piece.name.as_deref().is_none_or(|it| words.contains(it));
    while let Some(index) = (0..pieces.len()).find(|index| !kept[*index] && is_needed(&pieces[*index], &words)) {
        kept[index] = true;
        words.extend(pieces[index].code.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)));
    }
    let lines = pieces.iter().zip(kept).filter(|(_, is_kept)| *is_kept).flat_map(|(piece, _)| piece.code.lines());
    // Redis keeps the source of each script, within its `maxmemory`.
    lines.map(str::trim_start).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let (mut files, mut scripts) = (Files::new(), String::new());
    find_lua(&Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("src"), &mut files)?;
    for (name, text) in files.iter().filter(|(_, text)| text.starts_with("#!")) {
        let mut lines = Vec::new();
        expand(text, &files, &mut HashSet::new(), &mut lines);
        writeln!(scripts, "{} = {:?},", name.to_uppercase(), without_unused(&pieces(lines)))?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("scripts.rs"), format!("scripts! {{ {scripts} }}"))?)
}
