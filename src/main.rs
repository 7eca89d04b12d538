fn main() -> std::process::ExitCode {
    autotune::cli::main()
}
