// Evaluates shape arithmetic: small tensors whose elements follow from constants and free dimensions.
#include "graph/float_extents.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

constexpr int64_t largest_tensor = 1024;
/// Expansion recurses. What lies behind a longer chain of nodes counts as data.
constexpr int longest_chain = 256;

class Expander {
public:
    /// The element as a formula over symbols, with loads left in where it depends on data.
    Formula element(Tensor tensor, const std::vector<Dim> &at) {
        Formula load = tensor(at);
        if (load->op != Op::load || !fixed_extents(at)) return load;
        if (tensor.is_constant()) return element_of(tensor.value(), flat_position(tensor.shape(), at).typical());
        if (const auto found = known_.find(load->hash); found != known_.end()) return found->second;
        if (depth_ == longest_chain) return load;
        depth_++;
        const Formula value = expand_definition(tensor, at);
        depth_--;
        return known_[load->hash] = value ? value : load;
    }

private:
    Formula expand_definition(Tensor tensor, std::vector<Dim> at) {
        if (element_count(tensor.shape()).upper_bound() > largest_tensor) return {};
        if (const auto *map = std::get_if<Map>(&tensor->definition); map && !map->product) {
            return expand(map->element_at(at));
        }
        if (const auto *concat = std::get_if<Concat>(&tensor->definition)) {
            for (const Tensor &part : concat->parts) {
                const Dim &extent = part.shape()[concat->axis];
                if (provably_at_most(at[concat->axis] + 1, extent)) return element(part, at);
                at[concat->axis] = at[concat->axis] - extent;
            }
        }
        return {};
    }

    Formula expand(const Formula &formula) {
        return rewrite(formula, [&](const Formula &part) {
            if (is_reduction(part->op)) return unroll(part);
            if (part->op == Op::cast && is_float(part->operands[0].type()) &&
                (part.type() == Type::s32 || part.type() == Type::s64)) {
                if (const auto whole = truncated_extent(part->operands[0])) return dim_formula(part.type(), *whole);
            }
            if (part->op != Op::load) return part;
            std::vector<Dim> at;
            for (const Formula &index : part->operands) {
                const std::optional<Dim> position = index.dim();
                if (!position) return part;
                at.push_back(*position);
            }
            return element(Tensor(part->tensor), at);
        });
    }

    Formula unroll(const Formula &reduction) {
        Shape extents;
        for (const Dim &index : reduction->dims) extents.push_back(index.atom()->a);
        const std::optional<int64_t> count = element_count(extents).constant();
        if (!count || *count > largest_tensor) return reduction;
        Formula total = identity_of(reduction->op, reduction.type());
        for (int64_t i = 0; i < *count; i++) {
            const std::vector<Dim> at = indices_at(extents, i);
            const Formula body = substitute(reduction->operands[0], reduction->dims, Indices(at.begin(), at.end()));
            total = apply(step_of(reduction->op), {expand(body), total});
        }
        return total;
    }

    std::map<uint64_t, Formula> known_;
    int depth_ = 0;
};

} // namespace

std::optional<std::vector<Dim>> Tensor::dims() const {
    const std::optional<int64_t> count = element_count(shape()).constant();
    if (!count || is_float(type())) return {};
    if (is_constant()) {
        const std::vector<int64_t> values = value().to<int64_t>();
        return std::vector<Dim>(values.begin(), values.end());
    }
    if (*count > largest_tensor) return {};
    Expander expander;
    std::vector<Dim> dims;
    for (int64_t i = 0; i < *count; i++) {
        const std::optional<Dim> dim = expander.element(*this, indices_at(shape(), i)).dim();
        if (!dim) return {};
        dims.push_back(*dim);
    }
    return dims;
}

} // namespace quench
