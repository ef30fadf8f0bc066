// Operations for which torch turns to CUDA libraries, spelled out in plain ones. So recurrent layers
// and attention take more launches here than on a card.
#pragma once

#include <ATen/ops/_scaled_dot_product_attention_math.h>
#include <torch/library.h>

#include "tensors.h"

using MaybeTensor = const std::optional<Tensor> &;

inline std::vector<Tensor> gates(const Tensor &all, MaybeTensor bias, int count) {
    return (bias && bias->defined() ? all.add(*bias) : all).chunk(count, 1);
}

inline std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor &input, const Tensor &hidden, const Tensor &cell,
                                                    MaybeTensor input_bias, MaybeTensor hidden_bias) {
    Tensor all = input.add(hidden);
    auto gate = gates(input_bias && input_bias->defined() ? all.add(*input_bias) : all, hidden_bias, 4);
    Tensor next = gate[1].sigmoid().mul(cell).addcmul(gate[0].sigmoid(), gate[2].tanh());
    return {gate[3].sigmoid().mul(next.tanh()), next, all};
}

inline std::tuple<Tensor, Tensor> gru_cell(const Tensor &input, const Tensor &hidden, const Tensor &state,
                                           MaybeTensor input_bias, MaybeTensor hidden_bias) {
    auto in = gates(input, input_bias, 3), own = gates(hidden, hidden_bias, 3);
    Tensor fresh = in[2].addcmul(in[0].add(own[0]).sigmoid(), own[2]).tanh();
    return {fresh.addcmul(in[1].add(own[1]).sigmoid(), state.sub(fresh)), fresh};
}

inline Tensor attention(const Tensor &query, const Tensor &key, const Tensor &value, MaybeTensor mask, double dropout,
                        bool causal, std::optional<double> scale, bool grouped) {
    std::optional<Tensor> added = mask;
    if (mask && mask->defined() && mask->scalar_type() == at::kBool) added = mask->to(query.scalar_type()).log();
    return std::get<0>(at::_scaled_dot_product_attention_math(query, key, value, added, dropout, causal, {}, scale, grouped));
}

inline void register_composites() {
    // Inference mode skips the first of these keys.
    for (auto key : {c10::DispatchKey::AutogradCUDA, c10::DispatchKey::CUDA}) {
        auto *library = new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
        library->impl("_thnn_fused_lstm_cell", lstm_cell);
        library->impl("_thnn_fused_gru_cell", gru_cell);
        library->impl("scaled_dot_product_attention", attention);
    }
}
