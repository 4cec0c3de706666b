// Builds a library to suit the inputs that it is about to get.
#pragma once
#include "apps/host/library.h"
#include "apps/host/signature.h"

namespace quench {

/// Serves any number of input sets from one library, as far as the model allows. Free dimensions stay free, and take
/// their typical values from the first set. An input that decides a rank or an axis becomes a constant, and one with
/// no declared rank gets a fixed shape; only a set that differs in those causes another compilation.
class Runner {
public:
    explicit Runner(CompileOptions options);

    const Signature &signature() const { return signature_; }
    /// Takes an array for each of the signature's inputs.
    Session open(const std::vector<Array> &inputs, int threads);

private:
    bool library_serves(const std::vector<Array> &inputs, const std::map<std::string, int64_t> &dims) const;
    void build(const std::vector<Array> &inputs, const std::map<std::string, int64_t> &dims);
    const Array &input_named(const std::vector<Array> &inputs, const std::string &name) const;

    CompileOptions requested_;
    Signature signature_;
    ImportOptions inferred_; ///< what the inputs added to the requested options
    std::optional<Library> library_;
};

} // namespace quench
