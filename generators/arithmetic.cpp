#include "generators/arithmetic.h"

#include "graph/error.h"
#include "graph/positions.h"

#include <bit>

namespace quench {
namespace {

using Halide::Expr;
using Halide::Internal::Call;
using Halide::Internal::make_const;
using Halide::Internal::make_zero;

/// Halide::strict_float would also make the operands strict.
Expr strict(Call::IntrinsicOp op, const Expr &a, const Expr &b) {
    const bool compares = op == Call::strict_lt || op == Call::strict_eq;
    return Call::make(compares ? Halide::Bool() : a.type(), op, {a, b}, Call::PureIntrinsic);
}

/// Unless the whole kernel is strict, LLVM takes it that a cast between floats has a finite result, so the other
/// results are put together from bits.
Expr convert_float(Halide::Type to, const Expr &value) {
    const Halide::Type from = value.type(), from_bits = Halide::UInt(from.bits()), to_bits = Halide::UInt(to.bits());
    const auto bits_of = [](Halide::Type type, double x) {
        return reinterpret(Halide::UInt(type.bits()), make_const(type, x));
    };
    const double overflow = to.bits() > from.bits() ? INFINITY : to.bits() == 16 ? 65520 : 0x1.ffffffp127;
    const Expr bits = reinterpret(from_bits, value), size = bits << 1 >> 1;
    const Expr sign = Halide::cast(to_bits, bits >> (from.bits() - 1)) << (to.bits() - 1);
    const Expr special = select(size > bits_of(from, INFINITY), to_bits.max(), bits_of(to, INFINITY) | sign);
    return reinterpret(to,
                       select(size < bits_of(from, overflow), reinterpret(to_bits, Halide::cast(to, value)), special));
}

/// Below AVX-512, x86 converts vectors of floats only to int32. That holds all of a float's digits, so a large one is
/// scaled down for it, and shifted back. It saturates by itself, as selecting among 64 bits takes 1.6 times as long.
Expr float_to_int64(const Expr &value) {
    constexpr int last_exact_exponent = 127 + 23;
    const auto widened = [](const Expr &x) { return Halide::cast<uint64_t>(Halide::cast<int64_t>(x)); };
    const Expr limit = 0x1p63F, above_low = strict(Call::strict_lt, -limit, value),
               below_high = strict(Call::strict_lt, value, limit);
    const Expr clamped = select(above_low && below_high, value, above_low, limit, below_high, -limit, 0.0F);
    const Expr bits = Halide::reinterpret<uint32_t>(clamped);
    const Expr shift = Halide::max(bits << 1 >> 24, last_exact_exponent) - last_exact_exponent;
    const Expr digits = Halide::cast<int32_t>(Halide::reinterpret<float>(bits - (shift << 23)));
    // The upper limit wraps, to one more than the largest int64.
    const Expr saturation = widened(select(above_low && !below_high, -1, 0));
    return Halide::reinterpret<int64_t>((widened(digits) << Halide::cast<uint64_t>(shift)) + saturation);
}

Expr convert(Halide::Type to, const Expr &value) {
    const Halide::Type from = value.type();
    const Expr zero = make_zero(from);
    if (to.is_bool()) return from.is_float() ? !strict(Call::strict_eq, value, zero) : value != zero;
    if (to.is_float() && from.is_float()) return to == from ? value : convert_float(to, value);
    if (to.is_float()) return Halide::cast(to, to.bits() == 16 ? Halide::cast<float>(value) : value);
    if (from == Halide::Float(32) && to == Halide::Int(64)) return float_to_int64(value);
    if (from.is_float()) {
        const double limit = std::ldexp(1.0, to.bits() - (to.is_int() ? 1 : 0));
        const Expr above_low = strict(Call::strict_lt, make_const(from, to.is_int() ? -limit : 0.0), value);
        const Expr below_high = strict(Call::strict_lt, value, make_const(from, limit)), fits = above_low && below_high;
        return select(fits, Halide::cast(to, select(fits, value, zero)), above_low, to.max(), below_high, to.min(),
                      make_zero(to));
    }
    // Halide takes it that a cast to int32 or int64 never wraps.
    const bool may_wrap = to.is_int() && to.bits() >= 32 && !to.can_represent(from);
    return may_wrap ? reinterpret(to, Halide::cast(to.with_code(Halide::Type::UInt), value)) : Halide::cast(to, value);
}

Expr float_operation(Op op, const std::vector<Expr> &operands) {
    const Expr &a = operands.front(), &b = operands.back();
    const bool single = a.type().bits() == 32;
    const Halide::Type bits = Halide::UInt(a.type().bits());
    const Expr sign = make_const(bits, uint64_t(1) << (bits.bits() - 1));
    switch (op) {
    case Op::add: return strict(Call::strict_add, a, b);
    case Op::subtract: return strict(Call::strict_sub, a, b);
    case Op::multiply: return strict(Call::strict_mul, a, b);
    case Op::divide: return strict(Call::strict_div, a, b);
    case Op::min: return select(strict(Call::strict_lt, a, b), a, b); // Halide's min treats NaN differently by target
    case Op::max: return select(strict(Call::strict_lt, b, a), a, b);
    case Op::less: return strict(Call::strict_lt, a, b);
    // On x86 Halide computes a <= b as !(b < a), which NaN passes.
    case Op::less_equal: return strict(Call::strict_lt, a, b) || strict(Call::strict_eq, a, b);
    case Op::equal: return strict(Call::strict_eq, a, b);
    // Halide has no fma. It calls this one lane by lane, and LLVM joins the lanes again.
    case Op::fma: {
        const Expr fused = Call::make(a.type(), single ? "llvm.fma.f32" : "llvm.fma.f64", operands, Call::PureExtern);
        // A factor of 1 changes nothing, but a kernel with no strict operation would let LLVM split the fma.
        return strict(Call::strict_mul, fused, make_const(a.type(), 1));
    }
    case Op::abs: return reinterpret(a.type(), reinterpret(bits, a) & ~sign);
    case Op::negate: return reinterpret(a.type(), reinterpret(bits, a) ^ sign);
    case Op::sqrt: return Halide::sqrt(a);
    case Op::floor: return Halide::floor(a);
    case Op::ceil: return Halide::ceil(a);
    case Op::round: {
        // Without SSE4.1 Halide's round goes by way of an int32. From 2^23 on, a float is whole already.
        const Expr whole = make_const(a.type(), single ? 0x1p23 : 0x1p52), size = float_operation(Op::abs, {a});
        const Expr rounded = strict(Call::strict_sub, strict(Call::strict_add, size, whole), whole);
        return select(strict(Call::strict_lt, size, whole),
                      reinterpret(a.type(), reinterpret(bits, rounded) | (reinterpret(bits, a) & sign)), a);
    }
    case Op::round_small:
        if (!single)
            return convert(Halide::Int(32),
                           reinterpret(bits, strict(Call::strict_add, a, make_const(a.type(), 0x1.8p52))));
        return Halide::reinterpret<int32_t>(strict(Call::strict_add, a, rounding_shift)) -
               std::bit_cast<int32_t>(rounding_shift);
    default: break;
    }
    if (single && op == Op::exp) return vector_exp(a);
    if (single && op == Op::log) return vector_log(a);
    if (op == Op::tanh) return single ? vector_tanh(a) : vector_tanh_of_double(a);
    if (single && op == Op::remainder) return vector_remainder(a, operands[1]);
    if (single && op == Op::pow) return vector_pow(a, operands[1]);
    if (single && op == Op::erf) return vector_erf(a);
    if (single && (op == Op::sin || op == Op::cos)) return vector_sine(op, a);
    if (single && (op == Op::asin || op == Op::acos || op == Op::atan)) return vector_arc(op, a);
    const std::string function(op == Op::remainder ? "fmod" : name_of(op));
    return Call::make(a.type(), single ? function + "f" : function, operands, Call::PureExtern);
}

/// The quotient or the remainder of unsigned integers. CPUs divide vectors of doubles, which hold 32 bits with room for
/// a fraction, but not of integers.
Expr divide_naturals(Op op, const Expr &a, const Expr &b) {
    if (a.type().bits() != 32 || Halide::Internal::is_const(Halide::Internal::simplify(b)))
        return op == Op::divide ? a / b : a % b;
    const Expr real = strict(Call::strict_div, Halide::cast<double>(a), Halide::cast<double>(Halide::max(b, 1)));
    const Expr quotient = Halide::cast(a.type(), real);
    return select(b == 0, b, op == Op::divide ? quotient : a - quotient * b);
}

Expr integer_operation(Op op, const Expr &a, const Expr &b) {
    const Halide::Type type = a.type(), natural = type.with_code(Halide::Type::UInt);
    // Only unsigned arithmetic is sure to wrap.
    const Expr x = type.is_int() ? reinterpret(natural, a) : a, y = type.is_int() ? reinterpret(natural, b) : b;
    switch (op) {
    case Op::add: return reinterpret(type, x + y);
    case Op::subtract: return reinterpret(type, x - y);
    case Op::multiply: return reinterpret(type, x * y);
    case Op::negate: return reinterpret(type, -x);
    case Op::abs: return type.is_int() ? reinterpret(type, Halide::abs(a)) : a;
    case Op::divide:
    case Op::remainder: {
        if (!type.is_int()) return divide_naturals(op, a, b);
        const Expr size = divide_naturals(op, Halide::abs(a), Halide::abs(b));
        return reinterpret(type, select((op == Op::divide ? a ^ b : a) < 0, -size, size));
    }
    case Op::min: return type.is_bool() ? a && b : Halide::min(a, b);
    case Op::max: return type.is_bool() ? a || b : Halide::max(a, b);
    case Op::less: return type.is_bool() ? !a && b : a < b;
    case Op::less_equal: return type.is_bool() ? !a || b : a <= b;
    case Op::equal: return a == b;
    case Op::bit_and: return type.is_bool() ? a && b : a & b;
    case Op::bit_or: return type.is_bool() ? a || b : a | b;
    case Op::bit_xor: return type.is_bool() ? a != b : a ^ b;
    case Op::shift_left:
        return select(y < type.bits(), reinterpret(type, x << (y & (type.bits() - 1))), make_zero(type));
    case Op::shift_right: {
        const Expr shifted = a >> Halide::min(y, type.bits() - 1);
        return select(y < type.bits(), shifted, shifted >> 1);
    }
    default: internal_error("a float operation on integers");
    }
}

Expr atom_expr(const Atom &atom, Halide::Type type, const Bindings &bindings) {
    if (atom.kind == Atom::Kind::symbol || atom.kind == Atom::Kind::index)
        return Halide::cast(type, bindings.at(atom.text));
    const Expr a = dim_expr(atom.a, type, bindings), b = dim_expr(atom.b, type, bindings);
    if (atom.kind == Atom::Kind::div) return a / b;
    // An index is seldom clamped. Saying so lets Halide split the edges off its loop, and load whole vectors between.
    const auto hinted = [](const Expr &value, const Dim &dim) {
        return has_index(dim) ? Halide::likely_if_innermost(value) : value;
    };
    return atom.kind == Atom::Kind::min ? Halide::min(hinted(a, atom.a), hinted(b, atom.b))
                                        : Halide::max(hinted(a, atom.a), hinted(b, atom.b));
}

} // namespace

Halide::Type halide_type(Type type) {
    if (type == Type::boolean) return Halide::Bool();
    const int bits = 8 * size_of(type);
    return is_float(type) ? Halide::Float(bits) : is_signed(type) ? Halide::Int(bits) : Halide::UInt(bits);
}

Halide::Type stored_type(Type type) { return halide_type(type == Type::boolean ? Type::u8 : type); }

Expr literal_expr(Type type, Scalar value) {
    if (is_float(type)) return make_const(halide_type(type), value.real);
    return is_signed(type) ? make_const(halide_type(type), value.integer)
                           : make_const(halide_type(type), uint64_t(value.integer));
}

Expr dim_expr(const Dim &dim, Halide::Type type, const Bindings &bindings) {
    // Collecting each index's terms keeps its stride in one piece, which Halide needs to bound an address.
    for (const Dim::Term &term : dim.terms()) {
        for (const auto &atom : term.factors) {
            if (const std::optional<Linear> line = atom->has_index ? linear_in(dim, Dim(atom)) : std::nullopt) {
                return atom_expr(*atom, type, bindings) * dim_expr(line->slope, type, bindings) +
                       dim_expr(line->rest, type, bindings);
            }
        }
    }
    Expr sum = make_zero(type);
    for (const Dim::Term &term : dim.terms()) {
        Expr product = make_const(type, type.bits() == 64 ? term.coefficient
                                                          : std::clamp(term.coefficient, -max_elements, max_elements));
        for (const auto &atom : term.factors) product *= atom_expr(*atom, type, bindings);
        sum += product;
    }
    return sum;
}

Expr operation_expr(Op op, Type type, const std::vector<Expr> &operands) {
    if (op == Op::select) return select(operands[0], operands[1], operands[2]);
    if (operands[0].type() == Halide::Float(16)) {
        if (op == Op::cast && type == Type::boolean) return Halide::reinterpret<uint16_t>(operands[0]) << 1 != 0;
        std::vector<Expr> wide;
        wide.reserve(operands.size());
        for (const Expr &operand : operands) wide.push_back(convert(Halide::Float(32), operand));
        const Expr result = operation_expr(op, type == Type::f16 ? Type::f32 : type, wide);
        return type == Type::f16 ? convert(Halide::Float(16), result) : result;
    }
    if (op == Op::cast) return convert(halide_type(type), operands[0]);
    if (operands[0].type().is_float()) return float_operation(op, operands);
    return integer_operation(op, operands.front(), operands.back());
}

} // namespace quench
