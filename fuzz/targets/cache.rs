#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| autotune::fuzzing::cache(bytes));
