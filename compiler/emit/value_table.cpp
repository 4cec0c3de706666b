#include "compiler/emit/value_table.h"

#include "graph/error.h"

#include <algorithm>
#include <numeric>

namespace quench {
namespace {

int64_t divide_down(int64_t a, int64_t positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

} // namespace

ValueTable::ValueTable(const std::vector<Dim> &free_dims, const std::vector<Dim> &extents, const Dim &first)
    : first_extent_(1 + int(free_dims.size())), first_result_(first_extent_ + int(extents.size()) + 1),
      extents_needed_(first_result_) {
    std::iota(extents_needed_.begin() + first_extent_, extents_needed_.end() - 1, 1);
    int32_t value = 1;
    for (const Dim &symbol : free_dims) {
        limits_[value] = {value, 0, symbol.lower_bound(), symbol.upper_bound()};
        atoms_[symbol.text()] = {1, value++};
    }
    for (const Dim &symbol : extents) atoms_[symbol.text()] = {1, value++};
    atoms_[first.text()] = {1, value};
}

quench_term ValueTable::result_of(quench_operator op, quench_term a, quench_term b) {
    if (op != QUENCH_DIVIDE && a.value > b.value) std::swap(a, b);
    const auto next = int32_t(extents_needed_.size());
    const auto [entry, is_new] = results_.try_emplace({op, a.factor, a.value, b.factor, b.value}, next);
    if (is_new) {
        if (next >= most_values) {
            refuse("the model's sizes take more than {} different expressions in its free dimensions; fix some of "
                   "them with --dim",
                   most_values);
        }
        operations_.push_back({op, a, b});
        extents_needed_.push_back(std::max(extents_needed_[a.value], extents_needed_[b.value]));
    }
    return {1, entry->second};
}

quench_term ValueTable::scaled_result_of(quench_operator op, quench_term a, quench_term b) {
    constexpr int64_t lowest = std::numeric_limits<int64_t>::min();
    const int64_t common = a.factor == lowest || b.factor == lowest ? 1 : std::gcd(a.factor, b.factor);
    return {common, result_of(op, {a.factor / common, a.value}, {b.factor / common, b.value}).value};
}

quench_term ValueTable::add(quench_term a, quench_term b) {
    if (a.factor == 0) return b;
    if (b.factor == 0) return a;
    if (int64_t sum = 0; a.value == b.value && !__builtin_add_overflow(a.factor, b.factor, &sum)) return {sum, a.value};
    return scaled_result_of(QUENCH_ADD, a, b);
}

quench_term ValueTable::larger(quench_term a, quench_term b) {
    if (a.factor == 0) return b;
    if (b.factor == 0) return a;
    if (a.value == b.value && a.factor > 0 && b.factor > 0) return {std::max(a.factor, b.factor), a.value};
    return scaled_result_of(QUENCH_MAX, a, b);
}

quench_term ValueTable::term_of(const Atom &atom) {
    if (const auto known = atoms_.find(atom.text); known != atoms_.end()) return known->second;
    if (atom.kind == Atom::Kind::symbol || atom.kind == Atom::Kind::index) {
        internal_error(fmt::format("nothing gives '{}' a value at run time", atom.text));
    }
    const quench_operator op = atom.kind == Atom::Kind::div   ? QUENCH_DIVIDE
                               : atom.kind == Atom::Kind::min ? QUENCH_MIN
                                                              : QUENCH_MAX;
    const quench_term a = term_of(atom.a), b = term_of(atom.b);
    return atoms_[atom.text] = result_of(op, a, b);
}

quench_term ValueTable::term_of(const Dim &dim) {
    quench_term sum = {0, 0};
    for (const Dim::Term &term : dim.terms()) {
        quench_term product = {1, 0};
        for (const auto &atom : term.factors) {
            product = product.value == 0 ? term_of(*atom) : result_of(QUENCH_MULTIPLY, product, term_of(*atom));
        }
        sum = add(sum, {term.coefficient, product.value});
    }
    return sum;
}

bool ValueTable::limit(const Dim &dim, int64_t min, int64_t max) {
    if (dim.lower_bound() >= min && dim.upper_bound() <= max) return true;
    if (dim.upper_bound() < min || dim.lower_bound() > max) return false;

    // Limits on multiples of one value merge into one on the value itself.
    auto [factor, value] = term_of(dim);
    if (factor < 0) std::tie(factor, min, max) = std::tuple(-factor, -max, -min);
    const quench_limit wanted = {value, extents_needed_[value], -divide_down(-min, factor), divide_down(max, factor)};
    quench_limit &merged = limits_.try_emplace(value, wanted).first->second;
    merged.min = std::max(merged.min, wanted.min);
    merged.max = std::min(merged.max, wanted.max);
    return merged.min <= merged.max;
}

std::vector<quench_limit> ValueTable::limits() const {
    std::vector<quench_limit> all;
    all.reserve(limits_.size());
    for (const auto &[value, limit] : limits_) all.push_back(limit);
    return all;
}

std::optional<int64_t> ValueTable::evaluate(quench_term term, const std::vector<int64_t> &free_dims) const {
    std::vector<int64_t> values(extents_needed_.size());
    values[0] = 1;
    std::ranges::copy(free_dims, values.begin() + 1);
    int64_t result = 0;
    const bool fits = quench_evaluate(operations_.data(), int32_t(operations_.size()), values.data(), first_result_) &&
                      quench_checked_term(term, values.data(), &result);
    return fits ? std::optional(result) : std::nullopt;
}

} // namespace quench
