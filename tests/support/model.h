// All that a test needs to compile a model and run it:
//
//     const ModelFile file(text, {{"w", random.array(Type::s8, {8, 3})}});
//     for (const Variant &variant : runnable_variants()) {
//         INFO(variant.text());
//         CHECK(difference(Model(file, variant.options()).run({x}).at(0), expected) == "");
//     }
#pragma once
#include "apps/host/library.h"
#include "tests/support/arrays.h"
#include "tests/support/model_file.h"
#include "tests/support/refusal.h"

namespace quench::testing {

/// A model, compiled and loaded. With no targets in the options, it is compiled for the host.
class Model {
public:
    explicit Model(const ModelFile &file, CompileOptions options = {});
    explicit Model(const std::string &text, const NamedArrays &initializers = {}, const CompileOptions &options = {})
        : Model(ModelFile(text, initializers), options) {}

    /// Free dimensions follow from the inputs. A status from the model becomes a Refusal with its message.
    std::vector<Array> run(const std::vector<Array> &inputs, int threads = 1) const;
    /// The `kernel` of each step.
    std::vector<std::string> kernels() const;
    const quench_model &description() const { return library_.model(); }

private:
    Library library_;
};

struct Variant {
    Target target;
    std::string scheduler;

    CompileOptions options() const { return {.targets = {target}, .schedule = {.all = {.scheduler = scheduler}}}; }
    std::string text() const { return target.name + ", " + scheduler; }
};

/// The hand schedule on every named target that this machine can run, best first, then the plain one on the best.
std::vector<Variant> runnable_variants();

/// "" if the arrays agree, by default exactly; otherwise where and by how much they differ. NaN equals NaN.
std::string difference(const Array &actual, const Array &expected, double atol = 0, double rtol = 0);

} // namespace quench::testing
