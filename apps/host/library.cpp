#include "apps/host/library.h"

#include "compiler/system/temporary_folder.h"
#include "compiler/variant.h"

#include <dlfcn.h>

#include <algorithm>

namespace quench {

Library::Library(CompileOptions options) : import_(std::make_shared<ImportOptions>(options.import)) {
    if (options.targets.empty()) options.targets = {parse_target("host")};
    if (std::ranges::none_of(options.targets, host_can_run))
        refuse("this CPU cannot run {} code; use --target host, or compile --exe and run that on the device",
               options.targets.front().name);
    options.archive = false;
    options.shared = true;

    const TemporaryFolder folder;
    const Artifacts artifacts = compile(options, folder.path());
    void *handle = dlopen(artifacts.shared.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle) internal_error(dlerror());
    handle_ = {handle, dlclose};
    model_ = static_cast<const quench_model *>(dlsym(handle, (artifacts.name + "_model").c_str()));
    invariant(model_ != nullptr, "the library exports no model");
    for (const auto &variant : artifacts.variants) {
        if (model_->target() && variant->target.name == model_->target()) variant_ = variant;
    }
    if (!variant_) refuse("{}", model_->status_message(QUENCH_UNSUPPORTED_CPU));
}

Session::Session(Library library, const std::optional<std::vector<Array>> &inputs, int threads)
    : library_(std::move(library)) {
    const quench_model &model = library_.model();
    std::vector<tensor> views;
    if (inputs) {
        refuse_if(check_input_count(&model, int32_t(inputs->size())));
        std::ranges::transform(*inputs, std::back_inserter(views), view_of);
    }
    refuse_if(session_open(get(), &model, inputs ? views.data() : nullptr, threads));
}

std::vector<Array> Session::run() {
    refuse_if(session_call(get(), nullptr));
    std::vector<Array> outputs;
    std::ranges::transform(std::span(get()->outputs, library_.model().output_count), std::back_inserter(outputs),
                           copy_of);
    return outputs;
}

void Session::Close::operator()(session *s) const {
    session_close(s);
    delete s;
}

} // namespace quench
