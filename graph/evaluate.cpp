// Computes constant tensors at compile time, a run of elements at a time.
#include "graph/error.h"
#include "graph/positions.h"
#include "graph/rewrite.h"
#include "graph/scalar_ops.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace quench {
namespace {

constexpr int64_t run_length = 1024;
using Run = std::vector<Scalar>;

/// Reads through large constant maps, so that a chain of them needs no copies of the weights in between.
Formula read_through_maps(const Formula &formula) {
    return rewrite(formula, [](const Formula &part) {
        const Map *map = part->tensor ? std::get_if<Map>(&part->tensor->definition) : nullptr;
        if (!map || part->tensor->value || element_count(part->tensor->shape).typical() <= 4096) return part;
        int size = 0;
        visit(map->formula, [&](const Formula &inner) { size += is_reduction(inner->op) ? 1000 : 1; });
        const Formula inlined = size < 100 ? map->element_at(part->operands) : Formula();
        return inlined && !has_tangled_indices(inlined) ? read_through_maps(inlined) : part;
    });
}

/// An index among several, which count in row-major order.
struct Wheel {
    std::string name;
    int64_t extent, period; ///< it turns once in a period

    int64_t value_at(int64_t position) const { return position / period % extent; }
};

std::vector<Wheel> wheels_of(const std::vector<Dim> &indices) {
    std::vector<Wheel> wheels;
    int64_t period = 1;
    for (const Dim &index : indices | std::views::reverse) {
        if (!index.atom()) continue;
        wheels.push_back({index.atom()->text, index.atom()->a.typical(), period});
        period *= wheels.back().extent;
    }
    return wheels;
}

/// An index within a run: where it starts, plus offsets that are the same in each run.
struct IndexRun {
    int64_t start = 0;
    std::vector<int64_t> offsets; ///< empty if it is steady
};

class Evaluator {
public:
    Array evaluate(const Map &map, Array result) {
        if (result.size() == 0) return result;
        const Formula formula = read_through_maps(map.formula);
        // A run is some turns of one wheel, with all of the faster ones.
        const std::vector<Wheel> wheels = wheels_of(map.indices);
        int64_t row = 1;
        for (const Wheel &wheel : wheels) {
            if (wheel.period > run_length) break;
            row = wheel.period * wheel.extent;
            longest_ = std::min(row, run_length / wheel.period * wheel.period);
        }
        for (const Wheel &wheel : wheels) {
            for (int64_t i = 0; wheel.period < longest_ && i < longest_; i++)
                indices_[wheel.name].offsets.push_back(wheel.value_at(i));
        }
        for (int64_t first = 0; first < result.size(); first += int64_t(length_)) {
            length_ = std::min(longest_, row - first % row);
            for (const Wheel &wheel : wheels) indices_[wheel.name].start = wheel.value_at(first);
            generation_++;
            const Scalar *values = run_of(formula).data();
            with_storage_type(result.type, [&]<typename T>(T) {
                std::transform(values, values + length_, result.as<T>().data() + first,
                               [](Scalar value) { return std::is_integral_v<T> ? T(value.integer) : T(value.real); });
            });
        }
        return result;
    }

private:
    struct Part {
        Run values;
        uint64_t generation = 0;
        Formula position; ///< of a load
    };

    const Run &run_of(const Formula &formula) {
        Part &part = parts_[formula->hash];
        if (part.generation == generation_) return part.values;
        part.values.resize(length_);
        if (formula->op == Op::literal) {
            std::ranges::fill(part.values, formula->value);
        } else if (formula->op == Op::dim) {
            evaluate_dim(formula->dims[0], part.values);
        } else if (formula->op == Op::load) {
            load(formula, part);
        } else if (is_reduction(formula->op)) {
            reduce(formula, part.values);
        } else {
            std::vector<const Scalar *> operands;
            for (const Formula &operand : formula->operands) operands.push_back(run_of(operand).data());
            compute(formula->op, formula->operands.back().type(), formula.type(), operands, part.values);
        }
        part.generation = generation_;
        return part.values;
    }

    const IndexRun *index_of(const Atom &atom) const {
        return atom.kind == Atom::Kind::index ? &indices_.at(atom.text) : nullptr;
    }

    Run run_of(const Atom &atom) {
        Run a(length_, {.integer = 0}), b(length_);
        if (const IndexRun *index = index_of(atom)) {
            for (size_t i = 0; i < length_; i++)
                a[i].integer = index->start + (index->offsets.empty() ? 0 : index->offsets[i]);
            return a;
        }
        evaluate_dim(atom.a, a);
        evaluate_dim(atom.b, b);
        for (size_t i = 0; i < length_; i++) a[i].integer = combine(atom.kind, a[i].integer, b[i].integer);
        return a;
    }

    bool is_linear(const Dim::Term &term) const {
        return term.factors.empty() || (term.factors.size() == 1 && index_of(*term.factors[0]));
    }

