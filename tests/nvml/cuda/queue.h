// A card's queue of work. All streams of a process are this one queue.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

namespace host {
extern "C" {
#include "../host.h"
}
}  // namespace host

// The fast card is about an A100 with TF32.
constexpr double FLOPS = 40e12, BYTES_A_SECOND = 1.3e12, SHORTEST_KERNEL = 2e-6;
// CUDA does not document the depth of its launch queue. About this many launches fill it.
constexpr size_t LAUNCH_QUEUE = 1024;
// A smaller copy takes microseconds, and is not worth a span.
constexpr double SMALL_COPY = 64 << 10;

class Queue {
public:
    static Queue &of(int card) {
        static Queue queues[host::CARDS];
        queues[card].card = card;
        return queues[card];
    }

    void launch(double flops, double bytes) {
        static const double slowdown = atof(getenv("SIM_CUDA_SLOWDOWN"));
        double seconds = slowdown * std::max({SHORTEST_KERNEL, flops / FLOPS, bytes / BYTES_A_SECOND});
        push([&] { return host::sim_queue_kernel(card, seconds); });
    }

    void copy(double bytes, bool pinned) {
        if (bytes >= SMALL_COPY) push([&] { return host::sim_queue_copy(card, bytes, pinned); });
    }

    // When all that is queued so far will be done.
    double end() const { return latest; }
    void synchronize() const { host::sim_wait_until(card, latest); }

private:
    template <class Work> void push(Work work) {
        std::lock_guard lock(mutex);
        double &slot = ends[launches++ % LAUNCH_QUEUE];
        host::sim_wait_until(card, slot);
        latest = slot = work();
    }

    int card = 0;
    std::mutex mutex;
    std::array<double, LAUNCH_QUEUE> ends{};
    size_t launches = 0;
    double latest = 0;
};
