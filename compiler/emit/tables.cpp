#include "compiler/emit/tables.h"

#include "compiler/emit/c_text.h"
#include "compiler/emit/value_table.h"
#include "graph/error.h"
#include "runtime/workers.h"

#include <algorithm>

namespace quench {
namespace {

static_assert(QUENCH_ALIGNMENT == buffer_alignment && QUENCH_SHARE_BYTES % buffer_alignment == 0);
static_assert(QUENCH_CPU_AVX2 == int(CpuLevel::avx2) && QUENCH_CPU_AVX512_VNNI == int(CpuLevel::avx512_vnni) &&
              QUENCH_CPU_AMX == int(CpuLevel::amx) && QUENCH_CPU_ARM_DOT == int(CpuLevel::arm_dot));

constexpr int64_t spare_bytes = buffer_alignment - 1 + overread_bytes;
/// A run keeps one call's arguments on its stack.
constexpr size_t most_arguments = 1024;

using Rows = std::vector<std::string>;

std::string c_term(quench_term term) { return fmt::format("{{{},{}}}", c_integer(term.factor), term.value); }

ValueTable values_for(const Interface &interface, const Program &program) {
    std::vector<Dim> free_dims, extents;
    free_dims.reserve(interface.dims.size());
    for (const DimInfo &dim : interface.dims) free_dims.push_back(dim.symbol);
    std::vector<Chunks> loops;
    for (const Call &call : program.calls) {
        if (const auto *set = std::get_if<Call::SetExtent>(&call.action)) extents.push_back(set->symbol);
        if (const auto *repeat = std::get_if<Call::Repeat>(&call.action)) loops.push_back(repeat->chunks);
    }
    ValueTable values(free_dims, extents, loops.empty() ? 0 : loops[0].first);
    for (const auto &[first, count, total, most] : loops) {
        // A loop over heads takes `first` past the last image.
        if (count.atom()) values.define(count, max(min(total - first, most), 0));
    }
    return values;
}

class TableWriter {
public:
    TableWriter(const CompiledVariant &variant, const Graph &graph, ConstantPool &constants)
        : variant_(variant), interface_(interface_of(graph, variant.program)),
          values_(values_for(interface_, variant.program)), constants_(constants) {
        for (const auto &[slack, message] : graph.requirements) {
            if (!values_.limit(slack, 0, std::numeric_limits<int64_t>::max())) refuse("{}", message);
        }
        place_blocks();
        for (size_t step = 0; step < variant.program.calls.size(); step++) add_call(step);
    }

    void limit_size(const Shape &shape) {
        const auto fits = [&](const Dim &count) { return values_.limit(count, 0, max_elements); };
        if (!std::ranges::all_of(shape, fits) || !fits(element_count(shape))) {
            refuse("a tensor has the shape {}, expected 0 to {} elements", text_of(shape), max_elements);
        }
    }

