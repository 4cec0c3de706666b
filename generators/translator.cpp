#include "generators/translator.h"

#include "graph/error.h"
#include "graph/positions.h"
#include "graph/rewrite.h"

#include <bit>

namespace quench {
namespace {

using Halide::Expr;
using Halide::Func;
using Halide::RDom;
using Halide::Var;
using Halide::Internal::Call;

/// Whether Halide, which bounds each term by itself, finds the true range of an address.
bool has_tight_bounds(const Dim &address) {
    std::set<std::string> seen;
    for (const Dim::Term &term : address.terms()) {
        for (const auto &atom : term.factors) {
            if (!atom->has_index) continue;
            if (atom->kind == Atom::Kind::div || !has_tight_bounds(atom->b)) return false;
            if (has_index(atom->a) && has_index(atom->b)) return false;
            if (atom->kind != Atom::Kind::index && !has_tight_bounds(atom->a)) return false;
            for (const Dim &variable : Dim(atom).variables()) {
                const bool is_repeat = variable.atom()->has_index && !seen.insert(variable.text()).second;
                if (is_repeat && !stride_along(address, variable)) return false;
            }
        }
    }
    return true;
}

/// Whether a formula is a position within a tensor, which 32 bits hold.
bool is_position(const Formula &formula) { return formula->op == Op::dim && has_index(formula->dims[0]); }

/// The indices that a formula depends on, innermost first.
std::vector<Dim> indices_of(const Formula &formula) {
    const std::set<std::string> names = free_indices(formula);
    std::map<std::string, Dim> found; // kernels number their indices from the inside out
    for (const Formula &part : parts_of(formula, Op::dim)) {
        for (const Dim &variable : part->dims[0].variables()) {
            if (names.contains(variable.text())) found.emplace(variable.text(), variable);
        }
    }
    std::vector<Dim> indices;
    indices.reserve(found.size());
    for (const auto &[name, index] : found) indices.push_back(index);
    return indices;
}

/// How many partial results a reduction keeps: none unless its vectors are best laid along its innermost index.
int lanes_of(const Formula &reduction, const std::vector<Dim> &outer) {
    const Formula &element = reduction->operands[0];
    const Dim &along = reduction->dims.back();
    const int64_t length = along.atom()->a.typical();
    const bool is_arithmetic = reduction.type() != Type::boolean && reduction.type() != Type::f16;
    if (reduction->op == Op::ordered_sum || !is_arithmetic || length < 8 || widest_stride(element, along) > 1) return 0;
    const bool is_picked = !parts_of(element, Op::pick).empty();
    const bool suits_vectors =
        !outer.empty() && outer[0].atom()->a.typical() >= 8 && widest_stride(element, outer[0]) <= 2 && !is_picked;
    if (suits_vectors) return 0;
    // 64 lanes are four chains of the widest vectors, which hides the latency of an addition. An exp is a long chain.
    if (length >= 256) return 64;
    const bool has_exp = element->op != Op::pick && !parts_of(element, Op::exp).empty();
    return has_exp && length >= 96 ? 32 : int(std::min<uint64_t>(16, std::bit_floor(uint64_t(length))));
}

} // namespace

Translator::Translator(const KernelSpec &spec, const KernelInputs &inputs) : spec_(spec), inputs_(inputs) {
    for (size_t i = 0; i < spec.symbols.size(); i++) bindings_[spec.symbols[i].text()] = inputs.symbols[i];
    for (const Axis &axis : spec.axes) {
        axes_.emplace_back(axis.index.atom() ? axis.index.text() : fmt::format("unit{}", axes_.size()));
        bindings_[axes_.back().name()] = axes_.back();
    }
}

Expr Translator::value(const Formula &formula) {
    Scope scope{bindings_, {}};
    return translate(formula, scope);
}

Func Translator::output(const Expr &accumulator) {
    accumulator_ = accumulator;
    Func output("output");
    Expr result = Halide::cast(stored_type(spec_.formula.type()), value(spec_.formula));
    if (spec_.stored_extent(0) != spec_.axes[0].extent) {
        // From a plain comparison, Halide would infer that the last vector of sums is short.
        const Expr stored = (*this)(spec_.stored_extent(0)), lanes = spec_.product->lanes;
        const Expr is_stored = axes_[0] / lanes < stored / lanes || axes_[0] % lanes < stored % lanes;
        result = select(is_stored, result, Halide::undef(result.type()));
    }
    output(axes_) = result;
    return output;
}

Expr Translator::translate(const Formula &formula, Scope &scope) {
    if (const auto found = scope.translated.find(formula->hash); found != scope.translated.end()) return found->second;
    Expr value;
    if (formula->op == Op::literal) {
        value = literal_expr(formula.type(), formula->value);
    } else if (formula->op == Op::dim) {
        const Dim &dim = formula->dims[0];
        const bool is_narrow = fits_int32(dim) || (is_position(formula) && formula.type() == Type::s32);
        value =
            operation_expr(Op::cast, formula.type(), {dim_expr(dim, Halide::Int(is_narrow ? 32 : 64), scope.bindings)});
    } else if (formula->op == Op::parameter) {
        value = inputs_.parameters[formula->value.integer];
    } else if (formula->op == Op::accumulator) {
        value = accumulator_;
    } else if (formula->op == Op::load) {
        value = load(formula, scope);
    } else if (formula->op == Op::pick && formula->operands.size() == 1 &&
               is_reduction(formula->operands[0]->operands[0]->op)) {
        value = translate(formula->operands[0]->operands[0], scope); // a stage already
    } else if (formula->op == Op::pick) {
        const bool has_position = formula->operands.size() > 1;
        value = call_stage(formula->operands[0], scope,
                           has_position ? translate_address(formula->operands[1], scope) : Expr());
    } else if (formula->op == Op::round_small && formula->operands[0].type() == Type::f32 &&
               formula->operands[0]->op == Op::min && formula->operands[0]->operands[0]->op == Op::max) {
        // The upper clamp is cheaper on integers, and the bits of a shifted float keep its order however large it is.
        const auto rounded = [&](const Formula &real) {
            return operation_expr(Op::round_small, Type::s32, {translate(real, scope)});
        };
        value = Halide::min(rounded(formula->operands[0]->operands[0]), rounded(formula->operands[0]->operands[1]));
    } else if (formula->op == Op::round_small && formula->operands[0].type() == Type::f32 && inputs_.rounds_at_once) {
        // Halide's round leaves a float. As with fma, it calls this lane by lane, and LLVM joins the lanes again.
        value = Call::make(Halide::Int(32), "llvm.lrint.i32.f32", {translate(formula->operands[0], scope)},
                           Call::PureExtern);
    } else if (spec_.is_finite && (formula->op == Op::min || formula->op == Op::max) && formula.type() == Type::f32) {
        // Unlike a select that heeds NaN, these are one instruction in vectors of any width.
        const Expr a = translate(formula->operands[0], scope), b = translate(formula->operands[1], scope);
        value = formula->op == Op::min ? Halide::min(a, b) : Halide::max(a, b);
    } else if (inputs_.casts_exactly && converts_floats(formula)) {
        value = Halide::cast(halide_type(formula.type()), translate(formula->operands[0], scope));
    } else if (is_reduction(formula->op)) {
        value = call_stage(formula, scope);
    } else {
        // Positions are compared in 32 bits, where vectors are twice as long.
        const bool compares_positions =
            formula.type() == Type::boolean && std::ranges::any_of(formula->operands, is_position) &&
            std::ranges::all_of(formula->operands, [](const Formula &operand) { return operand.dim().has_value(); });
        std::vector<Expr> operands;
        for (const Formula &operand : formula->operands) {
            if (!compares_positions)
                operands.push_back(translate(operand, scope));
            else if (is_position(operand) || fits_int32(operand.dim().value()))
                operands.push_back(translate_address(operand, scope));
            else
                operands.push_back(Halide::saturating_cast<int32_t>(translate(operand, scope)));
        }
        value = operation_expr(formula->op, formula.type(), operands);
    }
    return scope.translated[formula->hash] = value;
}

Expr Translator::translate_address(const Formula &address, Scope &scope) {
    if (const std::optional<Dim> dim = address.dim()) return dim_expr(*dim, Halide::Int(32), scope.bindings);
    if (address->op == Op::add && address->operands[1].dim()) {
        return translate_address(address->operands[0], scope) + translate_address(address->operands[1], scope);
    }
    return Halide::cast<int32_t>(translate(address, scope));
}

Expr Translator::load(const Formula &formula, Scope &scope) {
    const auto slot = size_t(formula->value.integer);
    Expr address = translate_address(formula->operands[0], scope);
    const std::optional<Dim> dim = formula->operands[0].dim();
    if (!dim || !has_tight_bounds(*dim)) {
        address = Halide::unsafe_promise_clamped(address, 0, (*this)(spec_.operands[slot].size - 1));
    }
    const Expr value = inputs_.operands[slot](address);
    return formula.type() == Type::boolean ? value != 0 : value;
}

Expr Translator::call_stage(const Formula &formula, const Scope &scope, const Expr &position) {
    const auto hash = [](const InnerStage &stage) { return stage.formula->hash; };
    if (std::ranges::find(inner_stages_, formula->hash, hash) == inner_stages_.end()) {
        inner_stages_.push_back(define_stage(formula));
    }
    const InnerStage &stage = *std::ranges::find(inner_stages_, formula->hash, hash);
    std::vector<Expr> arguments;
    arguments.reserve(stage.indices.size());
    for (const Dim &index : stage.indices) {
        arguments.push_back(arguments.empty() && position.defined() ? position : scope.bindings.at(index.text()));
    }
    return stage.func(arguments);
}

InnerStage Translator::define_stage(const Formula &formula) {
    InnerStage stage{formula, Func(std::string(name_of(formula->op))), indices_of(formula)};
    if (formula->op == Op::row) stage.indices.insert(stage.indices.begin(), formula->dims.begin(), formula->dims.end());
    Scope scope{bindings_, {}};
    std::vector<Var> arguments;
    for (const Dim &index : stage.indices) scope.bindings[index.text()] = arguments.emplace_back(index.text());
    if (formula->op == Op::row)
        stage.func(arguments) = translate(formula->operands[0], scope);
    else
        define_reduction(stage, arguments, scope.bindings);
    return stage;
}

void Translator::define_reduction(InnerStage &stage, const std::vector<Var> &arguments, const Bindings &bindings) {
    const Formula &reduction = stage.formula;
    const Type type = reduction.type();
    const Expr identity = literal_expr(type, identity_of(reduction->op, type)->value);
    Halide::Region region;
    for (size_t i = reduction->dims.size(); i-- > 0;) region.emplace_back(0, (*this)(reduction->dims[i].atom()->a));

    const bool is_broadcast = free_indices(reduction->operands[0]) == free_indices(reduction);

    // Takes the elements in `domain` into `target`, reading the innermost index as `innermost`. It leaves out
    // those before `first_new` along that axis.
    const auto accumulate = [&](Halide::FuncRef target, const RDom &domain, const Expr &innermost, int first_new = 0) {
        Scope scope{bindings, {}};
        for (int i = 0; i < domain.dimensions(); i++) {
            scope.bindings[reduction->dims[domain.dimensions() - 1 - i].text()] = i == 0 ? innermost : domain[i];
        }
        const Expr next =
            operation_expr(step_of(reduction->op), type, {translate(reduction->operands[0], scope), target});
        // Halide loops over a domain only if the update names it, which the element of a broadcast does not.
        target = is_broadcast || first_new != 0 ? select(domain[0] >= first_new, next, target) : next;
    };

    stage.lanes = lanes_of(reduction, stage.indices);
    if (stage.lanes == 0) {
        stage.func(arguments) = identity;
        stage.domain = RDom(region);
        accumulate(stage.func(arguments), stage.domain, stage.domain[0]);
        return;
    }

    const Var lane("lane");
    stage.partials = Func("partials");
    const auto with = [&](const Expr &position) {
        std::vector<Expr> at(arguments.begin(), arguments.end());
        at.insert(at.begin(), position);
        return at;
    };
    const auto partial = [&](const Expr &position) { return stage.partials(with(position)); };
    const Expr length = region[0].extent;
    partial(lane) = identity;
    region[0].extent = Halide::Internal::simplify(length / stage.lanes);
    const RDom whole(region);
    accumulate(partial(lane), whole, whole[0] * stage.lanes + lane);
    const Expr rest = Halide::Internal::simplify(length % stage.lanes);
    if (!Halide::Internal::is_const_zero(rest)) {
        // A fixed rest starts early, so as to be whole vectors: a load waits long for a masked store.
        const int early = int(-Halide::Internal::as_const_int(rest).value_or(0) & (std::min(stage.lanes, 16) - 1));
        region[0].extent = Halide::Internal::simplify(rest + early);
        const RDom &last = stage.leftover = RDom(region);
        // Halide may bound the rest by the lanes, and not by the length.
        const Expr position = length / stage.lanes * stage.lanes - early + last[0];
        accumulate(partial(last[0]), last, Halide::unsafe_promise_clamped(position, 0, length - 1), early);
    }
    Func halves = stage.partials;
    for (int half = stage.lanes / 2; half >= 1; half /= 2) {
        const Func &folded = stage.folds.emplace_back("fold");
        // LLVM 21 takes plain halves of byte products or differences for one instruction, and drops most lanes.
        const Expr other = half == 2 && is_integer(type) ? 3 - lane : lane + half;
        folded(with(lane)) = operation_expr(step_of(reduction->op), type, {halves(with(lane)), halves(with(other))});
        halves = folded;
    }
    stage.func(arguments) = halves(with(0));
}

} // namespace quench
