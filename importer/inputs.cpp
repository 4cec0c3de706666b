#include "importer/inputs.h"

#include "importer/element_type.h"
#include "importer/model_file.h"
#include "importer/model_limits.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace quench {
namespace {

struct Declaration : DeclaredInput {
    int narrow_bits;
};

bool is_named(const onnx::TensorShapeProto::Dimension &dim) {
    // Exporters write these for extents that are unknown and unrelated.
    static const std::set<std::string> placeholders = {"", "?", "-1", "None"};
    return !placeholders.contains(dim.dim_param());
}

/// An input that has an initializer is a constant, and is left out unless it is in `bindings`.
std::vector<Declaration> declarations(const onnx::GraphProto &model, const std::map<std::string, Array> &bindings) {
    std::set<std::string> initialized, input_names, dim_names;
    for (const auto &tensor : model.initializer()) initialized.insert(tensor.name());
    for (const auto &tensor : model.sparse_initializer()) initialized.insert(tensor.values().name());
    for (const auto &input : model.input()) {
        for (const auto &dim : input.type().tensor_type().shape().dim()) dim_names.insert(dim.dim_param());
    }
    const auto fresh_dim_name = [&](const std::string &input, size_t axis) {
        std::string name = fmt::format("{}_{}", input, axis);
        while (!dim_names.insert(name).second) name += '_';
        return name;
    };

    std::vector<Declaration> inputs;
    for (const onnx::ValueInfoProto &input : model.input()) {
        if (initialized.contains(input.name()) && !bindings.contains(input.name())) continue;
        try {
            if (!input_names.insert(input.name()).second) refuse("it is declared twice");
            if (!input.type().has_tensor_type())
                refuse("it is not a tensor; sequences and optionals are not supported");
            const auto &tensor = input.type().tensor_type();
            const ElementType element = element_type_of(tensor.elem_type());
            inputs.push_back({{input.name(), element.type, {}}, element.narrow_bits});
            if (!tensor.has_shape()) continue;
            auto &shape = inputs.back().shape.emplace();
            for (const auto &dim : tensor.shape().dim()) {
                if (dim.has_dim_value() && dim.dim_value() >= 0) {
                    shape.emplace_back(dim.dim_value());
                } else {
                    shape.emplace_back(is_named(dim) ? dim.dim_param() : fresh_dim_name(input.name(), shape.size()));
                }
            }
        } catch (const Refusal &refusal) {
            refuse("input '{}': {}", input.name(), refusal.what());
        }
    }
    return inputs;
}

void check_names(const auto &given, const std::set<std::string> &known, std::string_view option,
                 std::string_view what) {
    for (const auto &[name, value] : given) {
        if (known.contains(name)) continue;
        if (known.empty()) refuse("{} names '{}', but the model has no {}s", option, name, what);
        refuse("{} names '{}', but the model's {}s are '{}'", option, name, what, fmt::join(known, "', '"));
    }
}

void check_options(const std::vector<Declaration> &inputs, const ImportOptions &options) {
    std::set<std::string> input_names, dim_names;
    for (const Declaration &input : inputs) {
        input_names.insert(input.name);
        if (options.pixels) dim_names.insert(row_stride_name(input.name));
        if (!input.shape) continue;
        for (const auto &extent : *input.shape) {
            if (const auto *name = std::get_if<std::string>(&extent)) dim_names.insert(*name);
        }
    }
    check_names(options.dims, dim_names, "--dim", "free dimension");
    check_names(options.shapes, input_names, "--shape", "input");
    check_names(options.bindings, input_names, "--bind", "input");
    for (const auto &[name, range] : options.dims) {
        if (range.min < 0 || range.min > range.max || range.max > max_elements) {
            refuse("--dim gives '{}' the range {}..{}, expected one within 0..{}", name, range.min, range.max,
                   max_elements);
        }
    }
}

/// A guess: a batch, or else a sequence, a number of channels or the side of an image or a volume.
int64_t typical_extent(size_t axis, size_t rank) {
    if (axis == 0) return 1;
    if (rank < 4) return 128;
    return rank == 4 && axis > 1 ? 224 : 32;
}

class InputShapes {
public:
    InputShapes(const ImportOptions &options, Graph &graph) : options_(options), graph_(graph) {}

