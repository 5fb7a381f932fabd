//! Tells the build scripts of dependent crates where the headers are, as `DEP_PROFILER_C_INCLUDE`.

fn main() {
    println!("cargo::metadata=include={}/include", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build.rs");
}
