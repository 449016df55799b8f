//! The rules of `docs/dev/architecture.md` that the compiler does not hold.

use std::path::{Path, PathBuf};

use regex::Regex;

/// From the top down. Each may import only from those after it.
const LAYERS: &str = "frontends commands setup agent automation transaction push_check messages fetch work last_fetch \
    workspace git sys error rules object text";

fn sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| sources(&entry.unwrap().path())).collect();
    }
    vec![(path.to_owned(), std::fs::read_to_string(path).unwrap())]
}

/// Each source file of the library, with its layer.
pub fn library() -> Vec<(String, PathBuf, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layered = |(path, text): (PathBuf, String)| {
        let top = path.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap().replace(".rs", "");
        (!["lib", "main"].contains(&top.as_str())).then_some((top, path, text))
    };
    sources(&src).into_iter().filter_map(layered).collect()
}

#[test]
fn imports_point_down() {
    let depth = |layer: &str| LAYERS.split(' ').position(|known| known == layer).unwrap_or_else(|| panic!("{layer}"));
    let import = Regex::new(r"crate::\{?([a-z_]+)").unwrap();
    for (layer, path, text) in library() {
        for found in import.captures_iter(&text) {
            assert!(depth(&found[1]) >= depth(&layer), "{} imports {}", path.display(), &found[1]);
        }
    }
}

#[test]
fn each_kind_of_call_stays_in_its_layer() {
    for (home, signs) in [
        (
            "sys",
            &[
                "os::unix",
                "os::windows",
                "os::fd",
                "rustix",
                "winsafe",
                "signal_hook",
                "cfg(unix",
                "cfg(windows",
                "cfg!(",
            ][..],
        ),
        ("git", &["git2::", "cmd(\"git\"", "cmd!(\"git\"", "new(\"git\""]),
        ("frontends", &["current_dir()", "io::stdout(", "clap"]),
    ] {
        for (_, path, text) in library().into_iter().filter(|(layer, ..)| layer != home) {
            assert!(!signs.iter().any(|sign| text.contains(sign)), "{} does what {home}/ should", path.display());
        }
    }
}

#[test]
fn no_files_of_the_rules_import_each_other_in_a_circle() {
    let import = Regex::new(r"(?m)^use (?:(?:crate::rules|super)::(data)|crate::(rules)|super)::([a-z_]+)").unwrap();
    let mut remaining = std::collections::BTreeMap::new();
    for (_, path, text) in library().into_iter().filter(|(layer, ..)| layer == "rules") {
        let folder = path.parent().unwrap().file_name().unwrap().to_str().unwrap();
        let imported = import.captures_iter(&text).map(|found| {
            format!("{}/{}", found.get(1).or(found.get(2)).map_or(folder, |other| other.as_str()), &found[3])
        });
        let imported = Vec::from_iter(imported);
        assert!(folder != "data" || imported.iter().all(|file| file.starts_with("data/")), "{}", path.display());
        remaining.insert(format!("{folder}/{}", path.file_stem().unwrap().to_str().unwrap()), imported);
    }
    // Files that import nothing that remains are taken away, until none is left or only a circle is.
    while !remaining.is_empty() {
        let before = remaining.clone();
        remaining.retain(|_, imported| imported.iter().any(|file| before.contains_key(file)));
        assert!(remaining.len() < before.len(), "{:?}", remaining.keys());
    }
}

/// The tests' own dependencies turn on all of the regex crate's tables, and the programs ship with fewer.
#[test]
fn no_pattern_needs_a_table_that_only_the_tests_have() {
    let needs_table = Regex::new(r#"grammar\(\s*r#*"[^\n]*(\(\?[a-z]*i[a-z]*[:)]|[^:]\\[wWbB])"#).unwrap();
    for (_, path, text) in library() {
        assert!(!needs_table.is_match(&text), "{}", path.display());
    }
}