    VariantTables finish() {
        add_extents("input_extents", interface_.inputs, &PortInfo::shape);
        add_extents("output_extents", interface_.outputs, &PortInfo::shape);
        add_extents("output_bounds", interface_.outputs, &PortInfo::bounds);

        Rows operations, limits;
        for (const auto &[op, a, b] : values_.operations()) {
            operations.push_back(fmt::format("{{{},{},{}}}", int(op), c_term(a), c_term(b)));
        }
        for (const auto &[value, extents, min, max] : values_.limits()) {
            limits.push_back(fmt::format("{{{},{},{},{}}}", value, extents, c_integer(min), c_integer(max)));
        }
        add_table("quench_operation", "operations", operations);
        add_table("quench_limit", "limits", limits);
        add_table("quench_call", "calls", calls_);
        add_table("quench_step_info", "steps", steps_);
        add_table("quench_location", "locations", locations_);
        add_table("quench_term", "scalars", scalars_);

        add_field("target", c_string(variant_.target.name));
        add_field("level", int(variant_.target.level));
        add_field("extent_count", values_.extent_count());
        add_field("operation_count", operations.size());
        add_field("limit_count", limits.size());
        add_field("call_count", calls_.size());
        add_field("most_buffers", most_buffers_);
        add_field("most_scalars", most_scalars_);
        add_field("tensor_bytes", c_term(tensor_bytes_));
        add_field("worker_bytes", c_term(worker_bytes_));
        add_field("spare_bytes", spare_bytes);

        std::string declarations;
        for (const std::string &function : functions_) declarations += fmt::format("quench_kernel {};\n", function);
        return {declarations + tables_, "{" + fields_ + "}", workspace_bound()};
    }

private:
    /// Each block starts where the highest of those below it ends. For fixed sizes that folds to constants.
    void place_blocks() {
        const Workspace &workspace = variant_.workspace;
        std::vector<quench_term> ends(workspace.blocks.size());
        offsets_.resize(ends.size());
        std::vector<bool> is_covered(ends.size());
        for (const int block : workspace.plan.upward) {
            std::vector<quench_term> supports;
            for (const int lower : workspace.plan.below[block]) {
                supports.push_back(ends[lower]);
                is_covered[lower] = true;
            }
            offsets_[block] = largest(supports);
            ends[block] = values_.add(offsets_[block], values_.term_of(workspace.sizes[block]));
        }
        std::vector<quench_term> tops, scratch;
        for (size_t block = 0; block < ends.size(); block++) {
            if (!is_covered[block]) tops.push_back(ends[block]);
        }
        for (const Dim &bytes : workspace.worker_scratch) scratch.push_back(values_.term_of(bytes));
        tensor_bytes_ = largest(tops);
        worker_bytes_ = values_.add(largest(scratch), {QUENCH_SHARE_BYTES, 0});
    }

    /// Compares multiples of the same value first, which takes no operation.
    quench_term largest(const std::vector<quench_term> &terms) {
        std::map<int32_t, quench_term> by_value;
        for (const quench_term term : terms) by_value[term.value] = values_.larger(by_value[term.value], term);
        quench_term result = {0, 0};
        for (const auto &[value, term] : by_value) result = values_.larger(result, term);
        return result;
    }

    void add_location(const Location &location) {
        quench_term start = {0, 0};
        quench_space space = QUENCH_WORKSPACE;
        switch (location.space) {
        case Location::Space::input: space = QUENCH_INPUT; break;
        case Location::Space::output: space = QUENCH_OUTPUT; break;
        case Location::Space::constant: {
            space = QUENCH_CONSTANT;
            const auto [entry, is_new] = constant_offsets_.try_emplace(location.index);
            if (is_new) entry->second = constants_.add(*variant_.program.constants.at(location.index));
            start.factor = entry->second;
            break;
        }
        case Location::Space::workspace: start = offsets_[variant_.workspace.block_of_buffer[location.index]]; break;
        }
        const quench_term offset = values_.add(start, values_.term_of(location.byte_offset));
        locations_.push_back(fmt::format("{{{},{},{}}}", int(space), location.index, c_term(offset)));
    }

    void add_call(size_t step) {
        const Call &call = variant_.program.calls[step];
        quench_action action = QUENCH_RUN_KERNEL;
        std::string function = "0", description;
        std::vector<Dim> scalars = call.scalars;
        if (const auto *run = std::get_if<Call::RunKernel>(&call.action)) {
            function = variant_.kernel_symbols.at(run->kernel);
            description = variant_.program.kernels[run->kernel].signature;
        } else if (const auto *routine = std::get_if<Call::RunRoutine>(&call.action)) {
            function = "quench_routine_" + routine->name;
            description = routine->name;
        } else if (const auto *set = std::get_if<Call::SetExtent>(&call.action)) {
            action = QUENCH_SET_EXTENT;
            description = "set extent";
            scalars = {set->bound};
        } else if (const auto *repeat = std::get_if<Call::Repeat>(&call.action)) {
            action = QUENCH_REPEAT;
            description = fmt::format("repeat from step {}", repeat->from);
            scalars = {repeat->from, repeat->chunks.most, repeat->chunks.total};
        } else {
            action = QUENCH_CHECK_TRUE;
            description = "check indices";
        }
        if (action == QUENCH_RUN_KERNEL) functions_.insert(function);

        if (call.buffers.size() + scalars.size() > most_arguments) {
            refuse("the step for {} has {} operands, expected at most {}", fmt::join(call.origins, ", "),
                   call.buffers.size() + scalars.size(), most_arguments);
        }
        most_buffers_ = std::max(most_buffers_, call.buffers.size());
        most_scalars_ = std::max(most_scalars_, scalars.size());
        for (const Location &location : call.buffers) add_location(location);
        for (const Dim &scalar : scalars) {
            scalars_.push_back(c_term(values_.term_of(scalar)));
            if (action == QUENCH_RUN_KERNEL && !values_.limit(scalar, -max_elements - 1, max_elements))
                refuse("the step for {} needs {}, expected a value of 32 bits", fmt::join(call.origins, ", "),
                       scalar.text());
        }

        const int scratch = variant_.workspace.block_of_scratch[step];
        calls_.push_back(fmt::format(
            "{{{},{},{},{},{},{},{},{}}}", int(action), locations_.size() - call.buffers.size(), call.buffers.size(),
            scalars_.size() - scalars.size(), scalars.size(), function, c_term(values_.term_of(call.elements)),
            c_term(scratch == Workspace::no_block ? quench_term{0, 0} : offsets_[scratch])));
        steps_.push_back(
            fmt::format("{{{},{}}}", c_string(description), c_string(fmt::to_string(fmt::join(call.origins, "\n")))));
    }

