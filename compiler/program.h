// A network for one target, as a list of calls over buffers: what kernel selection hands to the emitter.
#pragma once
#include "compiler/passes/passes.h"
#include "schedules/build_kernel.h"
#include "schedules/choice.h"
#include "schedules/listing.h"
#include "schedules/target.h"

#include <filesystem>

namespace quench {

/// One Halide pipeline. Calls that differ only in their buffers and scalars share it.
struct Kernel {
    std::shared_ptr<const KernelSpec> spec;
    KernelChoice choice;      ///< with every knob that the kernel has
    std::string signature;    ///< short and readable; the same for any choice of algorithm and schedule
    std::string identity;     ///< all that decides the object code, apart from the target and the compiler itself
    std::vector<Dim> symbols; ///< what the first scalars of a call stand for
    std::map<std::string, KnobRange> knob_ranges = {};
};

/// Kernels may read, but never write, this many bytes past the end of a constant or a workspace buffer.
constexpr int64_t overread_bytes = 256;
/// Of every constant, workspace buffer and scratch area.
constexpr int64_t buffer_alignment = 64;

struct Location {
    enum class Space : uint8_t { input, output, constant, workspace } space;
    int index; ///< into Graph::inputs, Graph::outputs, Program::constants or Program::buffers
    Dim byte_offset = 0;
};

struct Call {
    struct RunKernel {
        int kernel;
    };
    struct RunRoutine {
        std::string name;
    };
    /// Reads an int32 from buffers[0] into the symbol; "bad dimension" unless 0 <= value <= bound.
    struct SetExtent {
        Dim symbol, bound;
    };
    /// "Index out of range" unless the byte at buffers[0] is nonzero.
    struct CheckTrue {};

    /// Goes back to the call `from` with the next chunk. After the last it goes on, with the first chunk again.
    struct Repeat {
        int from;
        Chunks chunks;
    };

    std::variant<RunKernel, RunRoutine, SetExtent, CheckTrue, Repeat> action;
    std::vector<Location> buffers;
    std::vector<Dim> scalars = {}; ///< each fits int32
    Dim elements = 1;              ///< written; the call is skipped when this is 0
    std::vector<std::string> origins = {};
    Dim multiply_adds = 0, bytes_moved = 0; ///< in a whole run
};

struct Program {
    std::vector<Kernel> kernels;
    std::vector<Call> calls;
    /// Sizes in bytes. A buffer lives from the first call that names it to the last. Sizes and scratch may depend on
    /// symbols that a SetExtent sets: plan with its bound.
    std::vector<Dim> buffers;
    std::vector<std::shared_ptr<const Array>> constants;

    /// Null if the call runs none.
    const Kernel *kernel_of(const Call &call) const {
        const auto *run = std::get_if<Call::RunKernel>(&call.action);
        return run ? &kernels.at(run->kernel) : nullptr;
    }
};

/// Runs the passes and chooses kernels. Changes `graph`, but for its ports' names, types and shapes and its
/// requirements, which it may add to; so each target needs a graph of its own.
Program select_kernels(Graph &graph, const Target &target, const ScheduleOptions &options,
                       const PassObserver &observe = {});

/// Changes a kernel's schedule, and keeps its algorithm.
void use_hand_schedule(Kernel &kernel, const Target &target);

/// Runs Halide and writes an object that defines `symbol`, a quench_kernel (runtime/kernel.h), and wants only
/// quench_kernel_parallel_for, libc and libm. The bytes are reproducible if each call has a freshly forked process.
Scratch compile_kernel(const Kernel &kernel, const Target &target, const std::string &symbol,
                       const std::filesystem::path &object, const ListingFiles &listings = {});

} // namespace quench
