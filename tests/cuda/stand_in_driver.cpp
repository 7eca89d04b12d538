// A stand-in for NVIDIA's driver, which runs kernels on the host. It checks logic, and says nothing of a real driver
// or of speed. It is compiled against the real cuda.h, and is strict where that is:
//
// - A call needs a current context, and a copy must lie within one allocation.
// - Launches, fills and events are queued, and run only when something waits for their own stream.
// - A launch beyond a limit is refused. A bad access is an error from the wait, and from every call after it.
//
// STAND_IN_GPUS, STAND_IN_MODEL, STAND_IN_DRIVER and STAND_IN_CAPABILITY change what it says of itself. With
// STAND_IN_TRACE, the first argument of each launch is added to that file. STAND_IN_LARGEST limits an allocation.
#define STAND_IN
#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "on_host.h"

struct CUevent_st {
    double ms = -1;
};

struct CUfunc_st {
    std::string name;
    Entry entry;
    int registers, static_shared, most_dynamic_shared;

    // Registers are handed out to a thread in eights, and a block has 64 Ki.
    int most_threads() const { return std::min(1024, 65536 / ((registers + 7) / 8 * 8) / 128 * 128); }
};

struct CUmod_st {
    void* library;
    std::string report;
    std::map<std::string, CUfunc_st> functions;
};

