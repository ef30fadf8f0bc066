/* NVML's answers about the simulated host, with its documented errors and size probes. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

enum { OTHER_NAMESPACE = 1 << 23, BUFFERED = 100, MAX_CLOCK = 1410 };
static const double PERIOD = 1.0 / 6, TRAFFIC_PERIOD = 0.02;
static const uint64_t MEMORY = 40ull << 30, RESERVED = 518 << 20, DESKTOP = 900 << 20;
/* The SM activity of a healthy H100, and of NCCL's kernel on 24 of its 132 SMs. */
static const double WORKING_SMS = 92, SPINNING_SMS = 18;

typedef struct { uint64_t stamp, value; } Sample;
typedef struct { unsigned pid; uint64_t stamp; unsigned sm, memory, encoder, decoder; } Share;
typedef struct { unsigned id, scope; int64_t stamp, latency; int type, status; uint64_t value; } Field;
typedef struct { unsigned version; uint64_t total, reserved, free, used; } Memory;
typedef struct { Device *device; unsigned delivered; } EventSet;
typedef struct { Device *device; uint64_t type, data; unsigned instance, compute_instance; } Event;
typedef struct { Device *device; double time; } GpmSample;
typedef struct { unsigned id; int status; double value; char *names[3]; } Metric;
typedef struct { unsigned version, count; GpmSample *first, *second; Metric metrics[]; } Metrics;

static int index_of(const Device *device) { return device - devices; }
static int is_instance(const Device *device) { return index_of(device) >= CARDS; }
static int in_mig(const Device *d) { return has("mig") && (!index_of(d) || is_instance(d)); }
static Work lately(const Device *device) { return work_between(device, now() - PERIOD, now(), ANY_PID); }
static int loaded(const Device *device) { return lately(device).busy + lately(device).bytes > 0; }

/* A zombie has given up its context, and its executable. */
static int living(const Context *context) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/exe", context->pid);
    return !access(path, F_OK) || errno == EACCES;
}

static double to_stamps_clock(void) {
    struct timespec time;
    clock_gettime(has("boot_stamps") ? CLOCK_BOOTTIME : CLOCK_REALTIME, &time);
    return time.tv_sec + time.tv_nsec / 1e9 - now();
}

/* The status of any call about a device, given whether this kind of device supports it. */
static int status(const Device *device, int supported) {
    return device->lost ? GPU_IS_LOST : supported ? SUCCESS : NOT_SUPPORTED;
}

static int answer(const Device *device, int supported, unsigned *field, double value) {
    if (!status(device, supported)) *field = value + 0.5;
    return status(device, supported);
}

static int reading(const Device *device, int supported, unsigned *field, double value) {
    while (setting("hang", -1) == index_of(device)) pause();
    return answer(device, supported && !has("unsupported") && !is_instance(device), field, value);
}

int nvmlInitWithFlags(unsigned flags) { return has("mismatch") ? VERSION_MISMATCH : open_host(); }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int error) { return "Error from the stand-in"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = setting("cards", 1);
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    if (index >= setting("cards", 1)) return INVALID_ARGUMENT;
    *device = &devices[index];
    return setting("refuse", -1) == index ? NO_PERMISSION : status(*device, 1);
}

int nvmlDeviceGetName(Device *device, char *name, unsigned length) {
    snprintf(name, length, "Simulated %s", is_instance(device) ? "MIG" : has("k80") ? "K80" : "GPU");
    return status(device, 1);
}

int nvmlDeviceGetUUID(Device *device, char *uuid, unsigned length) {
    snprintf(uuid, length, "%s-%08x-0000-0000-0000-000000000000",
             is_instance(device) ? "MIG" : "GPU", 0x11111111 * index_of(device));
    return status(device, 1);
}

/* Minor numbers run the other way, so that nothing passes by taking one for an index. */
int nvmlDeviceGetMinorNumber(Device *d, unsigned *minor) { return answer(d, 1, minor, CARDS - 1 - index_of(d)); }

int nvmlDeviceGetMigMode(Device *device, unsigned *current, unsigned *pending) {
    *pending = in_mig(device);
    return answer(device, !has("k80"), current, in_mig(device));
}