    void add_extents(const std::string &field, const std::vector<PortInfo> &ports, Shape PortInfo::*which) {
        Rows extents;
        for (const PortInfo &port : ports) {
            limit_size(port.*which);
            for (const Dim &extent : port.*which) extents.push_back(c_term(values_.term_of(extent)));
        }
        add_table("quench_term", field, extents);
    }

    void add_field(const std::string &field, const auto &value) { fields_ += fmt::format(".{} = {}, ", field, value); }

    void add_table(const std::string &type, const std::string &field, const Rows &rows) {
        const std::string name = field + std::to_string(int(variant_.target.level));
        tables_ += c_array(type, name, rows);
        add_field(field, name);
    }

    std::optional<WorkspaceBound> workspace_bound() const {
        constexpr int64_t absurd_bytes = int64_t(1) << 40;
        std::vector<int64_t> maxima;
        for (const DimInfo &dim : interface_.dims) {
            if (dim.range.max >= max_elements) return std::nullopt;
            maxima.push_back(dim.range.max);
        }
        const int64_t tensors = values_.evaluate(tensor_bytes_, maxima).value_or(absurd_bytes);
        const int64_t worker = values_.evaluate(worker_bytes_, maxima).value_or(absurd_bytes);
        if (std::max(tensors, worker) >= absurd_bytes) return std::nullopt;
        return WorkspaceBound{tensors + spare_bytes, worker};
    }

    const CompiledVariant &variant_;
    const Interface interface_;
    ValueTable values_;
    ConstantPool &constants_;
    std::map<int, int64_t> constant_offsets_;
    std::vector<quench_term> offsets_; ///< by block
    quench_term tensor_bytes_{}, worker_bytes_{};
    Rows calls_, steps_, locations_, scalars_;
    std::set<std::string> functions_;
    size_t most_buffers_ = 1, most_scalars_ = 1;
    std::string tables_, fields_;
};

} // namespace

std::vector<Shape> tensor_shapes(const Graph &graph) {
    std::set<std::string> seen;
    std::vector<Shape> shapes;
    for (const Node *node : graph.live_nodes()) {
        if (seen.insert(text_of(node->shape)).second) shapes.push_back(node->shape);
    }
    return shapes;
}

VariantTables emit_tables(const CompiledVariant &variant, const Graph &graph, const std::vector<Shape> &shapes,
                          ConstantPool &constants) {
    TableWriter writer(variant, graph, constants);
    for (const Shape &shape : shapes) writer.limit_size(shape);
    return writer.finish();
}

std::string c_array(const std::string &type, const std::string &name, const Rows &elements) {
    if (elements.empty()) return fmt::format("static const {} {}[1] = {{{{0}}}};\n", type, name);
    return fmt::format("static const {} {}[] = {{\n{}\n}};\n", type, name, fmt::join(elements, ",\n"));
}

} // namespace quench
