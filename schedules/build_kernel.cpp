#include "schedules/build_kernel.h"

#include "graph/error.h"
#include "schedules/freestanding.h"
#include "schedules/hand.h"
#include "schedules/plain.h"
#include "schedules/prefetch.h"
#include "schedules/schedule_source.h"

#include <fstream>

namespace quench {

KernelScratch build_kernel(const KernelSpec &spec, const KernelChoice &choice, const Target &target,
                           const std::string &symbol, const std::filesystem::path &object,
                           const ListingFiles &listings) try {
    const KernelArguments arguments(spec);
    Stages stages = kernel_algorithm(spec, arguments.inputs);
    arguments.describe_output(output_of(stages));
    if (choice.scheduler == "hand") {
        const ScheduleContext context{spec, target, choice.knobs, arguments.symbols};
        std::visit([&](auto &each) { hand_schedule(each, context); }, stages);
    } else if (choice.scheduler == "plain") {
        plain_schedule(stages);
    } else {
        refuse("unknown schedule '{}': expected hand or plain", choice.scheduler);
    }
    Halide::Pipeline pipeline(output_of(stages));
    const auto prefetcher = weight_prefetcher(spec, choice.knobs, "operand1");
    if (prefetcher) pipeline.add_custom_lowering_pass(prefetcher.get(), nullptr);
    const FreestandingKernel kernel =
        lower_freestanding(spec, arguments, pipeline, Halide::Target(target.halide), symbol);
    std::map<Halide::OutputFileType, std::string> files = {{Halide::OutputFileType::object, object}};
    for (const auto &[listing, file] : listings) {
        if (listing == Listing::stmt) files[Halide::OutputFileType::stmt] = file;
        if (listing == Listing::html) files[Halide::OutputFileType::stmt_html] = file;
        if (listing == Listing::assembly) files[Halide::OutputFileType::assembly] = file;
        if (listing == Listing::schedule && !(std::ofstream(file) << schedule_source(output_of(stages)) << std::flush))
            refuse("cannot write '{}'", file.string());
    }
    kernel.module.compile(files);
    return {kernel.shared_scratch, kernel.worker_scratch};
} catch (const Halide::Error &error) { // not a std::exception
    throw InternalError(error.what());
}

} // namespace quench
