// A simulated CUDA device for unmodified torch programs, on the cards of ../host.h.
//
// Every operator gets one kernel for CUDA, which computes on the host, queues the time that a card
// would need, and waits where torch's own kernel does. All above it is torch's: autograd's device
// thread, autocast, the pinning thread, and the bindings that release the GIL.
#include <ATen/core/dispatch/Dispatcher.h>

#include "composites.h"
#include "results.h"
#include "runtime.h"

namespace {

using c10::DispatchKey;
using Stack = std::vector<IValue>;
using Names = std::initializer_list<std::string_view>;

constexpr uint64_t CONTEXT_MEMORY = 6ull << 30;
bool forked = false;

// What follows from an operator's schema, tags and name.
struct Traits {
    bool copies, launches, reads_values, takes_indices, gathers, multiplies, convolves;
    bool writes, repeatable, ignored, returns_lengths;

    explicit Traits(const c10::OperatorHandle &op) {
        const c10::FunctionSchema &schema = op.schema();
        std::string_view name = schema.name();
        bool is_aten = name.starts_with("aten::");
        name.remove_prefix(name.find("::") + 2);
        auto among = [&](Names names) { return std::ranges::count(names, name) > 0; };

        writes = schema.is_mutable();
        copies = among({"_to_copy", "copy_"});
        takes_indices = among({"index", "index_put", "index_put_", "_index_put_impl_"});
        gathers = takes_indices || among({"embedding", "index_select", "gather"});
        multiplies = among({"mm", "addmm", "bmm", "baddbmm"});
        convolves = among({"convolution", "_convolution", "convolution_backward"});
        ignored = name == "record_stream";
        returns_lengths = name == "_pack_padded_sequence";
        // The host needs a value from the card: the result itself, its size, or an error code.
        reads_values = op.hasTag(at::Tag::data_dependent_output) || name == "_linalg_check_errors" ||
                       (op.hasTag(at::Tag::dynamic_output_shape) && !takes_indices);

        bool is_view = !writes && !schema.returns().empty() && schema.returns()[0].alias_info();
        is_view |= op.hasTag(at::Tag::inplace_view) || among({"_unsafe_view", "unsafe_split", "unsafe_split_with_sizes"});
        bool gives_tensors = !schema.returns().empty() && schema.returns()[0].type()->str().starts_with("Tensor");
        launches = !is_view && name.find("empty") == name.npos && (writes || gives_tensors);

        // If one of these were skipped, memory could stay uninitialized.
        bool overwrites = takes_indices || op.hasTag(at::Tag::nondeterministic_seeded) ||
                          among({"copy_", "fill_", "zero_", "_foreach_copy_", "_foreach_zero_"});
        bool skippable = name.ends_with("_") && schema.returns().size() <= 1 && !overwrites;
        repeatable = is_aten && launches && !reads_values && (!writes || skippable);
    }
};

// One call of an operator. It moves the arguments to the host, and the results back.
class Call {
public:
    Call(const c10::OperatorHandle &op, const Traits &traits, Stack &stack)
        : op(op), traits(traits), values(torch::jit::pop(stack, op.schema().arguments().size())) {
        std::optional<c10::Device> asked;
        for (IValue &value : values) {
            replace_tensors(value, [&](const Tensor &tensor) { return to_host(tensor); });
            if (value.isDevice()) asked = std::exchange(value, c10::Device(c10::kCPU)).toDevice();
        }
        if (asked && asked->is_cuda()) card = card_of(*asked);
        target = !asked || asked->is_cuda() ? c10::Device(c10::kCUDA, card) : *asked;
    }

    Stack run() {
        open_context();
        if (traits.ignored) return {};
        if (crosses_the_link()) transfer();
        else if (!traits.launches || !target.is_cuda()) compute_plainly();
        else launch();
        for (IValue &value : values) replace_tensors(value, [&](const Tensor &tensor) { return to_target(tensor); });
        if (traits.returns_lengths) values[1] = seen_on(c10::kCPU, values[1].toTensor());
        // As by resize_ and set_.
        if (traits.writes)
            for (auto &[given, on_host] : inputs)
                if (given.is_cuda() && !has_same_place(given, on_host))
                    given.unsafeGetTensorImpl()->shallow_copy_from(seen_on(given.device(), on_host).getIntrusivePtr());
        return std::move(values);
    }

private:
    struct Input { Tensor given, on_host; };

