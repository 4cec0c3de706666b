// Building formulas, and the identities that simplify them as they are built.
#include "graph/formula.h"

#include "graph/error.h"
#include "graph/graph.h"
#include "graph/positions.h"
#include "graph/scalar_ops.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace quench {
namespace {

uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15 + 0x632BE59BD9B4E019;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9;
    return hash ^ hash >> 27;
}

bool is_literal(const Formula &formula) { return formula->op == Op::literal; }
bool holds_dims(Type type) { return type == Type::s32 || type == Type::s64; }
bool is_comparison(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }

bool is_commutative(Op op) {
    return op == Op::add || op == Op::multiply || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
}

Formula fold(Op op, Type type, const std::vector<Formula> &operands) {
    std::vector<const Scalar *> values;
    values.reserve(operands.size());
    for (const Formula &operand : operands) values.push_back(&operand->value);
    Scalar result{};
    compute(op, operands.back().type(), type, values, {&result, 1});
    return literal(type, result);
}

Formula compare_dims(Op op, const Dim &a, const Dim &b) {
    const bool less = provably_at_most(a + 1, b), greater = provably_at_most(b + 1, a);
    const bool always = op == Op::less ? less : op == Op::equal ? a == b : provably_at_most(a, b);
    const bool never = op == Op::less ? provably_at_most(b, a) : greater || (op == Op::equal && less);
    return always || never ? literal(Type::boolean, always) : Formula();
}

Formula simplify_dims(Op op, Type type, const Dim &a, const Dim &b) {
    // Sentinels such as INT64_MAX would wrap in the prover's sums.
    const auto is_huge = [](const Dim &dim) { return dim.constant() && std::abs(double(dim.lower_bound())) > 0x1p62; };
    if (op == Op::min) return dim_formula(type, min(a, b));
    if (op == Op::max) return dim_formula(type, max(a, b));
    if (is_huge(a) || is_huge(b)) return {};
    if (is_comparison(op)) return compare_dims(op, a, b);
    switch (op) {
    case Op::add: return dim_formula(type, a + b);
    case Op::subtract: return dim_formula(type, a - b);
    case Op::multiply: return dim_formula(type, a * b);
    case Op::negate: return dim_formula(type, -a);
    case Op::abs: return dim_formula(type, max(a, -a));
    case Op::divide:
    case Op::remainder:
        if (!provably_at_most(0, a) || !provably_at_most(1, b)) return {};
        return dim_formula(type, op == Op::divide ? floor_div(a, b) : mod(a, b));
    default: return {};
    }
}

/// Whether kernels, which compute with indices in 32 bits, get `result` right as one Dim.
bool is_safe_as_dim(const Formula &result, const Dim &a, const Dim &b) {
    if (result->op != Op::dim) return true;
    const Dim &dim = result->dims[0];
    const auto fits = [](const Dim &operand) { return has_index(operand) || fits_int32(operand); };
    return !has_index(dim) || dim == a || dim == b || (fits_int32(dim) && fits(a) && fits(b));
}

Formula simplify_with_literal(Op op, const Formula &a, const Formula &b) {
    const Type type = a.type();
    const bool zero = b->value.integer == 0, one = b.number() == 1; // for a float, only +0
    if (one && (op == Op::multiply || op == Op::divide)) return a;
    if (zero && op == Op::subtract) return a;
    if (is_float(type)) return {};
    if (zero && (op == Op::add || op == Op::bit_or || op == Op::bit_xor)) return a;
    if (zero && (op == Op::multiply || op == Op::bit_and)) return b;
    if (type == Type::boolean && one && op == Op::bit_and) return a;
    if (type == Type::boolean && one && op == Op::bit_or) return b;
    if (a->operands.size() != 2 || !is_commutative(a->op) || !is_literal(a->operands[1])) return {};
    // Flipping a byte's top bit is adding 128, which lets sign flips cancel and merge with zero points.
    const auto flips = [](Op o, const Formula &x) {
        return o == Op::bit_xor && size_of(x.type()) == 1 && uint8_t(x->value.integer) == 128;
    };
    const Op outer = flips(op, b) && a->op == Op::add ? Op::add : op;
    const Op inner = flips(a->op, a->operands[1]) && op == Op::add ? Op::add : a->op;
    return outer == inner ? apply(outer, {a->operands[0], apply(outer, {a->operands[1], b})}) : Formula();
}

