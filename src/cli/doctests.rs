//! The manual's Rust examples, as doctests.

macro_rules! pages {
    ($($name:ident $path:literal)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    readme "README.md"
    gauss3d "docs/gauss3d.md"
    conv3d "docs/conv3d.md"
    reduce "docs/reduce.md"
    own_kernels "docs/own-kernels.md"
    sizes "docs/sizes.md"
    cuda "docs/cuda.md"
    cuda_kernels "docs/cuda-kernels.md"
}

#[test]
fn every_page_with_a_rust_example_is_listed() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    for path in std::fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path()) {
        let has_rust = std::fs::read_to_string(&path).is_ok_and(|text| text.contains("```rust"));
        assert!(!has_rust || PAGES.iter().any(|page| root.join(page) == path), "{}", path.display());
    }
}
