//! Records the compiler's version, which reports name.

fn main() {
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let printed = std::process::Command::new(rustc).arg("--version").output().map(|output| output.stdout);
    println!("cargo::rustc-env=AUTOTUNE_RUSTC={}", String::from_utf8_lossy(&printed.unwrap_or_default()).trim());
    println!("cargo::rerun-if-changed=build.rs");
}
