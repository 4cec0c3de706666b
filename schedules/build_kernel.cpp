#include "schedules/build_kernel.h"

#include "graph/error.h"
#include "schedules/autoschedule.h"
#include "schedules/kernel_generator.h"
#include "schedules/matrix_tiles.h"
#include "schedules/pair_products.h"
#include "schedules/prefetch_tensors.h"
#include "schedules/prefetch_weights.h"
#include "schedules/ragged_lists.h"
#include "schedules/schedule_source.h"
#include "schedules/short_blocks.h"
#include "schedules/trim_stores.h"
#include "schedules/unpack_transposes.h"
#include "schedules/word_lookups.h"

#include <cstring>
#include <fstream>

namespace quench {
namespace {

/// Halide's own reporter prints to stderr. Its warnings, such as that float16 is emulated, are nothing a user can mend.
class SilentReporter final : public Halide::CompileTimeErrorReporter {
public:
    void warning(const char * /*message*/) override {}
    [[noreturn]] void error(const char *message) override {
        // Autoschedulers raise some errors where none can be caught, and only a std::exception then shows its text.
        if (is_foreign) refuse("Halide rejects the schedule: {}", message);
        throw Halide::CompileError(message); // NOLINT(bugprone-std-exception-baseclass): Halide's own type
    }

    bool is_foreign = false;
};

void write_file(const std::filesystem::path &file, std::string_view bytes) {
    if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush))
        refuse("cannot write '{}': {}", file.string(), std::strerror(errno));
}

} // namespace

Scratch build_kernel(const KernelSpec &spec, const KernelChoice &choice, const Target &target,
                     const std::string &symbol, const std::filesystem::path &object, const ListingFiles &listings) try {
    static SilentReporter reporter;
    reporter.is_foreign = choice.is_foreign();
    Halide::set_custom_compile_time_error_reporter(&reporter);
    const auto generator = KernelGenerator::of(spec, choice, target);
    Halide::Pipeline pipeline = static_cast<Halide::Internal::AbstractGenerator &>(*generator).build_pipeline();
    const bool uses_matrix = choice.reads_knobs() && is_set(choice.knobs, "matrix");
    const auto extractor =
        uses_matrix ? matrix_tile_extractor(choice.knobs.at("width"), choice.knobs.at("height")) : nullptr;
    if (extractor) pipeline.add_custom_lowering_pass(extractor.get(), nullptr);
    const Knobs knobs = generator->is_hand_scheduled() ? choice.knobs : Knobs();
    const std::vector<Halide::Parameter> &operands = generator->arguments().operands;
    const auto fetch_weights = weight_prefetcher(spec, knobs, operands);
    if (fetch_weights) pipeline.add_custom_lowering_pass(fetch_weights.get(), nullptr);
    PeelShortBlocks peel_short_blocks;
    pipeline.add_custom_lowering_pass(&peel_short_blocks, nullptr);
    const auto fetch_tensors = tensor_prefetcher(spec, knobs, operands);
    if (fetch_tensors) pipeline.add_custom_lowering_pass(fetch_tensors.get(), nullptr);
    BoundRaggedLists bound_lists;
    if (spec.product && spec.product->lists && spec.product->lists->are_ragged)
        pipeline.add_custom_lowering_pass(&bound_lists, nullptr);
    const int unstored_channels = spec.product && generator->is_hand_scheduled() ? spec.product->unstored_channels : 0;
    TrimStores trim_stores(unstored_channels);
    if (unstored_channels > 0 && target.vector_bytes < 64) pipeline.add_custom_lowering_pass(&trim_stores, nullptr);
    const auto look_up_words = word_lookups();
    if (is_set(knobs, "words")) pipeline.add_custom_lowering_pass(look_up_words.get(), nullptr);
    UnpackTransposes unpack_transposes;
    if (!spec.product && knobs.contains("height")) pipeline.add_custom_lowering_pass(&unpack_transposes, nullptr);

    SumInPairs sum_in_pairs;
    if (spec.product && spec.product->has_safe_pairs) pipeline.add_custom_lowering_pass(&sum_in_pairs, nullptr);
    const auto lower = [&] {
        return lower_freestanding(spec, generator->arguments(), pipeline, generator->context().target(), symbol);
    };
    if (choice.is_automatic() && !spec.symbols.empty()) guard_tails(pipeline);
    // Each remedy costs time, so it is applied only if the kernel does not yet provably stay inside its buffers.
    FreestandingKernel kernel = lower();
    for (const auto remedy : {guard_tails, clamp_reads}) {
        if (!choice.is_automatic() || kernel.is_in_bounds()) break;
        remedy(pipeline);
        kernel = lower();
    }
    if (choice.is_foreign() && spec.symbols.empty() && !kernel.is_in_bounds())
        refuse("the schedule reaches outside a buffer; guard the tails of its splits");

    // LLVM would end the process if it could not write the file.
    const Halide::Buffer<uint8_t> code = kernel.module.compile_to_buffer();
    write_file(object, {reinterpret_cast<const char *>(code.data()), code.size_in_bytes()});
    std::map<Halide::OutputFileType, std::string> files;
    for (const auto &[listing, file] : listings) {
        if (listing == Listing::stmt) files[Halide::OutputFileType::stmt] = file;
        if (listing == Listing::html) files[Halide::OutputFileType::stmt_html] = file;
        if (listing == Listing::assembly) files[Halide::OutputFileType::assembly] = file;
        if (listing == Listing::schedule) write_file(file, schedule_source(pipeline));
    }
    if (!files.empty()) kernel.module.compile(files);
    return {kernel.shared_scratch, kernel.worker_scratch};
} catch (const Halide::Error &error) { // not a std::exception
    if (choice.is_foreign()) refuse("Halide rejects the schedule: {}", error.what());
    // Halide leaves out the place and the condition unless it is debugging, and many of its assertions say no more.
    throw InternalError(
        fmt::format("Halide failed. Set HL_DEBUG_CODEGEN=1 to see where, and which condition.\n{}", error.what()));
}

} // namespace quench
