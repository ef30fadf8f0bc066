/* A stand-in for libnvidia-ml.so.1, for tests only.
 *
 * One device lives in the file that SIM_GPU_STATE names. Jobs queue work on it through the
 * sim_* calls, and the nvml* calls report the load that follows from that work.
 *
 * SIM_GPU_FAULT picks a misbehaviour of the monitor's side: "hang", "unsupported" (load, power
 * and clocks), "mismatch" (of driver and library) or "host_pids" (PIDs from another namespace).
 */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7,
       DRIVER_NOT_LOADED = 9, VERSION_MISMATCH = 18 };
enum { SPANS = 16384, CONTEXTS = 8, LAUNCH_QUEUE = 64, OTHER_NAMESPACE = 1 << 23 };
static const double LOAD_WINDOW = 1.0 / 6;
static const uint64_t MEMORY = 40ull << 30;

typedef struct { double start, end; } Span;
typedef struct { unsigned pid; uint64_t memory; unsigned instance, compute_instance; } Context;
typedef struct { uint64_t launched; Span spans[SPANS]; Context contexts[CONTEXTS]; } Device;

static Device *device;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int fault(const char *name) {
    const char *chosen = getenv("SIM_GPU_FAULT");
    return chosen && !strcmp(chosen, name);
}

static int open_device(void) {
    const char *path = getenv("SIM_GPU_STATE");
    int file = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
    if (file < 0 || ftruncate(file, sizeof(Device))) return DRIVER_NOT_LOADED;
    device = mmap(NULL, sizeof(Device), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return device == MAP_FAILED ? DRIVER_NOT_LOADED : SUCCESS;
}

/* The kernel launched `age` launches before the newest. */
static Span span(uint64_t age) {
    uint64_t launched = __atomic_load_n(&device->launched, __ATOMIC_ACQUIRE);
    return age < launched ? device->spans[(launched - 1 - age) % SPANS] : (Span){0, 0};
}

/* As CUDA does, a wait spins. Called through ctypes it drops the GIL and has no Python frame. */
static void spin_until(double time) {
    while (now() < time) {}
}

int sim_create_context(uint64_t memory) {
    if (open_device()) return -1;
    for (int slot = 0; slot < CONTEXTS; slot++) {
        if (device->contexts[slot].pid) continue;
        device->contexts[slot] = (Context){.pid = getpid(), .memory = memory};
        return 0;
    }
    return -1;
}

/* Returns at once, unless the launch queue is full. Only one process may launch. */
int sim_launch(double seconds) {
    spin_until(span(LAUNCH_QUEUE).end);
    double start = span(0).end > now() ? span(0).end : now();
    device->spans[device->launched % SPANS] = (Span){start, start + seconds};
    __atomic_add_fetch(&device->launched, 1, __ATOMIC_RELEASE);
    return 0;
}

int sim_synchronize(void) {
    spin_until(span(0).end);
    return 0;
}

static double load(void) {
    double end = now(), start = end - LOAD_WINDOW, busy = 0;
    for (uint64_t age = 0; age < SPANS && span(age).end > start; age++) {
        Span kernel = span(age);
        double from = kernel.start > start ? kernel.start : start;
        double to = kernel.end < end ? kernel.end : end;
        if (to > from) busy += to - from;
    }
    return busy < LOAD_WINDOW ? busy / LOAD_WINDOW : 1;
}

static int living(const Context *context) { return context->pid && !kill(context->pid, 0); }

static int answer(unsigned *field, double value) {
    *field = value + 0.5;
    return fault("unsupported") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlInitWithFlags(unsigned flags) { return fault("mismatch") ? VERSION_MISMATCH : open_device(); }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int error) { return "Error from the stand-in"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 1;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) {
    *handle = device;
    return index ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetName(void *handle, char *name, unsigned length) {
    snprintf(name, length, "Simulated GPU");
    return SUCCESS;
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-00000000-0000-0000-0000-000000000000");
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(void *handle, unsigned rates[2]) {
    while (fault("hang")) pause();
    rates[1] = 0;
    return answer(&rates[0], 100 * load());
}

int nvmlDeviceGetPowerUsage(void *handle, unsigned *milliwatts) {
    return answer(milliwatts, 50e3 + 250e3 * load());
}

int nvmlDeviceGetEnforcedPowerLimit(void *handle, unsigned *milliwatts) {
    return answer(milliwatts, 300e3);
}

int nvmlDeviceGetClockInfo(void *handle, int clock, unsigned *mhz) {
    return answer(mhz, load() > 0 ? 1410 : 210);
}

int nvmlDeviceGetMaxClockInfo(void *handle, int clock, unsigned *mhz) { return answer(mhz, 1410); }

int nvmlDeviceGetMemoryInfo(void *handle, uint64_t total_free_used[3]) {
    uint64_t used = 0;
    for (int slot = 0; slot < CONTEXTS; slot++)
        if (living(&device->contexts[slot])) used += device->contexts[slot].memory;
    total_free_used[0] = MEMORY;
    total_free_used[1] = MEMORY - used;
    total_free_used[2] = used;
    return SUCCESS;
}

/* A size probe gets INSUFFICIENT_SIZE, and SUCCESS only when the list is empty. */
int nvmlDeviceGetComputeRunningProcesses_v3(void *handle, unsigned *count, Context *list) {
    unsigned room = *count;
    *count = 0;
    for (int slot = 0; slot < CONTEXTS; slot++) {
        Context context = device->contexts[slot];
        if (!living(&context)) continue;
        if (fault("host_pids")) context.pid += OTHER_NAMESPACE;
        if (*count < room) list[*count] = context;
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}
