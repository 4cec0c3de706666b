// What lowering passes share, to read and change the bodies of loops.
#pragma once
#include <Halide.h>

namespace quench {

inline Halide::Internal::Stmt with_body(const Halide::Internal::For *loop, const Halide::Internal::Stmt &body) {
    return Halide::Internal::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                                       loop->device_api, body);
}

/// The lets around the place that a pass is visiting.
class Lets {
public:
    /// Returns what `visit` does, with the Let or LetStmt in scope.
    auto within(const auto *let, const auto &visit) {
        const Halide::Internal::ScopedValue<const Binding *> restore(innermost_);
        const Binding binding = {let->name, let->value, innermost_};
        innermost_ = &binding;
        return visit();
    }

    /// Without their names.
    Halide::Expr resolved(Halide::Expr value) const {
        for (const Binding *let = innermost_; let; let = let->outer) {
            if (Halide::Internal::expr_uses_var(value, let->name))
                value = Halide::Internal::substitute(let->name, let->value, value);
        }
        return value;
    }

private:
    struct Binding {
        const std::string &name;
        const Halide::Expr &value;
        const Binding *outer;
    };
    const Binding *innermost_ = nullptr;
};

} // namespace quench
