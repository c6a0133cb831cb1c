//! In each crate, a module imports only from the rows above it. The rows are drawn in the crate's root file.

use reserve_tests::product;
use std::{collections::BTreeMap, fs, path::Path};

/// Each module's row.
fn rows(root: &str) -> BTreeMap<&str, usize> {
    let drawn =
        root.split("```").nth(1).unwrap().lines().filter_map(|line| line.strip_prefix("//! "));
    let modules = |(row, line)| {
        str::split(line, "   ").next().unwrap().split_whitespace().map(move |name| (name, row))
    };
    drawn.enumerate().flat_map(modules).collect()
}

/// The first word of each path that starts with `prefix`, also inside braces.
fn named_after(prefix: &str, source: &str) -> Vec<String> {
    let mut found = Vec::new();
    for rest in source.split(prefix).skip(1) {
        let mut depth = 0;
        for (at, c) in
            std::iter::once((0, ',')).chain(rest.char_indices().map(|(at, c)| (at + 1, c)))
        {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if at == 0 || (depth == 1 && matches!(c, '{' | ',')) {
                found.push(
                    rest[at..]
                        .trim_start()
                        .chars()
                        .take_while(|c| c.is_alphanumeric() || *c == '_')
                        .collect(),
                );
            }
            if at > 0 && depth == 0 {
                break;
            }
        }
    }
    found.retain(|name: &String| !name.is_empty());
    found
}

/// Each file that is not a test, with how many modules lie between it and the crate's root.
fn sources(path: &Path, depth: usize, found: &mut Vec<(String, usize, String)>) {
    let stem = path.file_stem().unwrap().to_str().unwrap();
    if ["tests", "snapshots"].contains(&stem) {
        return;
    }
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .for_each(|entry| sources(&entry.unwrap().path(), depth + 1, found));
    }
    let text = fs::read_to_string(path).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_string();
    found.push((path.display().to_string(), depth - usize::from(stem == "mod"), code));
}

#[test]
fn imports_run_one_way() {
    let mut wrong = Vec::new();
    for (folder, root) in [
        ("lib/model", "lib"),
        ("lib/cluster", "lib"),
        ("lib/pages", "lib"),
        ("plugin", "main"),
        ("webhook", "main"),
    ] {
        let src = product::workspace().join(folder).join("src");
        let root = fs::read_to_string(src.join(root).with_extension("rs")).unwrap();
        let rows = rows(&root);
        let declared = root.lines().filter_map(|line| {
            line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')
        });
        for module in declared.filter(|module| *module != "samples") {
            let row =
                *rows.get(module).unwrap_or_else(|| panic!("{folder}: {module} is in no row"));
            let (path, mut files) = (src.join(module), Vec::new());
            sources(&if path.is_dir() { path } else { path.with_extension("rs") }, 1, &mut files);
            for (file, depth, code) in files {
                for name in ["crate::".into(), "super::".repeat(depth)]
                    .iter()
                    .flat_map(|prefix| named_after(prefix, &code))
                {
                    // A name that the root exports again counts as its module's.
                    let is_home = |home: &&&str| {
                        name == **home
                            || named_after(&format!("pub use {home}::"), &root).contains(&name)
                    };
                    let home = rows
                        .keys()
                        .find(is_home)
                        .filter(|home| **home != module && rows[**home] >= row);
                    wrong.extend(home.map(|home| format!("{file} imports {home}")));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "these are not from a row above:\n{}", wrong.join("\n"));
}

#[test]
fn an_import_is_seen_however_it_is_written() {
    let source = "use crate::{a::{x, y}, b, c::z};\nfn f() { crate::d::g(1, h) }";
    assert_eq!(named_after("crate::", source), ["a", "b", "c", "d"]);
    assert_eq!(
        rows("//! ```text\n//! a  b    words\n//! c   more\n//! ```"),
        [("a", 0), ("b", 0), ("c", 1)].into()
    );
}