    /// Extents that the user gave hold for the other inputs that name the same dimensions.
    void learn_from(const Declaration &input) {
        const std::vector<int64_t> *extents = given_extents(input);
        if (!extents || !input.shape) return;
        if (extents->size() != input.shape->size()) {
            refuse("the given shape {} has rank {}, expected {}", *extents, extents->size(), input.shape->size());
        }
        for (size_t axis = 0; axis < extents->size(); axis++) {
            const auto *name = std::get_if<std::string>(&(*input.shape)[axis]);
            if (!name) continue;
            const int64_t extent = (*extents)[axis];
            const auto range = options_.dims.find(*name);
            if (range != options_.dims.end() && (extent < range->second.min || extent > range->second.max)) {
                refuse("the given shape {} makes '{}' {}, but --dim gives it {}..{}", *extents, *name, extent,
                       range->second.min, range->second.max);
            }
            dims_.try_emplace(*name, extent);
        }
    }

    Shape shape_of(const Declaration &input) {
        if (const std::vector<int64_t> *extents = given_extents(input)) return {extents->begin(), extents->end()};
        if (!input.shape) refuse("the model does not give its rank; set its shape with --shape");
        Shape shape;
        for (const auto &extent : *input.shape) {
            const auto *name = std::get_if<std::string>(&extent);
            shape.push_back(name ? dim(*name, typical_extent(shape.size(), input.shape->size()))
                                 : Dim(std::get<int64_t>(extent)));
        }
        return shape;
    }

private:
    const std::vector<int64_t> *given_extents(const Declaration &input) const {
        if (options_.bindings.contains(input.name)) return &options_.bindings.at(input.name).shape;
        return options_.shapes.contains(input.name) ? &options_.shapes.at(input.name) : nullptr;
    }

    Dim dim(const std::string &name, int64_t typical) {
        if (dims_.contains(name)) return dims_.at(name);
        Range range = options_.dims.contains(name) ? options_.dims.at(name) : Range{.typical = typical};
        range.typical = std::clamp(range.typical, range.min, range.max);
        return dims_[name] = range.min == range.max ? Dim(range.min) : graph_.free_dim(name, range);
    }

    const ImportOptions &options_;
    Graph &graph_;
    std::map<std::string, Dim> dims_;
};

} // namespace

std::map<std::string, Value> import_inputs(const onnx::GraphProto &model, const ImportOptions &options, Graph &graph) {
    const std::vector<Declaration> inputs = declarations(model, options.bindings);
    check_options(inputs, options);
    const auto for_each_input = [&](const auto &action) {
        for (const Declaration &input : inputs) {
            try {
                action(input);
            } catch (const Refusal &refusal) {
                refuse("input '{}': {}", input.name, refusal.what());
            }
        }
    };

    InputShapes shapes(options, graph);
    for_each_input([&](const Declaration &input) { shapes.learn_from(input); });
    std::map<std::string, Value> values;
    bool has_pixels = false;
    for_each_input([&](const Declaration &input) {
        const Shape shape = shapes.shape_of(input);
        check_shape_limits(shape);
        const auto bound = options.bindings.find(input.name);
        const bool is_bound = bound != options.bindings.end();
        if (is_bound && bound->second.type != input.type) {
            refuse("the bound value is {}, expected {}", name_of(bound->second.type), name_of(input.type));
        }
        if (options.pixels && !is_bound && input.type == Type::f32 && image_axes(shape)) {
            const auto stride = options.dims.find(row_stride_name(input.name));
            values[input.name] = {
                pixel_input(graph, input.name, shape, *options.pixels,
                            stride == options.dims.end() ? std::nullopt : std::optional(stride->second))};
            has_pixels = true;
            return;
        }
        values[input.name] = {is_bound ? graph.constant(bound->second) : graph.input(input.name, input.type, shape),
                              input.narrow_bits};
    });
    if (options.pixels && !has_pixels) {
        refuse("--pixels: no input is float32 [N, C, H, W] or [N, H, W, C] with 1 or 3 channels");
    }
    return values;
}

std::vector<DeclaredInput> declared_inputs(const std::filesystem::path &model) {
    const std::vector<Declaration> inputs = declarations(read_model(model).graph(), {});
    return {inputs.begin(), inputs.end()};
}

} // namespace quench
