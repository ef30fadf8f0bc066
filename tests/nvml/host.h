/* A simulated GPU host, for tests and the benchmark only. It builds as libnvidia-ml.so.1.
 *
 * The cards live in the file that SIM_GPU_STATE names. Jobs queue work on them through the sim_*
 * calls of work.c, and the nvml* calls report what follows from that work.
 *
 * SIM_GPU holds words that describe the host. By default it has one card, like an A100.
 *   cards=N      N cards: two a board or switch, four a socket
 *   h100         cards with GPM            k80      K80s, on driver 470
 *   gb10         unified memory            mig      card 0 is split into two instances
 *   nvlink       all cards on NVLink       narrow   the PCIe link has 2 of its 16 lanes
 *   hot          thermal slowdown          capped   at the power limit, as under a healthy load
 *   warm         capped, with the thermal bit    fp32     kernels hardly use the tensor cores
 *   boot_stamps  samples carry times since boot  dry      an idle card buffers no samples
 *   copies_load  copies count as load            desktop  a display server holds memory
 *   host_pids    PIDs from an outer namespace    mixed_pids   in the utilisation list alone
 *   hang=N       card N never answers      refuse=N card N gives no handle
 *   unsupported  no load, power or clocks  mismatch of driver and library
 */
#include <stdint.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6,
       INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9, TIMEOUT = 10, FUNCTION_NOT_FOUND = 13,
       GPU_IS_LOST = 15, VERSION_MISMATCH = 18 };
enum { CARDS = 8, INSTANCES = 2, SPANS = 16384, CONTEXTS = 8, XIDS = 16, ANY_PID = 0 };

/* A stretch of a card's time. `bytes` come from the host in it, and `exchanged` go each way between
 * cards. One that `spins` is NCCL's kernel, on few SMs and at low power. One that joins many
 * short kernels has `idle` seconds between them. */
typedef struct { double start, end, idle, bytes, exchanged; unsigned pid, spins; } Span;
typedef struct { unsigned pid; uint64_t memory; unsigned instance, compute_instance; } Context;
/* The first CARDS devices are cards, and the rest are the MIG instances of card 0. */
typedef struct {
    /* card.py reads these three: when the queue ends, the seconds of all kernels that were queued,
     * and those that the host has waited. */
    double busy_until, worked, waited;
    uint64_t launched;
    double ready[2], exchanged;
    uint64_t all_reduces;
    Span spans[SPANS];
    Context contexts[CONTEXTS];
    unsigned hidden[CONTEXTS];
    unsigned lost, xid_count, xids[XIDS];
} Device;

extern Device *devices;

typedef struct { double busy, computing, spinning, bytes, exchanged; } Work;

int open_host(void);
double now(void);
int has(const char *word);
int setting(const char *name, int otherwise);
double link_rate(void);
Work work_between(const Device *device, double start, double end, unsigned pid);
int sim_allocate(int index, uint64_t memory);
double sim_queue_kernel(int index, double seconds);
double sim_queue_copy(int index, double bytes, int pinned);
void sim_wait_until(int index, double time);