    Tensor to_host(const Tensor &tensor) {
        if (tensor.is_cuda()) card = tensor.get_device();
        inputs.push_back({tensor, tensor.is_cuda() ? seen_on(c10::kCPU, tensor) : tensor});
        return inputs.back().on_host;
    }

    Tensor to_target(const Tensor &result) {
        for (auto &[given, on_host] : inputs)
            if (result.is_same(on_host)) return given;
        return target.is_cuda() ? seen_on(target, result) : result;
    }

    void open_context() {
        TORCH_CHECK(!forked, "Cannot re-initialize CUDA in forked subprocess.");
        static bool opened[host::CARDS];
        if (std::exchange(opened[card], true)) return;
        TORCH_CHECK(!host::sim_allocate(card, CONTEXT_MEMORY), "The simulated driver did not start.");
    }

    // copy_ takes its destination, then its source. _to_copy takes the source alone.
    const Tensor &source() const { return inputs.back().given; }
    bool to_card() const { return traits.writes ? inputs[0].given.is_cuda() : target.is_cuda(); }
    bool crosses_the_link() const { return traits.copies && source().is_cuda() != to_card(); }

    // As copy_kernel_cuda does, a blocking copy synchronizes the stream, in either direction. The
    // driver also waits for a copy into pageable memory, which _to_copy avoids by pinning its result.
    void transfer() {
        bool non_blocking = values[*op.schema().argumentIndexWithName("non_blocking")].toBool();
        const Tensor &on_host = to_card() ? source() : inputs[0].given;
        bool pinned = on_host.is_cuda() ? non_blocking : is_dense(on_host) && PinnedMemory::holds(on_host.storage().data());
        Queue::of(card).copy(bytes_of(source()), pinned);
        op.callBoxed(values);
        if (!non_blocking || !(pinned || to_card())) Queue::of(card).synchronize();
    }

    void compute_plainly() {
        op.callBoxed(values);
        if (traits.reads_values) Queue::of(card).synchronize();
    }

    void launch() {
        bool masked = has_index([](const Tensor &index) { return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte; });
        // A mask goes through nonzero, and indices on the host through a blocking copy.
        bool waits = masked ? !is_masked_fill() : has_index([](const Tensor &index) { return index.is_cpu() && index.dim(); });
        waits |= traits.reads_values && !knows_output_size();
        bool transposed = traits.convolves && values[*op.schema().argumentIndexWithName("transposed")].toBool();

        if (traits.repeatable && !masked) compute_once();
        else op.callBoxed(values);

        double bytes = 0;
        for (size_t at = traits.gathers; at < inputs.size(); at++) bytes += bytes_of(inputs[at].given);
        if (!traits.writes) for_results([&](const Tensor &result) { bytes += bytes_of(result); });
        Queue::of(card).launch(flops(transposed), bytes);
        if (waits) Queue::of(card).synchronize();
    }

    bool has_index(bool (*fits)(const Tensor &)) const {
        if (!traits.takes_indices) return false;
        // The tensor comes first, and what index_put writes comes last.
        bool puts = op.schema().name() != "aten::index";
        return std::any_of(inputs.begin() + 1, inputs.end() - puts, [&](auto &each) { return fits(each.given); });
    }

    // torch turns `tensor[mask] = number` into masked_fill_.
    bool is_masked_fill() const { return traits.writes && inputs.size() == 3 && source().is_cpu() && source().numel() == 1; }

    bool knows_output_size() const {
        auto at = op.schema().argumentIndexWithName("output_size");
        return at && !values[*at].isNone();
    }

    double flops(bool transposed) const {
        if (traits.multiplies) {
            size_t left = op.schema().name().ends_with("addmm") || op.schema().name().ends_with("addbmm");
            return 2.0 * inputs[left].given.numel() * inputs[left + 1].given.size(-1);
        }
        if (!traits.convolves) return 0;
        // Backward takes the output's gradient first, and does the work twice.
        size_t backward = op.schema().name().ends_with("backward");
        const Tensor &input = inputs[backward].given, &weight = inputs[backward + 1].given;
        const Tensor &output = backward ? inputs[0].given : values[0].toTensor();
        return 2.0 * (1 + backward) * (transposed ? input : output).numel() * weight.numel() / weight.size(0);
    }

