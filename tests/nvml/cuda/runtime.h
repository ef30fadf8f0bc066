// What torch asks of a CUDA runtime apart from kernels: devices, streams, events and pinned memory.
#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/core/impl/alloc_cpu.h>
#include <pthread.h>

#include <set>

#include "queue.h"

inline thread_local c10::DeviceIndex current_card = 0;
inline int card_count() { return host::setting("cards", 1); }
inline int card_of(c10::Device device) { return device.has_index() ? device.index() : current_card; }

struct Guard : c10::impl::DeviceGuardImplInterface {
    using Device = c10::Device;
    using Stream = c10::Stream;
    using Index = c10::DeviceIndex;
    struct Event { int card; double time; };

    c10::DeviceType type() const override { return c10::kCUDA; }
    Index deviceCount() const noexcept override { return card_count(); }
    Device getDevice() const override { return {c10::kCUDA, current_card}; }
    void setDevice(Device device) const override { current_card = card_of(device); }
    void uncheckedSetDevice(Device device) const noexcept override { setDevice(device); }
    Device exchangeDevice(Device device) const override {
        return {c10::kCUDA, std::exchange(current_card, card_of(device))};
    }
    void synchronizeDevice(Index card) const override { Queue::of(card < 0 ? current_card : card).synchronize(); }

    Stream getStream(Device device) const override { return Stream(Stream::DEFAULT, Device(c10::kCUDA, card_of(device))); }
    Stream getDefaultStream(Device device) const override { return getStream(device); }
    Stream getNewStream(Device device, int) const override { return getStream(device); }
    Stream getStreamFromGlobalPool(Device device, bool) const override { return getStream(device); }
    Stream exchangeStream(Stream stream) const override { return stream; }
    bool queryStream(const Stream &stream) const override { return Queue::of(stream.device_index()).end() <= host::now(); }
    void synchronizeStream(const Stream &stream) const override { synchronizeDevice(stream.device_index()); }

    void record(void **event, const Stream &stream, Index, c10::EventFlag) const override {
        if (!*event) *event = new Event;
        int card = stream.device_index();
        as_event(*event) = {card, std::max(Queue::of(card).end(), host::now())};
    }
    void block(void *, const Stream &) const override {}
    bool queryEvent(void *event) const override { return !event || as_event(event).time <= host::now(); }
    void synchronizeEvent(void *event) const override {
        if (event) host::sim_wait_until(as_event(event).card, as_event(event).time);
    }
    double elapsedTime(void *start, void *end, Index) const override { return 1e3 * (as_event(end).time - as_event(start).time); }
    void destroyEvent(void *event, Index) const noexcept override { delete static_cast<Event *>(event); }
    static Event &as_event(void *event) { return *static_cast<Event *>(event); }
};

// Ordinary memory, whose addresses are remembered.
struct PinnedMemory : c10::Allocator {
    static inline std::mutex mutex;
    static inline auto &blocks = *new std::set<const void *>;  // Tensors are freed even after exit().

    c10::DataPtr allocate(size_t bytes) override {
        void *block = c10::alloc_cpu(bytes);
        std::lock_guard lock(mutex);
        if (block) blocks.insert(block);
        return {block, block, release, c10::kCPU};
    }
    void copy_data(void *to, const void *from, size_t bytes) const override { default_copy_data(to, from, bytes); }
    static void release(void *block) {
        std::lock_guard lock(mutex);
        blocks.erase(block);
        c10::free_cpu(block);
    }
    static bool holds(const void *block) {
        std::lock_guard lock(mutex);
        return blocks.contains(block);
    }
};

struct Hooks : at::CUDAHooksInterface {
    void init() const override {}
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasCUDA() const override { return true; }
    bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
    int getNumGPUs() const override { return card_count(); }
    c10::DeviceIndex deviceCount() const override { return card_count(); }
    c10::DeviceIndex current_device() const override { return current_card; }
    c10::DeviceIndex getCurrentDevice() const override { return current_card; }
    bool isPinnedPtr(const void *block) const override { return PinnedMemory::holds(block); }
    c10::Allocator *getPinnedMemoryAllocator() const override {
        static auto *memory = new PinnedMemory;
        return memory;
    }
    const at::Generator &getDefaultGenerator(c10::DeviceIndex) const override { return at::detail::getDefaultCPUGenerator(); }
    at::Generator getNewGenerator(c10::DeviceIndex) const override { return at::detail::createCPUGenerator(); }
};

extern "C" void install_runtime() {
    c10::impl::registerDeviceGuard(c10::kCUDA, new Guard);
    // torch makes its hooks once and keeps them, so ours take their place. Neither has fields.
    static_assert(sizeof(Hooks) == sizeof(at::CUDAHooksInterface));
    new (const_cast<at::CUDAHooksInterface *>(&at::detail::getCUDAHooks())) Hooks;
    auto unlock = [] { PinnedMemory::mutex.unlock(); };
    pthread_atfork([] { PinnedMemory::mutex.lock(); }, unlock, unlock);
}

// For torch_side.py.
extern "C" int get_device_count() { return card_count(); }
extern "C" int get_device() { return current_card; }
extern "C" int exchange_device(int card) { return card < 0 ? -1 : std::exchange(current_card, card); }
extern "C" void synchronize() { Queue::of(current_card).synchronize(); }
