// What the algorithms of products share.
#pragma once
#include "generators/translator.h"

namespace quench {

class ProductTerms {
public:
    ProductTerms(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs)
        : translate(spec, inputs), product_(product), inputs_(inputs) {}

    /// The input as a factor. Positions count from the start of the padding; an undefined one is left out.
    Halide::Expr factor(const Halide::Expr &channel, const std::vector<Halide::Expr> &pixel);
    /// The padding as a factor.
    Halide::Expr padding();
    /// The weight at `place` in the group of the `vector`th instruction, of `vectors` for each channel.
    Halide::Expr weight(const Halide::Expr &channel, const Halide::Expr &place, const Halide::Expr &vector,
                        const Halide::Expr &vectors, const Halide::Expr &batch_offset = 0) const;
    Halide::Expr bias(const Halide::Expr &channel) const { return inputs_.operands[ProductSpec::bias](channel); }
    /// In the sum's type, in the form that Halide turns into a dot-product instruction.
    static Halide::Expr multiply(const Halide::Expr &factor, const Halide::Expr &weight);

    Translator translate;

private:
    Halide::Expr as_factor(const Halide::Expr &element) const;

    const ProductSpec &product_;
    const KernelInputs &inputs_;
};

/// `head` followed by `all` without its first `skipped`.
template <typename T>
std::vector<T> with_rest(std::vector<T> head, const std::vector<Halide::Var> &all, size_t skipped) {
    head.insert(head.end(), all.begin() + int(skipped), all.end());
    return head;
}

} // namespace quench
