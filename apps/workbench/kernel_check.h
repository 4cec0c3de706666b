// Checks kernels, each by itself, against the plain schedule.
#pragma once
#include "compiler/compiler.h"
#include "compiler/program.h"

namespace quench {

/// A kernel gets the model's own constants, and seeded noise for its other operands. It runs in a fork, so it may
/// crash.
class KernelCheck {
public:
    /// `plain` is the model's program under the plain schedule, for the one target of `options`.
    KernelCheck(CompileOptions options, Program plain) : options_(std::move(options)), plain_(std::move(plain)) {}

    /// If not, the kernels beside it change too, and it can be neither checked nor timed by itself.
    bool keeps_layouts(const Program &program, const std::string &signature) const;

    /// Returns those of `signatures` whose kernels in `program` do not compile, or give other results, with the reason.
    std::map<std::string, std::string> failures(const Program &program, const std::set<std::string> &signatures,
                                                double time_limit);

private:
    /// The bytes that each call leaves in its output, or why there are none.
    struct Outcome {
        std::vector<std::string> outputs;
        std::string failure;
    };
    using Outcomes = std::map<std::string, Outcome>;

    Outcomes run(const Program &program, const std::set<std::string> &signatures) const;

    CompileOptions options_;
    Program plain_;
    Outcomes expected_;
};

} // namespace quench
