// A Halide generator for each quantized operator. It lowers its one node as the compiler would, so the arithmetic,
// the packing and the schedules are the compiler's own.
#include "apps/generators/composition.h"
#include "apps/host/tensor_file.h"
#include "compiler/system/temporary_folder.h"
#include "importer/importer.h"
#include "importer/operator_model.h"
#include "schedules/autoschedule.h"
#include "schedules/short_blocks.h"

namespace quench {
namespace {

constexpr const char *operators[] = {
    "QuantizeLinear",   "DequantizeLinear", "QLinearConv",    "QLinearMatMul",      "QGemm",
    "QLinearAdd",       "QLinearMul",       "QLinearConcat",  "QLinearAveragePool", "QLinearGlobalAveragePool",
    "QLinearLeakyRelu", "QLinearSigmoid",   "QLinearSoftmax", "QLinearWhere",       "MaxPool"};

/// Halide's command line allows no '=' in a value, so ':' stands for it.
std::string with_equals_signs(std::string text) {
    std::ranges::replace(text, ':', '=');
    return text;
}

std::vector<std::string> items_of(const std::string &list) {
    return list.empty() ? std::vector<std::string>() : Halide::Internal::split_string(list, ",");
}

/// Of "name:value,name:value".
std::map<std::string, std::string> pairs_of(const std::string &list) {
    std::map<std::string, std::string> pairs;
    for (const std::string &item : items_of(list)) {
        const size_t colon = item.find(':');
        if (colon == std::string::npos) refuse("'{}': expected NAME:VALUE", item);
        pairs[item.substr(0, colon)] = item.substr(colon + 1);
    }
    return pairs;
}

int integer_of(const std::string &text) {
    int value = 0;
    std::istringstream stream(text);
    if (!(stream >> value) || !stream.eof()) refuse("'{}': expected an integer", text);
    return value;
}

/// Halide compiles for its own target, whatever features that has. Packing and schedules go by those that we know.
Target facts_of(const Halide::Target &given) {
    using Halide::Target;
    Target known(given.os, given.arch, given.bits);
    // Not AMX, which needs Quench's lowering passes, and a process that has asked Linux for it.
    const Target best(parse_target(given.arch == Target::ARM ? "arm64-dot" : "x86-64-vnni").halide);
    for (int i = 0; i < Target::FeatureEnd; i++) {
        const auto feature = Target::Feature(i);
        known.set_feature(feature, given.has_feature(feature) && best.has_feature(feature));
    }
    if (given.features_any_of({Target::AVX512_Zen5, Target::AVX512_SapphireRapids}))
        known.set_feature(Target::AVX512_Zen4);
    return parse_target(known.to_string());
}

/// The arguments of the generated function are the inputs that are not constant, the free dimensions, and the output.
/// A buffer has one dimension, which holds a tensor's elements in row-major order.
class OperatorGenerator : public Halide::Generator<OperatorGenerator> {
public:
    GeneratorParam<std::string> inputs{"inputs", ""};         ///< "uint8[N,4] x, float scale: {0.5}"
    GeneratorParam<std::string> attributes{"attributes", ""}; ///< "axis: 1, pads: [1,1]"
    GeneratorParam<std::string> operands{"operands", ""};     ///< "x,scale,,y", if some are omitted or repeated
    GeneratorParam<std::string> bindings{"bind", ""};         ///< "w:weights.npy"
    GeneratorParam<std::string> typical{"typical", ""};       ///< "N:16"
    GeneratorParam<std::string> scheduler{"schedule", "hand"};
    GeneratorParam<std::string> knobs{"knobs", ""}; ///< "width:4"

    void configure() {
        target_ = facts_of(get_target());
        graph_ = import_node();
        choice_ = choice_named(scheduler);
        choice_.knobs["words"] = 0; // it takes a lowering pass, which a generator's user does not run
        for (const auto &[name, value] : pairs_of(knobs)) choice_.knobs[name] = integer_of(value);
        program_ = select_kernels(graph_, target_, {.all = choice_, .may_loop = false});

        for (const Port &port : graph_.inputs)
            buffers_.push_back(add_input<Buffer<>>(port.name, stored_type(port.tensor.type()), 1));
        for (const FreeDim &dim : graph_.free_dims) dims_.push_back(add_input<Expr>(dim.name, Int(32)));
        output_ = add_output<Buffer<>>("output", stored_type(graph_.outputs[0].tensor.type()), 1);
    }

    void generate() {
        Bindings symbols;
        for (size_t i = 0; i < dims_.size(); i++) {
            const Dim &symbol = graph_.free_dims[i].symbol;
            describe_symbol(symbols[symbol.text()] = *dims_[i], symbol);
        }
        for (const quench::Requirement &each : graph_.requirements)
            add_requirement(dim_expr(each.slack, Int(64), symbols) >= 0, each.message);
        const auto describe = [&](Halide::OutputImageParam buffer, const Port &port) {
            const Dim count = element_count(port.tensor.shape());
            buffer.dim(0).set_bounds(0, dim_expr(count, Int(32), symbols)).set_estimate(0, int(count.typical()));
        };
        std::vector<Func> funcs;
        for (size_t i = 0; i < buffers_.size(); i++) {
            describe(Halide::ImageParam(*buffers_[i]), graph_.inputs[i]);
            funcs.push_back(*buffers_[i]);
        }
        Func result = composition_.emplace(program_, target_, funcs, symbols).output();
        *output_ = result;
        describe(result.output_buffer(), graph_.outputs[0]);
        result.set_estimate(result.args()[0], 0, int(element_count(graph_.outputs[0].tensor.shape()).typical()));
    }

    void schedule() {
        if (using_autoscheduler()) return;
        get_pipeline().add_custom_lowering_pass(new PeelShortBlocks); // which the pipeline then owns
        if (!choice_.is_automatic()) return composition_.value().schedule();
        autoschedule(get_pipeline(), get_target(), choice_);
        guard_tails(get_pipeline());
        clamp_reads(get_pipeline());
    }

private:
    Graph import_node() {
        const TemporaryFolder folder;
        const std::filesystem::path model = folder.path() / "operator.onnx";
        write_operator_model({name(), with_equals_signs(inputs), with_equals_signs(attributes), items_of(operands)},
                             model);
        ImportOptions options;
        for (const auto &[input, file] : pairs_of(bindings)) options.bindings[input] = read_tensor_file(file);
        for (const auto &[dim, value] : pairs_of(typical)) options.dims[dim].typical = integer_of(value);
        return import_model(model, options);
    }

    quench::Target target_;
    KernelChoice choice_;
    Graph graph_;
    Program program_;
    std::vector<Input<Buffer<>> *> buffers_;
    std::vector<Input<Expr> *> dims_;
    Output<Buffer<>> *output_ = nullptr;
    std::optional<Composition> composition_;
};

[[maybe_unused]] const bool registered = [] {
    for (const char *name : operators) {
        Halide::Internal::GeneratorRegistry::register_factory(name, [name](const Halide::GeneratorContext &context) {
            return OperatorGenerator::create(context, name, name);
        });
    }
    return true;
}();

} // namespace
} // namespace quench
