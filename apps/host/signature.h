// The inputs that a model file will take under some options, known without compiling it.
#pragma once
#include "apps/host/harness.h"
#include "importer/importer.h"

namespace quench {

/// Lets a wrong input be refused at once, in the words that the compiled model would use.
class Signature {
public:
    Signature(const std::filesystem::path &model, const ImportOptions &options);
    Signature(const Signature &) = delete;
    Signature &operator=(const Signature &) = delete;
    ~Signature() = default;

    /// Without the bound ones. An input whose file gives no rank has rank -1.
    const std::vector<quench_tensor_info> &inputs() const { return infos_; }

    void check_count(size_t count) const;
    /// Refuses inputs that do not fit. Otherwise returns the value of each free dimension.
    std::map<std::string, int64_t> match(const std::vector<Array> &inputs) const;

private:
    int32_t index_of_dim(const std::string &name, const ImportOptions &options);
    quench_model tables(const std::vector<quench_tensor_info> &infos) const;

    std::vector<DeclaredInput> declared_; ///< owns the names
    std::vector<quench_tensor_info> infos_;
    std::vector<quench_dim_info> dims_;
};

} // namespace quench
