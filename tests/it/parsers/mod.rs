//! The fuzzer's seeds, and what it has found, replayed whole and cut short at every byte.

mod checks;

#[test]
fn every_seed_is_read_or_refused_as_its_name_says() {
    for (parser, check) in checks::PARSERS {
        let seeds = std::fs::read_dir(format!("{}/tests/seeds/{parser}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for path in seeds.map(|seed| seed.unwrap().path()) {
            let bytes = std::fs::read(&path).unwrap();
            let is_bad = path.file_name().unwrap().to_string_lossy().starts_with("bad-");
            assert_eq!(check(&bytes), !is_bad, "{}", path.display());
            (0..bytes.len()).for_each(|end| _ = check(&bytes[..end]));
        }
    }
}