    void compute_once() {
        static auto &results = *new Results;
        // The latest operators stand for the place in the program.
        static thread_local size_t trail = 0;
        trail = trail << 16 | (std::hash<c10::OperatorHandle>()(op) * 0x9e3779b97f4a7c15 >> 48);
        size_t key = trail;
        for (const IValue &value : values) key = hash_of(value, key, inputs.empty());

        Stack recalled;
        if (results.recall(key, recalled)) {
            if (traits.writes) values.resize(op.schema().returns().size());
            else values = std::move(recalled);
            return;
        }
        op.callBoxed(values);
        int64_t elements = 0;
        bool dense = true;
        auto count = [&](const Tensor &tensor) { elements += tensor.is_floating_point() * tensor.numel(); };
        for (auto &each : inputs) count(each.given);
        for_results([&](const Tensor &result) { count(result), dense &= is_dense(result); });
        if (elements >= LARGE && dense) results.keep(key, traits.writes ? Stack() : values);
    }

    void for_results(c10::function_ref<void(const Tensor &)> visit) {
        for (IValue &value : values) replace_tensors(value, [&](const Tensor &tensor) { return visit(tensor), tensor; });
    }

    const c10::OperatorHandle &op;
    const Traits &traits;
    Stack values;  // The arguments, and then the results.
    c10::SmallVector<Input, 8> inputs;
    int card = current_card;
    c10::Device target = c10::kCPU;
};

struct Kernel : c10::OperatorKernel {
    explicit Kernel(const c10::OperatorHandle &op) : traits(op) {}

    void operator()(const c10::OperatorHandle &op, c10::DispatchKeySet, Stack *stack) {
        // A fake tensor, with which DTensor works out shapes, has CUDA's keys but no memory.
        auto is_fake = [](const IValue &value) { return value.isTensor() && value.toTensor().is_meta(); };
        if (std::ranges::any_of(torch::jit::last(*stack, op.schema().arguments().size()), is_fake))
            return op.redispatchBoxed(c10::DispatchKeySet(DispatchKey::Meta), stack);
        c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset);
        for (IValue &result : Call(op, traits, *stack).run()) stack->push_back(std::move(result));
    }

    Traits traits;
};

void decompose(const c10::OperatorHandle &op, Stack *stack) {
    op.callBoxedForDispatchKey(DispatchKey::CompositeImplicitAutograd, *stack);
}

// torch warns of a kernel that replaces another.
struct Silence : c10::WarningHandler {
    void process(const c10::Warning &) override {}
};

}  // namespace

// Called at the first use of CUDA, when libraries such as torchvision have added their operators.
extern "C" void install_kernels() {
    Silence silence;
    c10::WarningUtils::WarningHandlerGuard quiet(&silence);
    auto &dispatcher = c10::Dispatcher::singleton();
    auto &registered = *new std::vector<c10::RegistrationHandleRAII>;
    for (const c10::OperatorName &name : dispatcher.getAllOpNames()) {
        auto op = dispatcher.findSchema(name);
        if (!op) continue;
        auto has = [&](DispatchKey key) { return op->hasKernelForDispatchKey(key); };
        auto add = [&](DispatchKey key, c10::KernelFunction kernel) {
            registered.push_back(dispatcher.registerImpl(name, key, std::move(kernel), std::nullopt, nullptr, __FILE__));
        };
        if (has(DispatchKey::CompositeImplicitAutograd) && !has(DispatchKey::CPU)) {
            // The CPU could not compute the gradient of a kernel that only CUDA has.
            if (has(DispatchKey::CUDA))
                for (auto key : {DispatchKey::AutogradCUDA, DispatchKey::CUDA})
                    add(key, c10::KernelFunction::makeFromBoxedFunction<decompose>());
        } else if (name.name.starts_with("aten::") || has(DispatchKey::CPU) || has(DispatchKey::CompositeExplicitAutograd)) {
            for (auto key : {DispatchKey::CUDA, DispatchKey::SparseCUDA})
                add(key, c10::KernelFunction::makeFromBoxedKernel(c10::BoxedKernel::makeFromFunctor(std::make_unique<Kernel>(*op))));
        }
    }
    register_composites();
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
}

extern "C" bool is_forked() { return forked; }
