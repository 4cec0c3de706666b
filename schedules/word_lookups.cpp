#include "schedules/word_lookups.h"

#include <utility>

namespace quench {
namespace {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

constexpr int entries = 256, in_word = 4;
constexpr const char *shifted_tables = "shifted_tables";

/// The dense load of bytes that `index` widens without their sign, or null.
const Load *bytes_behind(const Expr &index) {
    const auto *widened = index.as<Cast>();
    if (!widened || widened->value.type().element_of() != Halide::UInt(8)) return nullptr;
    const auto *resigned = widened->value.as<Cast>();
    const auto *load = (resigned ? resigned->value : widened->value).as<Load>();
    const Ramp *ramp = load ? load->index.as<Ramp>() : nullptr;
    return ramp && load->type.bits() == 8 && is_const_one(ramp->stride) ? load : nullptr;
}

Expr word_at(const Expr &dense, int first) { return Ramp::make(dense.as<Ramp>()->base + first, 1, in_word); }

class WordLookups : public IRMutator {
    using IRMutator::visit;

    Stmt visit(const ProducerConsumer *op) override {
        Stmt body = IRMutator::visit(op);
        if (!table_.defined()) return body;
        const Expr wide = Halide::cast(Halide::UInt(32, entries), std::exchange(table_, {}));
        for (int place = 0; place < in_word; place++) {
            const Expr copy = Ramp::make(place * entries, 1, entries);
            body = Block::make(Store::make(shifted_tables, wide << 8 * place, copy, {}, const_true(entries), {}), body);
        }
        return Allocate::make(shifted_tables, Halide::UInt(32), Halide::MemoryType::Stack, {in_word * entries},
                              const_true(), body);
    }

    Stmt visit(const Store *op) override {
        const auto *entry = op->value.as<Load>();
        const Load *bytes = entry && entry->type.bits() == 8 ? bytes_behind(entry->index) : nullptr;
        const auto *ramp = op->index.as<Ramp>();
        if (!bytes || !ramp || !is_const_one(ramp->stride) || ramp->lanes % in_word != 0) return op;
        table_ = Load::make(Halide::UInt(8, entries), entry->name, Ramp::make(0, 1, entries), entry->image,
                            entry->param, const_true(entries), {});
        std::vector<Stmt> stores;
        for (int first = 0; first < ramp->lanes; first += in_word) {
            const Expr word = Halide::reinterpret(
                Halide::UInt(32), Load::make(bytes->type.with_lanes(in_word), bytes->name, word_at(bytes->index, first),
                                             bytes->image, bytes->param, const_true(in_word), {}));
            Expr result = make_zero(Halide::UInt(32));
            for (int place = 0; place < in_word; place++) {
                const Expr index = Halide::cast<int32_t>(word >> 8 * place & 255) + place * entries;
                result = result | Load::make(Halide::UInt(32), shifted_tables, index, {}, {}, const_true(), {});
            }
            stores.push_back(Store::make(op->name, Halide::reinterpret(entry->type.with_lanes(in_word), result),
                                         word_at(op->index, first), op->param, const_true(in_word), {}));
        }
        return Block::make(stores);
    }

    Expr table_;
};

} // namespace

std::unique_ptr<IRMutator> word_lookups() { return std::make_unique<WordLookups>(); }

} // namespace quench
