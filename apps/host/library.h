// Compiles a model and calls it from this process.
#pragma once
#include "apps/host/harness.h"
#include "compiler/compiler.h"

namespace quench {

/// The shared library that `compile` ships, loaded.
class Library {
public:
    /// No targets means the host.
    explicit Library(CompileOptions options);

    const quench_model &model() const { return *model_; }
    /// The one that runs on this CPU.
    const CompiledVariant &variant() const { return *variant_; }
    const ImportOptions &import_options() const { return *import_; }

private:
    std::shared_ptr<void> handle_;
    std::shared_ptr<const CompiledVariant> variant_;
    std::shared_ptr<const ImportOptions> import_;
    const quench_model *model_ = nullptr;
};

/// A model with its inputs, outputs, workspace and threads.
class Session {
public:
    /// The inputs are in the model's order. If they are absent, some are made up at the typical sizes.
    Session(Library library, const std::optional<std::vector<Array>> &inputs, int threads = 1);

    /// Refuses if the model returns a status.
    std::vector<Array> run();
    session *get() const { return session_.get(); }
    const Library &library() const { return library_; }

private:
    struct Close {
        void operator()(session *s) const;
    };

    Library library_;
    std::unique_ptr<session, Close> session_{new session{}};
};

} // namespace quench