namespace {
constexpr size_t PAGE = 4096, STACK = 128 << 10, MEMORY = 1 << 30, FENCE = 1 << 20;
constexpr int MOST_SHARED = 227 << 10, USUAL_SHARED = 48 << 10;

std::recursive_mutex lock;
bool started;
CUresult lost;
thread_local int contexts;
std::map<CUdeviceptr, size_t> allocations;
std::map<CUstream, std::vector<std::function<void()>>> queues;
auto& queue = queues[nullptr];

Place place;
ucontext_t scheduler, *running;
sigjmp_buf escape;

int setting(const char* name, int usual) { return getenv(name) ? atoi(getenv(name)) : usual; }

size_t rounded(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// Memory that ends, but for its alignment, where nothing can be touched. It starts as NaNs.
char* fenced(size_t bytes, size_t alignment) {
    const size_t open = rounded(bytes, PAGE);
    char* start = static_cast<char*>(mmap(nullptr, open + 2 * FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + FENCE;
    mprotect(start, open, PROT_READ | PROT_WRITE);
    memset(start, 0xff, open);
    return start + open - rounded(bytes, alignment);
}

void release(char* address, size_t bytes) {
    munmap(address - reinterpret_cast<size_t>(address) % PAGE - FENCE, rounded(bytes, PAGE) + 2 * FENCE);
}

bool is_allocated(CUdeviceptr address, size_t bytes) {
    const auto after = allocations.upper_bound(address);
    return after != allocations.begin() && address + bytes <= std::prev(after)->first + std::prev(after)->second;
}

CUresult drain(CUstream stream = nullptr) {
    for (auto& work : queues[stream]) {
        if (!lost) work();
    }
    queues[stream].clear();
    return lost;
}

// Threads take turns, forwards and backwards, so that a missing barrier shows as a wrong result.
void run_block(const Entry& entry, void** arguments) {
    static char* stacks = static_cast<char*>(mmap(nullptr, 1024 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    static ucontext_t threads[1024];
    static std::function<void()> body;
    static bool ended;
    body = [&] { entry.call(arguments), ended = true; };
    const Index size = place.block_size;
    std::vector<unsigned> waiting;
    for (unsigned thread = 0; thread < size.x * size.y * size.z; thread++) {
        getcontext(&threads[thread]);
        threads[thread].uc_stack = {stacks + thread * STACK, 0, STACK};
        threads[thread].uc_link = &scheduler;
        makecontext(&threads[thread], [] { body(); }, 0);
        waiting.push_back(thread);
    }
    while (!waiting.empty()) {
        std::erase_if(waiting, [&](unsigned thread) {
            place.thread = {thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
            ended = false;
            swapcontext(&scheduler, running = &threads[thread]);
            return ended;
        });
        std::reverse(waiting.begin(), waiting.end());
    }
}

void run_grid(const Entry& entry, Index grid, Index block, size_t shared_bytes, void** arguments) {
    char* shared = fenced(shared_bytes, 16);
    place = {{}, {}, block, grid, shared, [] { swapcontext(running, &scheduler); }};
    struct sigaction handler = {}, before[2];
    handler.sa_handler = [](int signal) { siglongjmp(escape, signal); };
    sigaction(SIGSEGV, &handler, &before[0]);
    sigaction(SIGILL, &handler, &before[1]);
    if (const int signal = sigsetjmp(escape, 1)) {
        lost = signal == SIGSEGV ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_MISALIGNED_ADDRESS;
    } else {
        for (size_t number = size_t(grid.x) * grid.y * grid.z; number-- > 0;) {
            place.block = {unsigned(number % grid.x), unsigned(number / grid.x % grid.y), unsigned(number / grid.x / grid.y)};
            memset(shared, 0xff, shared_bytes);
            run_block(entry, arguments);
        }
    }
    sigaction(SIGSEGV, &before[0], nullptr);
    sigaction(SIGILL, &before[1], nullptr);
    release(shared, shared_bytes);
}

// The number before `unit` in `text`, or 0.
int number_before(const std::string& text, const char* unit) {
    const size_t end = text.find(unit);
    return end == text.npos ? 0 : atoi(text.c_str() + text.rfind(' ', end - 1));
}

template <class T>
CUresult give(T* to, T value) {
    *to = value;
    return CUDA_SUCCESS;
}
}

#define REQUIRE(condition, error) \
    if (!(condition)) return error
#define STARTED() \
    std::lock_guard guard(lock); \
    REQUIRE(started, CUDA_ERROR_NOT_INITIALIZED)
#define IN_CONTEXT() \
    STARTED(); \
    REQUIRE(contexts > 0, CUDA_ERROR_INVALID_CONTEXT); \
    REQUIRE(!lost, lost)

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(setting("STAND_IN_GPUS", 1) > 0, CUDA_ERROR_NO_DEVICE);
    return give(&started, true);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    if (error == CUDA_ERROR_ILLEGAL_ADDRESS) return give(text, "an illegal memory access was encountered");
    if (error == CUDA_ERROR_MISALIGNED_ADDRESS) return give(text, "misaligned address");
    *text = nullptr;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) { return give(version, setting("STAND_IN_DRIVER", 13000)); }

CUresult cuDeviceGetCount(int* count) {
    STARTED();
    return give(count, setting("STAND_IN_GPUS", 1));
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    STARTED();
    REQUIRE(ordinal < setting("STAND_IN_GPUS", 1), CUDA_ERROR_INVALID_DEVICE);
    return give(device, ordinal);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
    STARTED();
    snprintf(name, length, "%s", getenv("STAND_IN_MODEL") ? getenv("STAND_IN_MODEL") : "Stand-in");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* address, int length, CUdevice device) {
    snprintf(address, length, "0000:%02x:00.0", device + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return give(bytes, MEMORY); }

// The limits are an H100's. The cache and the number of multiprocessors are small, to keep the tests quick.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    STARTED();
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return give(value, setting("STAND_IN_CAPABILITY", 90) / 10);
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return give(value, setting("STAND_IN_CAPABILITY", 90) % 10);
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(value, 1);
        case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return give(value, 1000000);
        case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return give(value, 64 << 10);
        case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return give(value, 1024);
        case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return give(value, 64);
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return give(value, 0x7fffffff);
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
        case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return give(value, 65535);
        case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return give(value, MOST_SHARED);
        default: return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    STARTED();
    return give(context, reinterpret_cast<CUcontext>(size_t(device) + 1));
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context, CUDA_ERROR_INVALID_CONTEXT);
    return give(&contexts, contexts + 1);
}

CUresult cuCtxPopCurrent(CUcontext*) {
    REQUIRE(contexts > 0, CUDA_ERROR_INVALID_CONTEXT);
    return give(&contexts, contexts - 1);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
    IN_CONTEXT();
    REQUIRE(bytes > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(bytes <= size_t(setting("STAND_IN_LARGEST", MEMORY)), CUDA_ERROR_OUT_OF_MEMORY);
    allocations[*address = reinterpret_cast<CUdeviceptr>(fenced(bytes, 256))] = bytes;
    return CUDA_SUCCESS;
}

// It does not wait, so that memory which is freed too early is a bad access.
CUresult cuMemFree(CUdeviceptr address) {
    IN_CONTEXT();
    REQUIRE(allocations.contains(address), CUDA_ERROR_INVALID_VALUE);
    release(reinterpret_cast<char*>(address), allocations.extract(address).mapped());
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
    IN_CONTEXT();
    REQUIRE(is_allocated(to, bytes), CUDA_ERROR_INVALID_VALUE);
    if (!drain()) memcpy(reinterpret_cast<void*>(to), from, bytes);
    return lost;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
    IN_CONTEXT();
    REQUIRE(is_allocated(from, bytes), CUDA_ERROR_INVALID_VALUE);
    if (!drain()) memcpy(to, reinterpret_cast<void*>(from), bytes);
    return lost;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
    IN_CONTEXT();
    REQUIRE(is_allocated(to, bytes) && is_allocated(from, bytes) && (to + bytes <= from || from + bytes <= to), CUDA_ERROR_INVALID_VALUE);
    queue.push_back([=] { memcpy(reinterpret_cast<void*>(to), reinterpret_cast<void*>(from), bytes); });
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
    IN_CONTEXT();
    REQUIRE(is_allocated(to, bytes), CUDA_ERROR_INVALID_VALUE);
    queues[stream].push_back([=] {
        if (is_allocated(to, bytes)) memset(reinterpret_cast<void*>(to), byte, bytes);
    });
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    IN_CONTEXT();
    const std::string text = static_cast<const char*>(image);
    void* library = dlopen(text.substr(0, text.find('\n')).c_str(), RTLD_NOW);
    REQUIRE(library, CUDA_ERROR_INVALID_IMAGE);
    *static_cast<Place**>(dlsym(library, "place")) = &place;
    return give(module, new CUmod_st{library, text, {}});
}

CUresult cuModuleUnload(CUmodule module) {
    IN_CONTEXT();
    delete module;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    IN_CONTEXT();
    const auto entry = reinterpret_cast<Entry (*)()>(dlsym(module->library, (std::string("entry_") + name).c_str()));
    const size_t start = module->report.find(std::string("entry function '") + name + "' for 'sm_90'");
    REQUIRE(entry && start != std::string::npos, CUDA_ERROR_NOT_FOUND);
    const size_t used = module->report.find("Used", start);
    const std::string line = module->report.substr(used, module->report.find('\n', used) - used);
    const int shared = number_before(line, " bytes smem");
    return give(function, &(module->functions[name] = {name, entry(), number_before(line, " registers"), shared, USUAL_SHARED - shared}));
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
    IN_CONTEXT();
    const auto find = reinterpret_cast<void* (*)(size_t*)>(dlsym(module->library, (std::string("variable_") + name).c_str()));
    REQUIRE(find, CUDA_ERROR_NOT_FOUND);
    *address = reinterpret_cast<CUdeviceptr>(find(bytes));
    allocations[*address] = *bytes;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    IN_CONTEXT();
    switch (attribute) {
        case CU_FUNC_ATTRIBUTE_NUM_REGS: return give(value, function->registers);
        case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return give(value, function->most_threads());
        case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return give(value, function->static_shared);
        case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return give(value, function->most_dynamic_shared);
        default: return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    IN_CONTEXT();
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(value + function->static_shared <= MOST_SHARED, CUDA_ERROR_INVALID_VALUE);
    return give(&function->most_dynamic_shared, value);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
    IN_CONTEXT();
    *offset = 0;
    for (size_t earlier = 0; earlier <= index; earlier++) {
        REQUIRE(*size = function->entry.sizes[earlier], CUDA_ERROR_INVALID_VALUE);
        *offset = rounded(*offset, *size) + (earlier < index ? *size : 0);
    }
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
    IN_CONTEXT();
    return give(blocks, 3);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void** arguments, void** extra) {
    IN_CONTEXT();
    const size_t threads = size_t(bx) * by * bz;
    REQUIRE(gx && gy && gz && gx < 1u << 31 && gy < 65536 && gz < 65536 && threads && threads <= 1024 && bz <= 64, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(int(shared) <= function->most_dynamic_shared && !extra, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(int(threads) <= function->most_threads(), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    std::vector<unsigned long> words;
    for (const unsigned long* size = function->entry.sizes; *size; size++) memcpy(&words.emplace_back(), *arguments++, *size);
    if (FILE* trace = getenv("STAND_IN_TRACE") ? fopen(getenv("STAND_IN_TRACE"), "a") : nullptr) {
        fprintf(trace, "%s %lu\n", function->name.c_str(), words.at(0));
        fclose(trace);
    }
    queues[stream].push_back([=, entry = function->entry]() mutable {
        std::vector<void*> pointers;
        for (unsigned long& word : words) pointers.push_back(&word);
        run_grid(entry, {gx, gy, gz}, {bx, by, bz}, shared, pointers.data());
    });
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT();
    return drain(stream);
}

CUresult cuCtxSynchronize() {
    IN_CONTEXT();
    for (auto& [stream, _] : queues) drain(stream);
    return lost;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
    IN_CONTEXT();
    return give(event, new CUevent_st);
}

CUresult cuEventDestroy(CUevent event) {
    IN_CONTEXT();
    drain();
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
    IN_CONTEXT();
    using namespace std::chrono;
    queue.push_back([=] { event->ms = duration<double, std::milli>(steady_clock::now().time_since_epoch()).count(); });
    return give(&event->ms, -1.0);
}

CUresult cuEventSynchronize(CUevent) {
    IN_CONTEXT();
    return drain();
}

CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
    IN_CONTEXT();
    REQUIRE(start->ms >= 0 && end->ms >= 0, CUDA_ERROR_NOT_READY);
    return give(ms, float(end->ms - start->ms));
}
