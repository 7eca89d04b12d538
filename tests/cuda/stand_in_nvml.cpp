// A stand-in for NVIDIA's management library. The GPU is too hot for the first STAND_IN_HOT readings of each process.
#include <cstdlib>
#include <cstring>

static int readings;

static bool is_hot() { return readings < atoi(getenv("STAND_IN_HOT")); }

extern "C" {
int nvmlInit_v2() { return getenv("STAND_IN_HOT") ? 0 : 9; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
    *device = &readings;
    return strcmp(address, "0000:01:00.0") == 0 ? 0 : 6;
}

int nvmlDeviceGetClockInfo(void* device, int clock, unsigned* mhz) {
    *mhz = is_hot() ? 900 : 1980;
    return device == &readings && clock == 1 ? 0 : 2;
}

// Being idle is a reason too, and is no throttling.
int nvmlDeviceGetCurrentClocksThrottleReasons(void*, unsigned long long* reasons) {
    *reasons = is_hot() ? 0x20 : 0x1;
    readings++;
    return 0;
}
}
