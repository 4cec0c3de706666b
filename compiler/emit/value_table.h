// Turns Dims into the arithmetic that a run does (runtime/values.h), with equal subexpressions computed once.
#pragma once
#include "graph/dim.h"
#include "runtime/library.h"

#include <tuple>

namespace quench {

class ValueTable {
public:
    /// A run keeps the values on its stack, 8 bytes each. DenseNet-121 with a free batch, height and width has 335.
    static constexpr int most_values = 32768;

    /// `extents` are the symbols that a run finds, in the order that it does. `first` is Chunks::first, or 0.
    ValueTable(const std::vector<Dim> &free_dims, const std::vector<Dim> &extents, const Dim &first = 0);

    /// Lets a symbol stand for a value.
    void define(const Dim &symbol, const Dim &value) { atoms_[symbol.text()] = term_of(value); }

    quench_term term_of(const Dim &dim);
    quench_term add(quench_term a, quench_term b);
    /// The maximum of two terms that are never negative.
    quench_term larger(quench_term a, quench_term b);

    /// Has each run check that min <= dim <= max. False if that can never hold.
    [[nodiscard]] bool limit(const Dim &dim, int64_t min, int64_t max);

    int extent_count() const { return first_result_ - first_extent_ - 1; }
    const std::vector<quench_operation> &operations() const { return operations_; }
    std::vector<quench_limit> limits() const;
    /// The term's value for these free dimensions, or nothing if any value overflows.
    std::optional<int64_t> evaluate(quench_term term, const std::vector<int64_t> &free_dims) const;

private:
    quench_term term_of(const Atom &atom);
    quench_term result_of(quench_operator op, quench_term a, quench_term b);
    /// For operators where op(k * a, k * b) = k * op(a, b).
    quench_term scaled_result_of(quench_operator op, quench_term a, quench_term b);

    int first_extent_, first_result_;
    std::map<std::string, quench_term> atoms_;
    std::vector<quench_operation> operations_;
    std::map<std::tuple<quench_operator, int64_t, int32_t, int64_t, int32_t>, int32_t> results_;
    std::vector<int32_t> extents_needed_; ///< by value
    std::map<int32_t, quench_limit> limits_;
};

} // namespace quench
