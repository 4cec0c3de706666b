// A lowering pass for transposing maps. Left to itself, LLVM finds shuffles for each result apart, and shares few.
#pragma once
#include <Halide.h>

namespace quench {

/// Interleaves vectors of 16 bytes by rounds of the one shuffle that every CPU has: that which interleaves the lower or
/// upper halves of each 16 bytes of two vectors. Several squares go side by side in wider vectors.
class UnpackTransposes : public Halide::Internal::IRMutator {
    using IRMutator::visit;
    using Shuffle = Halide::Internal::Shuffle;

    static Halide::Expr unpack(const Halide::Expr &a, const Halide::Expr &b, int side, int half) {
        const int lanes = a.type().lanes();
        std::vector<int> indices(lanes);
        for (int i = 0; i < lanes; i++) indices[i] = i % 2 * lanes + i / side * side + half * side / 2 + i % side / 2;
        return Shuffle::make({a, b}, indices);
    }

    Halide::Expr visit(const Shuffle *op) override {
        using namespace Halide::Internal;
        const int side = op->vectors[0].type().lanes(), count = int(op->vectors.size());
        if (!op->is_interleave() || side * op->type.bytes() != 16 || count % side != 0) return IRMutator::visit(op);
        std::vector<std::pair<std::string, Halide::Expr>> lets;
        const auto named = [&](const Halide::Expr &value) {
            return Variable::make(value.type(), lets.emplace_back(unique_name("unpacked"), value).first);
        };
        std::vector<Halide::Expr> rows;
        for (int row = 0; row < side; row++) {
            std::vector<Halide::Expr> squares;
            for (int i = row; i < count; i += side) squares.push_back(op->vectors[i]);
            rows.push_back(named(Shuffle::make_concat(squares)));
        }
        for (int done = 1; done < side; done *= 2) {
            const std::vector<Halide::Expr> before = rows;
            for (int i = 0; i < side; i++) rows[i] = named(unpack(before[i / 2], before[(side + i) / 2], side, i % 2));
        }
        Halide::Expr result = Shuffle::make_concat(rows);
        for (size_t i = lets.size(); i-- > 0;) result = Let::make(lets[i].first, lets[i].second, result);
        return result;
    }
};

} // namespace quench