Formula simplify(Op op, const std::vector<Formula> &operands) {
    const Formula &a = operands.front(), &b = operands.back();
    if (op == Op::select) {
        if (is_literal(a)) return operands[a->value.integer ? 1 : 2];
        return operands[1]->hash == b->hash ? b : Formula();
    }
    if ((op == Op::min || op == Op::max) && a->hash == b->hash) return a;
    if (op == Op::floor || op == Op::ceil || op == Op::round) {
        return !is_float(a.type()) || (a->op == Op::cast && !is_float(a->operands[0].type())) ? a : Formula();
    }
    if (const auto left = a.dim(), right = b.dim(); left && right && holds_dims(a.type())) {
        Formula simpler = simplify_dims(op, a.type(), *left, *right);
        if (simpler && is_safe_as_dim(simpler, *left, *right)) return simpler;
    }
    return operands.size() == 2 && is_literal(b) ? simplify_with_literal(op, a, b) : Formula();
}

/// Whether `wide` has every value of `narrow`.
bool represents(Type wide, Type narrow) {
    if (narrow == Type::boolean) return true;
    return size_of(wide) > size_of(narrow) && (is_float(wide) || !is_float(narrow)) &&
           (is_signed(wide) || !is_signed(narrow));
}

/// Exporters send extents through float32 and back, and mean them to survive; positions must really fit.
bool survives_in(Type type, const Dim &dim) {
    const int64_t most = type == Type::f32 ? 1 << 24 : max_elements;
    const bool fits = has_index(dim) ? dim.lower_bound() >= -most && dim.upper_bound() <= most
                                     : std::abs(double(dim.typical())) <= double(most);
    return size_of(type) >= 4 && fits && (is_signed(type) || provably_at_most(0, dim));
}

Formula limit(Type type, bool greatest) {
    if (is_float(type)) return literal(type, greatest ? INFINITY : -INFINITY);
    if (type == Type::boolean) return literal(type, greatest);
    const uint64_t top = uint64_t(1) << (8 * size_of(type) - 1), least = is_signed(type) ? top : 0;
    return literal(type, greatest ? least - 1 : least);
}

} // namespace

Formula::Formula(const Dim &value) : Formula(dim_formula(Type::s64, value)) {}

Formula::Formula(Operation operation) {
    uint64_t hash =
        mix(mix(uint64_t(operation.op) << 8, uint64_t(operation.type)), std::bit_cast<uint64_t>(operation.value));
    for (const Formula &operand : operation.operands) hash = mix(hash, operand->hash);
    for (const Dim &dim : operation.dims) hash = mix(hash, std::hash<std::string>()(dim.text()));
    operation.hash = operation.tensor ? mix(hash, operation.tensor->id) : hash;
    operation_ = std::make_shared<const Operation>(std::move(operation));
}

Type Formula::type() const { return operation_->type; }

std::optional<double> Formula::number() const {
    if (!is_literal(*this)) return {};
    const Scalar value = operation_->value;
    return is_float(type()) ? value.real : is_signed(type()) ? double(value.integer) : double(uint64_t(value.integer));
}

std::optional<Dim> Formula::dim() const {
    if (operation_->op == Op::dim) return operation_->dims[0];
    if (is_literal(*this) && !is_float(type())) return Dim(operation_->value.integer);
    return {};
}

Formula literal(Type type, Scalar value) {
    if (type == Type::boolean) value.integer = value.integer != 0;
    normalize(type, {&value, 1});
    return Formula(Operation{.op = Op::literal, .type = type, .value = value});
}

Formula dim_formula(Type type, const Dim &value) {
    if (const std::optional<int64_t> fixed = value.constant()) return literal(type, *fixed);
    if (type == Type::s32 && !has_index(value) && !fits_int32(value.typical())) // it wraps
        return Formula(Operation{.op = Op::cast, .type = type, .operands = {value}});
    return Formula(Operation{.op = Op::dim, .type = type, .dims = {value}});
}

Formula lowest(Type type) { return limit(type, false); }
Formula highest(Type type) { return limit(type, true); }

