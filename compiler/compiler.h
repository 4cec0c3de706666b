// The compiler's front door: a model file in, a library out.
#pragma once
#include "importer/importer.h"
#include "schedules/choice.h"
#include "schedules/listing.h"
#include "schedules/target.h"

#include <set>

namespace quench {

class Toolchain;        // compiler/system/toolchain.h
struct CompiledVariant; // compiler/variant.h

/// Told now and then that `done` of `total` steps of a phase, such as "compiling kernels", are done.
using Progress = std::function<void(const std::string &phase, int done, int total)>;

struct CompileOptions {
    std::filesystem::path model;
    std::string name; ///< the symbols' prefix; by default the file's stem, made into an identifier
    ImportOptions import;
    std::vector<Target> targets; ///< of one architecture; the best that the CPU can run is chosen at run time
    ScheduleOptions schedule;
    std::string cc;      ///< the C compiler; by default $CC, or the usual one for the architecture
    bool archive = true; ///< libNAME.a
    bool shared = false; ///< libNAME.so
    Progress progress;
    int jobs = 0;                   ///< kernels compiled at once; 0 means one for each core
    double kernel_time_limit = 600; ///< seconds to compile one kernel; 0 means none
    /// Makes more files, such as a program, in the toolchain's `folder`, which holds the finished headers and
    /// libraries. The files that it names are delivered with those, all or none.
    std::function<std::vector<std::string>(const std::string &name, const Toolchain &toolchain,
                                           const std::filesystem::path &folder)>
        extra_files;
    std::set<Listing> listings;
    /// Told of whatever was asked for and not done, such as a stale entry of a schedule file.
    std::function<void(const std::string &message)> warn;
};

/// The library exports `const quench_model NAME_model` (runtime/types.h) beside its typed functions.
struct Artifacts {
    std::string name;
    std::filesystem::path header, archive, shared; ///< empty if not asked for
    std::filesystem::path cpp_header;
    std::vector<std::filesystem::path> extra_files, listings;
    std::vector<std::shared_ptr<const CompiledVariant>> variants; ///< best first
};

/// Writes all the files into `folder`, or throws and leaves it as it was.
Artifacts compile(const CompileOptions &options, const std::filesystem::path &folder);

} // namespace quench
