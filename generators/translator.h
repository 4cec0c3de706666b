// A kernel's formula as Halide expressions and Funcs.
#pragma once
#include "generators/arithmetic.h"
#include "generators/kernel_spec.h"

#include <unordered_map>

namespace quench {

/// What a kernel's algorithm is a function of, in the order of its spec.
struct KernelInputs {
    std::vector<Halide::Func> operands; ///< one-dimensional
    std::vector<Halide::Expr> symbols, parameters;
    bool casts_exactly = false;  ///< a plain cast between floats keeps NaN and infinities, on this target
    bool rounds_at_once = false; ///< as in Target
};

/// A reduction or a row within a formula. It is a Func of the indices that it depends on.
struct InnerStage {
    Formula formula;
    Halide::Func func;
    std::vector<Dim> indices; ///< one for each of the Func's arguments, innermost first; a row's own leads
    Halide::RDom domain;      ///< of a reduction with no partials

    /// A long reduction over adjacent elements keeps partial results, one for each of the first argument's `lanes`
    /// values. Their number is the same on all targets. The `leftover` elements, if any, are a second update.
    Halide::Func partials;
    int lanes = 0;
    Halide::RDom leftover;
    std::vector<Halide::Func> folds; ///< each combines the halves of the one before, down to one value
};

class Translator {
public:
    Translator(const KernelSpec &spec, const KernelInputs &inputs);

    /// The variables of the output's axes.
    const std::vector<Halide::Var> &axes() const { return axes_; }
    /// As an int32.
    Halide::Expr operator()(const Dim &dim) const { return dim_expr(dim, Halide::Int(32), bindings_); }
    Halide::Expr value(const Formula &formula);
    /// The kernel's result, given the sum of a product if there is one.
    Halide::Func output(const Halide::Expr &accumulator = {});
    /// Each comes after those it uses.
    const std::vector<InnerStage> &inner_stages() const { return inner_stages_; }

private:
    struct Scope {
        Bindings bindings;
        std::unordered_map<uint64_t, Halide::Expr> translated;
    };

    Halide::Expr translate(const Formula &formula, Scope &scope);
    Halide::Expr translate_address(const Formula &address, Scope &scope);
    Halide::Expr load(const Formula &formula, Scope &scope);
    Halide::Expr call_stage(const Formula &formula, const Scope &scope, const Halide::Expr &position = {});
    InnerStage define_stage(const Formula &formula);
    void define_reduction(InnerStage &stage, const std::vector<Halide::Var> &arguments, const Bindings &bindings);

    const KernelSpec &spec_;
    const KernelInputs &inputs_;
    std::vector<Halide::Var> axes_;
    Bindings bindings_;
    Halide::Expr accumulator_;
    std::vector<InnerStage> inner_stages_;
};

} // namespace quench
