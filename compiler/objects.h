// The object files of kernels and of the runtime: from the cache, or else compiled in parallel.
#pragma once
#include "compiler/compiler.h"
#include "compiler/system/cache.h"
#include "compiler/system/toolchain.h"
#include "compiler/variant.h"

#include <set>

namespace quench {

class Objects {
public:
    /// `folder` is the toolchain's. It gets a copy of runtime/.
    Objects(const CompileOptions &options, const Toolchain &toolchain, std::filesystem::path folder);

    /// Adds all that the variant's program calls, and fills in its `kernel_symbols` and `scratch`.
    /// `listings` is empty or has an entry for each kernel. A kernel that falls back to its hand schedule is
    /// changed in the program.
    void add(CompiledVariant &variant, const std::vector<ListingFiles> &listings = {});
    using Failed = std::function<void(const Kernel &, const std::string &message)>;
    /// Like add(), but leaves out the kernels that do not compile, and reports them.
    void try_add(CompiledVariant &variant, const Failed &failed);
    std::vector<std::string> files() const { return {files_.begin(), files_.end()}; }

private:
    struct Recipe {
        std::string key, description;
        /// Runs in a fork. Writes the object and returns one line of notes, which are cached with it.
        std::function<std::string(const std::string &file)> build;
        bool writes_listings = false; ///< so the cache cannot stand in for it
        double time_limit = 0;
        std::function<void(const std::string &message)> failed = {};
    };

    /// Only kernels for which `may_fail` holds go to `failed`.
    void add_kernels(CompiledVariant &variant, const std::vector<ListingFiles> &listings,
                     const std::function<bool(const Kernel &)> &may_fail, const Failed &failed);
    Recipe runtime_recipe(const std::string &source) const;
    void build(const std::vector<Recipe> &recipes, const std::string &phase);

    const CompileOptions &options_;
    const Toolchain &toolchain_;
    std::filesystem::path folder_;
    Cache cache_;
    std::string runtime_hash_;
    std::set<std::string> files_;
    std::map<std::string, std::string> notes_; ///< by key
};

} // namespace quench
