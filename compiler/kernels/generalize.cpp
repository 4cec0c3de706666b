#include "compiler/kernels/generalize.h"

#include "graph/error.h"
#include "graph/rewrite.h"

#include <bit>

namespace quench {
namespace {

/// Whether a float is clamped at a limit that is seldom a model's own. Over several vectors, LLVM finds its min and max
/// only for a constant, and otherwise compares and blends.
bool has_common_limit(const Formula &part) {
    return part.type() == Type::f32 && (part->op == Op::min || part->op == Op::max) &&
           std::abs(part->operands[1].number().value_or(INFINITY)) <= 1;
}

class Generalizer {
public:
    Generalizer(KernelSpec &spec, const Target &target) : spec_(spec), target_(target) {}

    std::vector<Dim> run() {
        for (size_t i = 0; i < spec_.axes.size(); i++) {
            Axis &axis = spec_.axes[i];
            rename(axis.extent);
            rename(axis.stride);
            if (const Atom *index = axis.index.atom())
                renamed_[index->text] = Dim::index(axis.extent, fmt::format("i{:02}", i));
            rename(axis.index);
        }
        for (Operand &operand : spec_.operands) rename(operand.size);
        if (auto &product = spec_.product) {
            rename(product->depth);
            rename(product->first_channel);
            rename(product->weights_pitch);
            for (PixelAxis &axis : product->pixels) {
                for (Dim *dim : {&axis.input_extent, &axis.input_stride, &axis.window.pad, &axis.weights_stride})
                    rename(*dim);
            }
            if (product->is_padded())
                product->padding = lift(product->padding, true);
            else
                product->padding = literal(product->padding.type(), 0);
        }
        spec_.formula = lift(spec_.formula, false);
        symbol_values_.insert(symbol_values_.end(), parameter_values_.begin(), parameter_values_.end());
        return symbol_values_;
    }

private:
    void rename(Dim &dim) {
        name_atoms(dim);
        dim = dim.substitute(renamed_);
    }

    void name_atoms(const Dim &dim) {
        for (const Dim::Term &term : dim.terms()) {
            for (const auto &atom : term.factors) {
                if (renamed_.contains(atom->text)) continue;
                if (!atom->has_index) {
                    // Whether the limit is 2^28 or 2^29 is no reason for another kernel.
                    const Range &range = atom->range;
                    const Range coarse{range.min < -(1 << 20) ? -max_elements : range.min,
                                       range.max > 1 << 20 ? max_elements : range.max, range.typical};
                    spec_.symbols.push_back(Dim::symbol(fmt::format("d{}", spec_.symbols.size()), coarse));
                    renamed_[atom->text] = spec_.symbols.back();
                    symbol_values_.emplace_back(atom);
                } else if (atom->kind == Atom::Kind::index) {
                    Dim extent = atom->a;
                    rename(extent);
                    renamed_[atom->text] = Dim::index(extent, fmt::format("r{:02}", inner_indices_++));
                } else {
                    name_atoms(atom->a);
                    name_atoms(atom->b);
                }
            }
        }
    }

    Formula parameter_for(const Formula &value) {
        const Type type = value.type();
        if (value->op != Op::literal || size_of(type) > 4 || type == Type::boolean || type == Type::f16) return value;
        parameter_values_.emplace_back(type == Type::f32 ? std::bit_cast<int32_t>(float(value->value.real))
                                                         : int32_t(value->value.integer));
        spec_.parameters.push_back(type);
        return Formula(
            Operation{.op = Op::parameter, .type = type, .value = {.integer = int64_t(spec_.parameters.size()) - 1}});
    }

    Formula lift(const Formula &formula, bool even_alone) {
        const Formula general = rewrite_dims(formula, [&](Dim dim) {
            rename(dim);
            return dim;
        });
        if (even_alone && general->op == Op::literal) return parameter_for(general);
        return rewrite(general, [&](const Formula &part) {
            // Halide makes much of a known integer divisor, shift or mask, and of a clamp to the range of a byte.
            const bool picks_digits = part->op == Op::divide || part->op == Op::remainder ||
                                      part->op == Op::shift_left || part->op == Op::shift_right ||
                                      part->op == Op::bit_and;
            const bool clamps = is_integer(part.type()) && size_of(part.type()) == 4 &&
                                (part->op == Op::min || part->op == Op::max) &&
                                part->operands[1].number() == (part->op == Op::min ? 255 : 0);
            Operation operation = *part;
            if (clamps && part->operands[0]->op == Op::round_small && !target_.rounds_at_once()) {
                // Even a zero point of 0 is a parameter, or LLVM moves the clamp away from the narrowing.
                operation.operands[0] = part->operands[0] + parameter_for(literal(Type::s32, 0));
                return Formula(std::move(operation));
            }
            if ((picks_digits && !is_float(part.type())) || clamps || has_common_limit(part)) return part;
            for (Formula &operand : operation.operands) operand = parameter_for(operand);
            return Formula(std::move(operation));
        });
    }

    KernelSpec &spec_;
    const Target &target_;
    std::map<std::string, Dim> renamed_;
    int inner_indices_ = 0;
    std::vector<Dim> symbol_values_, parameter_values_;
};

} // namespace

std::vector<Dim> generalize(KernelSpec &spec, const Target &target) { return Generalizer(spec, target).run(); }

} // namespace quench
