fn main() -> std::process::ExitCode {
    autotune::__private::main()
}
