// Passes every call on to the real NVRTC, and compiles each program for the host as well. In place of the cubin it
// gives the path of that library and the assembler's report, which the stand-in driver reads.
//
// From version 12.9, a build without --no-cache has an empty log, as a hit in NVRTC's cache does. STAND_IN_NVRTC
// changes the version that it gives: 128 is 12.8.
//
// Functions that are not defined here are found in the real library, which this one is linked to.
#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#define REAL(function) reinterpret_cast<decltype(&function)>(dlsym(dlopen(REAL_NVRTC, RTLD_NOW), #function))

namespace {
struct Program {
    std::string source, image;
    std::set<std::string> kernels;
    bool is_hit;
};

int version() { return getenv("STAND_IN_NVRTC") ? atoi(getenv("STAND_IN_NVRTC")) : 130; }

Program& of(nvrtcProgram handle) {
    static std::mutex lock;
    static std::map<nvrtcProgram, Program> programs;
    std::lock_guard guard(lock);
    return programs[handle];
}

std::string shell(const std::string& word) {
    std::string quoted = "'";
    for (char letter : word) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return quoted + "'";
}

// The library's path, or nothing if g++ fails. Libraries are kept by their real machine code, so two programs with the
// same code have the same image.
std::string compile_for_host(const std::string& source, const std::string& flags, const std::string& cubin) {
    const std::string path = BUILDS "/" + std::to_string(std::hash<std::string>()(cubin)) + ".so";
    if (access(path.c_str(), R_OK) == 0) return path;
    const std::string part = shell(path + std::to_string(gettid()));
    // The source goes through a file. From standard input, g++ would look for headers in the current folder first.
    const std::string command =
        R"(sed -E 's/extern __shared__ (.+) (\w+)\[\];/\1* \2 = (\1*)place->dynamic_shared;/' > )" + part + ".cpp && "
        "g++ -std=c++20 -O1 -march=native -w -shared -fPIC -nostdlib -fno-strict-aliasing -fno-threadsafe-statics -fno-gnu-unique "
        "-fsanitize=alignment -fsanitize-undefined-trap-on-error -include " + shell(ON_HOST) + flags +
        " " + part + ".cpp -lm -lc -o " + part + " && mv " + part + " " + shell(path);
    FILE* compiler = popen(command.c_str(), "w");
    fputs(source.c_str(), compiler);
    return pclose(compiler) == 0 ? path : "";
}
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
    *major = version() / 10, *minor = version() % 10;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* handle, const char* source, const char* name, int count,
                               const char* const* headers, const char* const* names) {
    const nvrtcResult status = REAL(nvrtcCreateProgram)(handle, source, name, count, headers, names);
    if (status == NVRTC_SUCCESS) of(*handle) = {source, {}, {}, false};
    return status;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram handle, const char* kernel) {
    of(handle).kernels.insert(kernel);
    return REAL(nvrtcAddNameExpression)(handle, kernel);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram handle, int count, const char* const* options) {
    if (const nvrtcResult status = REAL(nvrtcCompileProgram)(handle, count, options)) return status;
    Program& program = of(handle);
    std::string source = program.source, flags;
    for (const std::string& kernel : program.kernels) {
        const char* symbol;
        nvrtcGetLoweredName(handle, kernel.c_str(), &symbol);
        if (kernel.starts_with("&")) {
            source += std::string("\nextern \"C\" void* variable_") + symbol + "(unsigned long* bytes) { *bytes = sizeof(*" + kernel + "); return " + kernel + "; }";
            continue;
        }
        source += std::string("\nextern \"C\" Entry entry_") + symbol + "() { return entry_of<&" + kernel + ">(&" + kernel + "); }";
    }
    bool is_cached = version() >= 129;
    for (const std::string option : std::vector(options, options + count)) {
        if (option == "--no-cache" && version() < 129) return NVRTC_ERROR_INVALID_OPTION;
        if (option == "--no-cache") is_cached = false;
        if (option.starts_with("-D")) flags += " " + shell(option);
        if (option.starts_with("--include-path=") && source.find("#include") != source.npos)
            flags += " -I" + shell(option.substr(option.find('=') + 1));
    }
    size_t size;
    nvrtcGetProgramLogSize(handle, &size);
    std::string log(size, 0);
    nvrtcGetProgramLog(handle, log.data());
    REAL(nvrtcGetCUBINSize)(handle, &size);
    std::string cubin(size, 0);
    REAL(nvrtcGetCUBIN)(handle, cubin.data());
    for (const std::string& kernel : program.kernels) cubin += kernel;
    const std::string path = compile_for_host(source, flags, cubin);
    // The rest of the log has the time that compiling took.
    program.image = path + "\n" + log.substr(0, log.rfind("Compile time"));
    program.is_hit = is_cached;
    return path.empty() ? NVRTC_ERROR_INTERNAL_ERROR : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram handle, char* log) {
    const nvrtcResult status = REAL(nvrtcGetProgramLog)(handle, log);
    if (of(handle).is_hit) *log = 0;
    return status;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram handle, size_t* size) {
    const nvrtcResult status = REAL(nvrtcGetCUBINSize)(handle, size);
    if (*size > 0) *size = of(handle).image.size();
    return status;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram handle, char* image) {
    memcpy(image, of(handle).image.data(), of(handle).image.size());
    return NVRTC_SUCCESS;
}
