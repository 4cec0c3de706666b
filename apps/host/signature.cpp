#include "apps/host/signature.h"

#include <algorithm>

namespace quench {

Signature::Signature(const std::filesystem::path &model, const ImportOptions &options)
    : declared_(declared_inputs(model)) {
    for (DeclaredInput &input : declared_) {
        if (options.bindings.contains(input.name)) continue;
        if (const auto shape = options.shapes.find(input.name); shape != options.shapes.end())
            input.shape.emplace(shape->second.begin(), shape->second.end());

        quench_tensor_info &info =
            infos_.emplace_back(quench_tensor_info{input.name.c_str(), quench_type(input.type), -1});
        if (!input.shape) continue;
        if (input.shape->size() > QUENCH_MAX_RANK)
            refuse("input '{}' has {} axes; at most {} are supported", input.name, input.shape->size(),
                   QUENCH_MAX_RANK);
        info.rank = int32_t(input.shape->size());
        for (int axis = 0; axis < info.rank; axis++) {
            const auto &extent = (*input.shape)[axis];
            if (const auto *name = std::get_if<std::string>(&extent)) {
                info.free_dim[axis] = index_of_dim(*name, options);
                const quench_dim_info &dim = dims_[info.free_dim[axis]];
                info.shape[axis] = dim.min == dim.max ? dim.min : -1;
            } else {
                info.free_dim[axis] = -1;
                info.shape[axis] = std::get<int64_t>(extent);
            }
        }
    }
}

int32_t Signature::index_of_dim(const std::string &name, const ImportOptions &options) {
    const auto known = std::ranges::find_if(dims_, [&](const quench_dim_info &dim) { return dim.name == name; });
    if (known != dims_.end()) return int32_t(known - dims_.begin());
    const Range range = options.dims.contains(name) ? options.dims.at(name) : Range{.min = 0};
    dims_.push_back({name.c_str(), range.min, range.max, range.typical});
    return int32_t(dims_.size() - 1);
}

quench_model Signature::tables(const std::vector<quench_tensor_info> &infos) const {
    return {.input_count = int32_t(infos.size()),
            .dim_count = int32_t(dims_.size()),
            .inputs = infos.data(),
            .dims = dims_.data()};
}

void Signature::check_count(size_t count) const {
    const quench_model model = tables(infos_);
    refuse_if(check_input_count(&model, int32_t(count)));
}

std::map<std::string, int64_t> Signature::match(const std::vector<Array> &inputs) const {
    check_count(inputs.size());
    std::vector<tensor> views;
    std::vector<quench_tensor_info> infos = infos_;
    for (size_t i = 0; i < inputs.size(); i++) {
        views.push_back(view_of(inputs[i]));
        if (infos[i].rank >= 0) continue;
        infos[i].rank = views[i].rank;
        std::ranges::copy(views[i].shape, infos[i].shape);
        std::ranges::fill(infos[i].free_dim, -1);
    }

    const quench_model model = tables(infos);
    std::vector<int64_t> values(dims_.size());
    refuse_if(match_inputs(&model, views.data(), values.data()));
    std::map<std::string, int64_t> by_name;
    for (size_t d = 0; d < dims_.size(); d++) by_name[dims_[d].name] = values[d];
    return by_name;
}

} // namespace quench
