// A tensor on the simulated card is host memory under CUDA's device and dispatch keys.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

using at::Tensor;
using c10::IValue;

// Reaches a protected field.
struct DeviceField : c10::TensorImpl {
    static constexpr auto pointer = &DeviceField::device_opt_;
};

// The same memory, as a tensor on another device.
inline Tensor seen_on(c10::Device device, const Tensor &tensor) {
    auto twin = tensor.unsafeGetTensorImpl()->shallow_copy_and_detach(c10::VariableVersion(0), true);
    twin->_change_backend_component_keys(device);
    twin.get()->*DeviceField::pointer = device;
    return Tensor(std::move(twin));
}

inline bool is_dense(const Tensor &tensor) { return tensor.layout() == c10::kStrided; }

inline double bytes_of(const Tensor &tensor) { return is_dense(tensor) ? tensor.nbytes() : 0; }

inline bool has_same_place(const Tensor &one, const Tensor &other) {
    return is_dense(one) && one.is_alias_of(other) && one.storage_offset() == other.storage_offset() &&
           one.sizes() == other.sizes() && one.strides() == other.strides();
}

// Replaces each tensor in an argument or a result. Lists are copied, since the caller may own them.
inline void replace_tensors(IValue &value, c10::function_ref<Tensor(const Tensor &)> replace) {
    if (value.isTensor()) {
        if (value.toTensor().defined()) value = replace(value.toTensor());
    } else if (value.isList() && !value.isIntList() && !value.isSymIntList()) {
        c10::impl::GenericList list(value.toList().elementType());
        for (IValue item : value.toListRef()) {
            replace_tensors(item, replace);
            list.push_back(std::move(item));
        }
        value = std::move(list);
    }
}
