/* The simulated host, and a job's side of it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "host.h"

enum { LAUNCH_QUEUE = 64, DEVICES = CARDS + INSTANCES };
static const double HOT_SLOWDOWN = 2, ACROSS_SOCKETS = 40, SPIN = 0.001, PAGEABLE = 3, NVLINK_RATE = 300e9;
/* Kernels of microseconds are joined up to this length, so that the spans reach back over seconds. */
static const double JOINED = 0.002;

Device *devices;
static double queued[DEVICES][LAUNCH_QUEUE];
static uint64_t launches[DEVICES];

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static const char *after(const char *word) {
    const char *words = getenv("SIM_GPU"), *found = words ? strstr(words, word) : NULL;
    return found ? found + strlen(word) : NULL;
}

int has(const char *word) { return after(word) != NULL; }

int setting(const char *name, int otherwise) {
    return has(name) ? atoi(after(name) + strlen("=")) : otherwise;
}

/* What copies reach in practice: four fifths of the link's nominal rate. */
double link_rate(void) { return (has("k80") ? 12.6e9 : 25.2e9) / (has("narrow") ? 8 : 1); }

int open_host(void) {
    const char *path = getenv("SIM_GPU_STATE");
    int file = path ? open(path, O_RDWR | O_CREAT, 0600) : -1;
    if (file < 0 || ftruncate(file, DEVICES * sizeof(Device))) return DRIVER_NOT_LOADED;
    devices = mmap(NULL, DEVICES * sizeof(Device), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return devices == MAP_FAILED ? DRIVER_NOT_LOADED : SUCCESS;
}

Work work_between(const Device *device, double start, double end, unsigned pid) {
    uint64_t launched = __atomic_load_n(&device->launched, __ATOMIC_ACQUIRE);
    Work work = {0};
    for (uint64_t age = 0; age < SPANS && age < launched; age++) {
        Span span = device->spans[(launched - 1 - age) % SPANS];
        if (span.end <= start && age > 1) break; /* The newest may be half written. */
        double seconds = (span.end < end ? span.end : end) - (span.start > start ? span.start : start);
        if (seconds <= 0 || (pid != ANY_PID && pid != span.pid)) continue;
        seconds *= 1 - span.idle / (span.end - span.start);
        work.busy += (!span.bytes || has("copies_load")) * seconds / (end - start);
        work.computing += (!span.bytes && !span.spins) * seconds / (end - start);
        work.exchanged += span.exchanged * seconds / (span.end - span.start);
        work.spinning += span.spins * seconds / (end - start);
        work.bytes += span.bytes * seconds / (span.end - span.start);
    }
    return work;
}

/* As CUDA does, a wait spins. Called through ctypes it drops the GIL and has no Python frame. */
static void spin_until(double time) {
    while (now() < time) {}
}

/* Gives a span its place at the end of the card's queue. */
static Span placed(Device *device, Span span, double seconds) {
    double free_from = device->busy_until;
    do {
        span.start = free_from > now() ? free_from : now();
        span.end = span.start + seconds;
    } while (!__atomic_compare_exchange(&device->busy_until, &free_from, &span.end, 0,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
    if (!span.bytes) device->worked += seconds;
    return span;
}

/* Returns the count of spans, with this one. */
static uint64_t record(Device *device, Span span) {
    span.pid = getpid();
    device->exchanged += span.exchanged;
    uint64_t number = __atomic_fetch_add(&device->launched, 1, __ATOMIC_SEQ_CST);
    device->spans[number % SPANS] = span;
    return number + 1;
}

static void enqueue(int index, Span span, double seconds) {
    double *slot = &queued[index][launches[index]++ % LAUNCH_QUEUE];
    spin_until(*slot);
    span = placed(&devices[index], span, seconds);
    record(&devices[index], span);
    *slot = span.end;
}

/* The next three are for cuda/, which keeps its own launch queue. Two return when the work ends. */
double sim_queue_kernel(int index, double seconds) {
    static uint64_t own_latest[DEVICES];
    Device *device = &devices[index];
    Span span = placed(device, (Span){0}, seconds), *latest = &device->spans[(own_latest[index] - 1) % SPANS];
    if (own_latest[index] == device->launched && span.end - latest->start < JOINED) {
        double gap = span.start - latest->end;
        latest->end = span.end;
        latest->idle += gap;
    } else {
        own_latest[index] = record(device, span);
    }
    return span.end;
}

double sim_queue_copy(int index, double bytes, int pinned) {
    Span span = placed(&devices[index], (Span){.bytes = bytes}, (pinned ? 1 : PAGEABLE) * bytes / link_rate());
    record(&devices[index], span);
    return span.end;
}

void sim_wait_until(int index, double time) {
    double seconds = time - now();
    if (seconds <= 0) return;
    spin_until(time);
    devices[index].waited += seconds;
}

/* Here the driver's device files lie in a dev folder beside the state. */
static void map_device_file(const char *name, int minor) {
    char path[4096];
    int length = snprintf(path, 4000, "%s-root", getenv("SIM_GPU_STATE"));
    mkdir(path, 0700);
    length += sprintf(path + length, "/dev");
    mkdir(path, 0700);
    sprintf(path + length, name, minor);
    int file = open(path, O_RDONLY | O_CREAT, 0600);
    mmap(NULL, 4096, PROT_NONE, MAP_SHARED, file, 0);
    close(file);
}

/* As cuInit does, it maps every card that CUDA_VISIBLE_DEVICES leaves visible. */
int sim_init(void) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!devices && open_host()) return -1;
    for (int index = 0; index < CARDS; index++)
        if (!visible || strchr(visible, '0' + index)) map_device_file("/nvidia%d", CARDS - 1 - index);
    return 0;
}

/* Puts this process in another container, whose processes an open driver leaves out of its lists. */
int sim_hide(int index) {
    for (int slot = 0; slot < CONTEXTS; slot++)
        devices[index].hidden[slot] |= devices[index].contexts[slot].pid == getpid();
    return 0;
}

/* Creates this process's context on a device, or adds to its memory. */
int sim_allocate(int index, uint64_t memory) {
    if (!devices && open_host()) return -1;
    for (Context *each = devices[index].contexts; each < devices[index].contexts + CONTEXTS; each++) {
        if (__sync_bool_compare_and_swap(&each->pid, 0, getpid())) {
            map_device_file("/nvidia-uvm", 0);
            sim_init();
        }
        if (each->pid != getpid()) continue;
        each->memory += memory;
        return 0;
    }
    return -1;
}

/* Returns at once, unless the launch queue is full. */
int sim_launch(int index, double seconds) {
    enqueue(index, (Span){0}, seconds * (has("hot") ? HOT_SLOWDOWN : 1));
    return 0;
}

int sim_synchronize(void) {
    for (int index = 0; index < DEVICES; index++)
        spin_until(queued[index][(launches[index] - 1) % LAUNCH_QUEUE]);
    return 0;
}

/* A blocking copy from the host. */
int sim_copy(int index, double bytes) {
    enqueue(index, (Span){.bytes = bytes}, bytes / link_rate());
    return sim_synchronize();
}

int sim_copy_pageable(int index, double bytes) {
    enqueue(index, (Span){.bytes = bytes}, PAGEABLE * bytes / link_rate());
    return sim_synchronize();
}

/* A blocking copy among the cards whose bits are set. All spin meanwhile, as in an NCCL kernel. */
int sim_exchange(unsigned cards, double bytes) {
    double seconds = bytes / link_rate() * (cards & 0x0f && cards & 0xf0 ? ACROSS_SOCKETS : 1);
    sim_synchronize();
    for (int index = 0; index < CARDS; index++)
        if (cards >> index & 1) enqueue(index, (Span){.exchanged = bytes, .spins = 1}, seconds);
    return sim_synchronize();
}

/* One process a card. As NCCL's kernel does, it spins until the first `cards` have all got there.
 * The host then waits for it, as at the next sync. */
int sim_all_reduce(int index, int first, int cards, double seconds) {
    Device *device = &devices[index];
    uint64_t turn = device->all_reduces + 1;
    double start = device->ready[turn % 2] = device->busy_until > now() ? device->busy_until : now();
    if (first + cards > setting("cards", 1)) turn = UINT64_MAX; /* No peer ever joins such a one. */
    else __atomic_store_n(&device->all_reduces, turn, __ATOMIC_RELEASE);
    for (int peer = first; peer < first + cards; peer++) {
        while (__atomic_load_n(&devices[peer].all_reduces, __ATOMIC_ACQUIRE) < turn)
            if (device->busy_until < now() + SPIN) enqueue(index, (Span){.spins = 1}, SPIN);
        if (devices[peer].ready[turn % 2] > start) start = devices[peer].ready[turn % 2];
    }
    double from = device->busy_until > now() ? device->busy_until : now();
    double rate = has("nvlink") ? NVLINK_RATE : link_rate() / (first < 4 && first + cards > 4 ? ACROSS_SOCKETS : 1);
    if (start + seconds > from) enqueue(index, (Span){.exchanged = rate * seconds, .spins = 1}, start + seconds - from);
    return sim_synchronize();
}

/* Xid 79 means that the card has fallen off the bus. */
int sim_raise_xid(int index, unsigned code) {
    if (!devices && open_host()) return -1;
    devices[index].xids[devices[index].xid_count % XIDS] = code;
    devices[index].xid_count++;
    devices[index].lost |= code == 79;
    return 0;
}
