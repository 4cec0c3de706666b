#include "apps/host/runner.h"

#include <algorithm>

namespace quench {

Runner::Runner(CompileOptions options)
    : requested_(std::move(options)), signature_(requested_.model, requested_.import) {}

const Array &Runner::input_named(const std::vector<Array> &inputs, const std::string &name) const {
    const auto &infos = signature_.inputs();
    const auto found = std::ranges::find_if(infos, [&](const quench_tensor_info &info) { return info.name == name; });
    if (found == infos.end()) internal_error(fmt::format("the model declares no input '{}'", name));
    return inputs[found - infos.begin()];
}

bool Runner::library_serves(const std::vector<Array> &inputs, const std::map<std::string, int64_t> &dims) const {
    const auto in_range = [&](const auto &dim) { return dims.at(dim.first) >= dim.second.min; };
    const auto same_shape = [&](const auto &shape) { return input_named(inputs, shape.first).shape == shape.second; };
    const auto same_value = [&](const auto &binding) {
        const Array &given = input_named(inputs, binding.first);
        return given.shape == binding.second.shape && given.bytes == binding.second.bytes;
    };
    return library_ && std::ranges::all_of(inferred_.dims, in_range) &&
           std::ranges::all_of(inferred_.shapes, same_shape) && std::ranges::all_of(inferred_.bindings, same_value);
}

void Runner::build(const std::vector<Array> &inputs, const std::map<std::string, int64_t> &dims) {
    library_.reset();
    inferred_ = {};
    for (const auto &[name, value] : dims)
        if (!requested_.import.dims.contains(name))
            inferred_.dims[name] = {.min = std::min<int64_t>(value, 1), .typical = value};
    for (const quench_tensor_info &info : signature_.inputs())
        if (info.rank < 0) inferred_.shapes[info.name] = input_named(inputs, info.name).shape;

    while (!library_) {
        CompileOptions options = requested_;
        options.import.dims.insert(inferred_.dims.begin(), inferred_.dims.end());
        options.import.shapes.insert(inferred_.shapes.begin(), inferred_.shapes.end());
        options.import.bindings.insert(inferred_.bindings.begin(), inferred_.bindings.end());
        try {
            library_.emplace(options);
        } catch (const NeedsBinding &need) {
            const size_t bound = inferred_.bindings.size();
            for (const std::string &name : need.inputs) inferred_.bindings[name] = input_named(inputs, name);
            if (inferred_.bindings.size() == bound) throw;
        }
    }
}

Session Runner::open(const std::vector<Array> &inputs, int threads) {
    const auto dims = signature_.match(inputs);
    if (!library_serves(inputs, dims)) build(inputs, dims);
    const Library &library = library_.value();

    std::vector<Array> unbound;
    for (const quench_tensor_info &info : std::span(library.model().inputs, library.model().input_count))
        unbound.push_back(input_named(inputs, info.name));
    return {library, unbound, threads};
}

} // namespace quench