Formula apply(Op op, std::vector<Formula> operands) {
    const Type from = operands.back().type();
    for (size_t i = 0; i < operands.size(); i++) {
        const Type expected = op == Op::select && i == 0 ? Type::boolean : from;
        if (operands[i].type() != expected) {
            internal_error(fmt::format("{} has an operand of {}, not {}", name_of(op), name_of(operands[i].type()),
                                       name_of(expected)));
        }
    }
    const Type type = is_comparison(op) ? Type::boolean : op == Op::round_small ? Type::s32 : from;
    if (is_commutative(op) && is_literal(operands[0])) std::swap(operands[0], operands[1]);
    if (Formula simpler = simplify(op, operands)) return simpler;
    if (std::ranges::all_of(operands, is_literal)) return fold(op, type, operands);
    return Formula(Operation{.op = op, .type = type, .operands = std::move(operands)});
}

Formula cast(Type type, const Formula &value) {
    const Type from = value.type();
    if (from == type) return value;
    if (is_literal(value)) return fold(Op::cast, type, {value});
    if (value->op == Op::dim && holds_dims(type)) return dim_formula(type, value->dims[0]);
    const bool truncates = is_integer(type) && is_integer(from) && size_of(type) <= size_of(from);
    if (value->op == Op::cast) {
        const Formula &inner = value->operands[0];
        const bool extent_returns = inner->op == Op::dim && holds_dims(type) && survives_in(from, inner->dims[0]);
        const bool lossless =
            represents(from, inner.type()) && (is_float(from) == is_float(inner.type()) || is_float(type));
        if (extent_returns || lossless || (truncates && is_integer(inner.type()))) return cast(type, inner);
    }
    if (truncates && size_of(type) == size_of(from) && value->op == Op::bit_xor && is_literal(value->operands[1])) {
        return cast(type, value->operands[0]) ^ cast(type, value->operands[1]);
    }
    return Formula(Operation{.op = Op::cast, .type = type, .operands = {value}});
}

Formula row_of(const Formula &element, std::vector<Dim> indices) {
    return Formula(Operation{.op = Op::row, .type = element.type(), .operands = {element}, .dims = std::move(indices)});
}

Formula pick(const Formula &row, Indices position) {
    position.insert(position.begin(), row);
    return Formula(Operation{.op = Op::pick, .type = row.type(), .operands = std::move(position)});
}

bool is_reduction(Op op) { return op >= Op::sum && op <= Op::maximum; }

Formula identity_of(Op reduction, Type type) {
    if (reduction == Op::minimum) return highest(type);
    if (reduction == Op::maximum) return lowest(type);
    return literal(type, reduction == Op::product ? 1 : 0);
}

Op step_of(Op reduction) {
    if (reduction == Op::minimum) return Op::min;
    if (reduction == Op::maximum) return Op::max;
    return reduction == Op::product ? Op::multiply : Op::add;
}

Formula reduce(Op op, const Shape &extents, const std::function<Formula(const std::vector<Dim> &)> &element) {
    std::vector<Dim> indices = indices_over(extents);
    Formula body = element(indices), identity = identity_of(op, body.type());
    if (element_count(extents).upper_bound() <= 0) return identity;
    std::erase(indices, Dim(0));
    if (indices.empty())
        return step_of(op) == Op::min || step_of(op) == Op::max ? apply(step_of(op), {body, identity}) : body;
    return Formula(Operation{.op = op, .type = body.type(), .operands = {body}, .dims = std::move(indices)});
}

std::string_view name_of(Op op) {
    constexpr std::string_view names[] = {
        "literal",  "dim",     "parameter", "accumulator", "load",        "cast",        "add",        "subtract",
        "multiply", "divide",  "remainder", "min",         "max",         "less",        "less_equal", "equal",
        "and",      "or",      "xor",       "shift_left",  "shift_right", "select",      "fma",        "abs",
        "negate",   "sqrt",    "floor",     "ceil",        "round",       "round_small", "exp",        "log",
        "tanh",     "erf",     "pow",       "sin",         "cos",         "tan",         "asin",       "acos",
        "atan",     "sinh",    "cosh",      "asinh",       "acosh",       "atanh",       "sum",        "ordered_sum",
        "product",  "minimum", "maximum",   "row",         "pick"};
    static_assert(std::size(names) == size_t(Op::pick) + 1);
    return names[int(op)];
}

} // namespace quench