    /// Wraps, as the arithmetic that became the Dim does. Most terms of an address are linear, and the sum of their
    /// offsets is worked out once.
    void evaluate_dim(const Dim &dim, Run &sum) {
        const size_t length = length_;
        const auto [entry, is_new] = linear_offsets_.try_emplace(&dim, longest_);
        std::vector<uint64_t> &offsets = entry->second;
        uint64_t start = 0;
        for (const Dim::Term &term : dim.terms()) {
            if (!is_linear(term)) continue;
            const IndexRun *index = term.factors.empty() ? nullptr : index_of(*term.factors[0]);
            start += uint64_t(term.coefficient) * (index ? index->start : 1);
            for (size_t i = 0; is_new && index && i < index->offsets.size(); i++)
                offsets[i] += uint64_t(term.coefficient) * index->offsets[i];
        }
        for (size_t i = 0; i < length; i++) sum[i].integer = int64_t(start + offsets[i]);

        for (const Dim::Term &term : dim.terms()) {
            if (is_linear(term)) continue;
            Run product(length, {.integer = term.coefficient});
            for (const auto &atom : term.factors) {
                const Run factor = run_of(*atom);
                for (size_t i = 0; i < length; i++) product[i].integer *= uint64_t(factor[i].integer);
            }
            for (size_t i = 0; i < length; i++) sum[i].integer += uint64_t(product[i].integer);
        }
    }

    void load(const Formula &formula, Part &part) {
        const Array &array = Tensor(formula->tensor).value();
        if (array.size() == 0) return; // only where a select discards the result
        if (!part.position) {
            part.position = Dim(0);
            for (size_t axis = 0; axis < array.shape.size(); axis++) {
                part.position = part.position * array.shape[axis] + formula->operands[axis];
            }
        }
        const Run &positions = run_of(part.position);
        with_storage_type(array.type, [&]<typename T>(T) {
            const std::span<const T> elements = array.as<T>();
            for (size_t i = 0; i < positions.size(); i++) {
                const T element = elements[std::min<size_t>(positions[i].integer, elements.size() - 1)];
                if constexpr (std::is_integral_v<T>)
                    part.values[i].integer = int64_t(element); // NOLINT(*-char-misuse)
                else
                    part.values[i].real = double(element);
            }
        });
    }

    void reduce(const Formula &formula, Run &total) {
        const Type type = formula.type();
        std::ranges::fill(total, identity_of(formula->op, type)->value);
        const std::vector<Wheel> wheels = wheels_of(formula->dims);
        const int64_t steps = wheels.back().period * wheels.back().extent;
        for (int64_t step = 0; step < steps; step++) {
            for (const Wheel &wheel : wheels) indices_[wheel.name] = {.start = wheel.value_at(step)};
            generation_++;
            compute(step_of(formula->op), type, type, {run_of(formula->operands[0]).data(), total.data()}, total);
        }
    }

    std::unordered_map<uint64_t, Part> parts_;
    std::unordered_map<std::string, IndexRun> indices_;
    std::unordered_map<const Dim *, std::vector<uint64_t>> linear_offsets_;
    int64_t longest_ = 1; ///< of the runs
    size_t length_ = 0;
    uint64_t generation_ = 0; ///< changes whenever an index does
};

Array concatenate(const Concat &concat, Array result) {
    if (result.size() == 0) return result;
    int64_t rows = 1;
    for (int axis = 0; axis < concat.axis; axis++) rows *= result.shape[axis];
    std::byte *out = result.bytes.data();
    for (int64_t row = 0; row < rows; row++) {
        for (const Tensor &part : concat.parts) {
            const std::vector<std::byte> &bytes = part.value().bytes;
            const size_t length = bytes.size() / rows;
            out = std::copy_n(bytes.data() + row * length, length, out);
        }
    }
    return result;
}

/// Evaluation recurses, so this first evaluates enough of what `root` reads to leave only short chains.
void shorten_chains(Node *root) {
    constexpr int longest = 64;
    std::unordered_map<const Node *, int> lengths;
    const auto is_new = [&](const Node *node) { return !node->value && !lengths.contains(node); };
    for (std::vector<Node *> path = {root}; !path.empty();) {
        Node *node = path.back();
        const std::vector<Node *> operands = operands_of(*node);
        const size_t before = path.size();
        std::ranges::copy_if(operands, std::back_inserter(path), is_new);
        if (path.size() > before) continue;
        path.pop_back();
        int length = 1;
        for (const Node *operand : operands) length = std::max(length, operand->value ? 1 : lengths.at(operand) + 1);
        lengths[node] = length;
        if (length >= longest && node != root) Tensor(node).value();
    }
}

} // namespace

const Array &Tensor::value() const {
    if (node_->value) return *node_->value;
    const auto extents = fixed_extents(shape());
    if (!is_constant() || !extents) internal_error("the value of a tensor that is not constant");
    shorten_chains(node_);
    Array result = Array::zeros(type(), *extents);
    if (const auto *concat = std::get_if<Concat>(&node_->definition)) {
        result = concatenate(*concat, std::move(result));
    } else {
        result = Evaluator().evaluate(std::get<Map>(node_->definition), std::move(result));
    }
    node_->value = std::make_shared<const Array>(std::move(result));
    return *node_->value;
}

} // namespace quench
