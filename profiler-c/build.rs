//! Tells the build scripts of dependent crates where the headers are, and what to define
//! `ENABLE_PROFILER` as: `DEP_PROFILER_C_INCLUDE` and `DEP_PROFILER_C_ENABLE`.

fn main() {
    let is_linux = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=enable={}", u8::from(cfg!(feature = "profiler") && is_linux));
    println!("cargo::rerun-if-changed=build.rs");
}