int nvmlDeviceGetMaxMigDeviceCount(Device *d, unsigned *count) { return answer(d, 1, count, 7); }
int nvmlDeviceGetGpuInstanceId(Device *d, unsigned *id) { return answer(d, is_instance(d), id, index_of(d) - CARDS + 1); }

int nvmlDeviceGetMigDeviceHandleByIndex(Device *device, unsigned index, Device **instance) {
    *instance = &devices[CARDS + index % INSTANCES];
    return !in_mig(device) ? NOT_SUPPORTED : index < INSTANCES ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(Device *device, unsigned rates[2]) {
    rates[1] = 0;
    return reading(device, !in_mig(device), &rates[0], 100 * lately(device).busy);
}

/* A size probe gets SUCCESS. */
int nvmlDeviceGetSamples(Device *device, int kind, uint64_t seen, int *type, unsigned *count, Sample *samples) {
    unsigned room = *count, unused;
    int failure = reading(device, !in_mig(device) && !has("gb10"), &unused, 0);
    *type = 1, *count = samples ? 0 : BUFFERED;
    if (failure || !samples) return failure;
    for (int age = BUFFERED - 1; age >= 0 && *count < room; age--) {
        double end = ((uint64_t)(now() / PERIOD) - age) * PERIOD;
        uint64_t stamp = (end + to_stamps_clock()) * 1e6;
        if (stamp < seen + 1000) continue;
        unsigned load = 100 * work_between(device, end - PERIOD, end, ANY_PID).busy + 0.5;
        if (load || !has("dry")) samples[(*count)++] = (Sample){stamp, load};
    }
    return *count ? SUCCESS : NOT_FOUND;
}

static int capped(void) { return has("capped") || has("warm"); }

/* Every second card draws an eighth less for the same work. */
static double power_between(const Device *device, double start, double end) {
    Work work = work_between(device, start, end, ANY_PID);
    double top = capped() ? 250e3 : has("hot") ? 130e3 : 220e3;
    return (50e3 + top * (work.computing + 0.1 * work.spinning)) * (index_of(device) % 2 ? 0.875 : 1);
}

/* Up to the A100 it is of one instant, and later the mean of a second. */
int nvmlDeviceGetPowerUsage(Device *device, unsigned *milliwatts) {
    return reading(device, 1, milliwatts, power_between(device, now() - (has("h100") ? 1 : 0.001), now()));
}

int nvmlDeviceGetTotalEnergyConsumption(Device *device, uint64_t *millijoules) {
    static double energy[CARDS + INSTANCES], asked[CARDS + INSTANCES];
    double start = asked[index_of(device)], end = asked[index_of(device)] = now();
    *millijoules = energy[index_of(device)] += start ? (end - start) * power_between(device, start, end) : 0;
    return status(device, !has("k80") && !has("unsupported"));
}

int nvmlDeviceGetEnforcedPowerLimit(Device *d, unsigned *limit) { return reading(d, !has("gb10"), limit, 300e3); }
int nvmlDeviceGetTemperature(Device *d, int sensor, unsigned *celsius) { return reading(d, 1, celsius, has("hot") ? 91 : 58); }
int nvmlDeviceGetMaxClockInfo(Device *d, int clock, unsigned *mhz) { return answer(d, !has("unsupported"), mhz, MAX_CLOCK); }

int nvmlDeviceGetClockInfo(Device *device, int clock, unsigned *mhz) {
    double part = has("hot") ? 0.5 : capped() ? 0.7 : 1;
    return reading(device, 1, mhz, loaded(device) ? part * MAX_CLOCK : 210);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device *device, uint64_t *reasons) {
    *reasons = !loaded(device) ? 0x1 : has("hot") ? 0x48 : has("warm") ? 0x24 : capped() ? 0x4 : 0;
    return status(device, !has("unsupported"));
}

int nvmlDeviceGetCurrentClocksEventReasons(Device *device, uint64_t *reasons) {
    return has("k80") ? FUNCTION_NOT_FOUND : nvmlDeviceGetCurrentClocksThrottleReasons(device, reasons);
}

static int memory_of(Device *device, Memory *memory) {
    uint64_t used = has("desktop") * DESKTOP, total = is_instance(device) ? MEMORY / INSTANCES : MEMORY;
    for (int slot = 0; slot < CONTEXTS; slot++)
        if (living(&device->contexts[slot])) used += device->contexts[slot].memory;
    *memory = (Memory){memory->version, total, RESERVED, total - RESERVED - used, used};
    return in_mig(device) && !is_instance(device) ? NO_PERMISSION : status(device, !has("gb10"));
}

int nvmlDeviceGetMemoryInfo_v2(Device *d, Memory *memory) { return has("k80") ? FUNCTION_NOT_FOUND : memory_of(d, memory); }

/* The first version counts what the driver reserves as used. */
int nvmlDeviceGetMemoryInfo(Device *device, uint64_t total_free_used[3]) {
    Memory memory = {0};
    int failure = memory_of(device, &memory);
    total_free_used[0] = memory.total, total_free_used[1] = memory.free;
    total_free_used[2] = memory.used + memory.reserved;
    return failure;
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Device *device, unsigned *count, Context *list) {
    unsigned room = *count;
    *count = has("desktop");
    if (*count && room) *list = (Context){1, DESKTOP};
    return has("k80") ? FUNCTION_NOT_FOUND : *count > room ? INSUFFICIENT_SIZE : status(device, 1);
}

/* A size probe gets INSUFFICIENT_SIZE, and SUCCESS only when the list is empty. */
int nvmlDeviceGetComputeRunningProcesses_v2(Device *device, unsigned *count, Context *list) {
    if (device->lost) return GPU_IS_LOST;
    if (in_mig(device) && !is_instance(device)) return NO_PERMISSION;
    unsigned room = *count;
    *count = 0;
    for (int slot = 0; slot < CONTEXTS; slot++) {
        Context context = device->contexts[slot];
        if (!living(&context) || device->hidden[slot]) continue;
        if (has("host_pids")) context.pid += OTHER_NAMESPACE;
        if (has("gb10")) context.memory = UINT64_MAX;
        if (*count < room) list[*count] = context;
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device *device, unsigned *count, Context *list) {
    return has("k80") ? FUNCTION_NOT_FOUND : nvmlDeviceGetComputeRunningProcesses_v2(device, count, list);
}

/* The context that ran last in a period, or -1. */
static int last_to_run(const Device *device, double end) {
    for (double span = PERIOD / 256; span <= PERIOD; span *= 2)
        for (int slot = 0; slot < CONTEXTS && device->contexts[slot].pid; slot++)
            if (work_between(device, end - span, end, device->contexts[slot].pid).busy > 0) return slot;
    return -1;
}

/* A size probe gets INSUFFICIENT_SIZE. Each sample gives the card's whole load to one process. */
int nvmlDeviceGetProcessUtilization(Device *device, Share *shares, unsigned *count, uint64_t seen) {
    int failure = status(device, !has("k80") && !has("unsupported") && !in_mig(device));
    *count = shares ? 0 : BUFFERED;
    if (failure || !shares) return failure ? failure : INSUFFICIENT_SIZE;
    for (int age = 2 / PERIOD; age >= 0; age--) {
        double end = ((uint64_t)(now() / PERIOD) - age) * PERIOD;
        uint64_t stamp = (end + to_stamps_clock()) * 1e6;
        int slot = stamp < seen + 1000 ? -1 : last_to_run(device, end);
        if (slot < 0 || device->hidden[slot]) continue;
        unsigned pid = device->contexts[slot].pid + (has("host_pids") || has("mixed_pids")) * OTHER_NAMESPACE;
        shares[(*count)++] = (Share){pid, stamp, 100 * work_between(device, end - PERIOD, end, ANY_PID).busy + 0.5};
    }
    return *count ? SUCCESS : NOT_FOUND;
}

static int top_generation(void) { return has("k80") ? 3 : 4; }
int nvmlDeviceGetMaxPcieLinkGeneration(Device *d, unsigned *n) { return answer(d, !has("gb10"), n, top_generation()); }
int nvmlDeviceGetMaxPcieLinkWidth(Device *d, unsigned *lanes) { return answer(d, !has("gb10"), lanes, 16); }
int nvmlDeviceGetCurrPcieLinkGeneration(Device *d, unsigned *n) { return answer(d, !has("gb10"), n, loaded(d) ? top_generation() : 1); }
int nvmlDeviceGetCurrPcieLinkWidth(Device *d, unsigned *lanes) { return answer(d, !has("gb10"), lanes, has("narrow") ? 2 : 16); }

static double on_pcie(Work work, int received) { return received * work.bytes + !has("nvlink") * work.exchanged; }

int nvmlDeviceGetPcieThroughput(Device *device, int received, unsigned *kib_a_second) {
    if (has("k80") || has("gb10")) return NOT_SUPPORTED;
    usleep(TRAFFIC_PERIOD * 1e6);
    Work work = work_between(device, now() - TRAFFIC_PERIOD, now(), ANY_PID);
    return answer(device, 1, kib_a_second, on_pcie(work, received) / TRAFFIC_PERIOD / 1024);
}

/* The call succeeds, and each field has a status of its own. Idle, NVLink carries 1 MiB a second. */
int nvmlDeviceGetFieldValues(Device *device, int count, Field *fields) {
    for (Field *field = fields; field < fields + count; field++) {
        int known = has("nvlink") && (field->id == 138 || field->id == 139) && field->scope == UINT32_MAX;
        field->type = 3, field->status = known ? SUCCESS : NOT_SUPPORTED, field->value = 1024 * now() + device->exchanged / 1024;
    }
    return status(device, 1);
}

int nvmlDeviceOnSameBoard(Device *one, Device *other, unsigned *same) {
    return answer(one, 1, same, has("k80") && index_of(one) / 2 == index_of(other) / 2);
}

int nvmlDeviceGetTopologyCommonAncestor(Device *one, Device *other, unsigned *level) {
    int a = index_of(one), b = index_of(other);
    return answer(one, 1, level, a / 2 == b / 2 ? 10 : a / 4 == b / 4 ? 30 : 50);
}

int nvmlDeviceGetP2PStatus(Device *one, Device *other, int capability, unsigned *state) {
    int possible = has("nvlink") || (capability != 2 && index_of(one) / 4 == index_of(other) / 4);
    return answer(one, 1, state, possible ? 0 : capability == 2 ? 5 : 3);
}

int nvmlEventSetCreate(EventSet **set) { return !(*set = calloc(1, sizeof(EventSet))); }

int nvmlDeviceRegisterEvents(Device *device, uint64_t types, EventSet *set) {
    if (types & 0x8) *set = (EventSet){device, device->xid_count};
    return status(device, 1);
}

int nvmlEventSetWait_v2(EventSet *set, Event *event, unsigned milliseconds) {
    if (!set->device || set->delivered == set->device->xid_count) return TIMEOUT;
    *event = (Event){set->device, 0x8, set->device->xids[set->delivered++ % XIDS], UINT32_MAX, UINT32_MAX};
    return SUCCESS;
}

int nvmlGpmQueryDeviceSupport(Device *device, unsigned version_supported[2]) {
    return has("k80") ? FUNCTION_NOT_FOUND : answer(device, 1, &version_supported[1], has("h100"));
}

int nvmlGpmSampleAlloc(GpmSample **sample) { return !(*sample = calloc(1, sizeof(GpmSample))); }

int nvmlGpmSampleGet(Device *device, GpmSample *sample) {
    *sample = (GpmSample){device, now()};
    return status(device, has("h100"));
}

int nvmlGpmMigSampleGet(Device *device, unsigned instance, GpmSample *sample) {
    return nvmlGpmSampleGet(&devices[CARDS + instance - 1], sample);
}

int nvmlGpmMetricsGet(Metrics *request) {
    double start = request->first->time, end = request->second->time;
    if (end - start < 0.1) return INVALID_ARGUMENT;
    Work work = work_between(request->first->device, start, end, ANY_PID);
    for (Metric *metric = request->metrics; metric < request->metrics + request->count; metric++) {
        metric->status = SUCCESS;
        switch (metric->id) {
        case 1: metric->value = 100 * work.busy; break;
        case 2: metric->value = WORKING_SMS * work.computing + SPINNING_SMS * work.spinning; break;
        case 5: metric->value = (has("fp32") ? 2 : 46) * work.computing; break;
        case 20: case 21: metric->value = on_pcie(work, metric->id == 21) / (end - start) / (1 << 20); break;
        default: metric->status = NOT_SUPPORTED;
        }
    }
    return SUCCESS;
}
