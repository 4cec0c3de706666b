// The compiler's front door: a model file in, a library out.
#pragma once
#include "importer/importer.h"
#include "schedules/choice.h"
#include "schedules/target.h"

namespace quench {

/// Told now and then that `done` of `total` steps of a phase, such as "compiling kernels", are done.
using Progress = std::function<void(const std::string &phase, int done, int total)>;

struct CompileOptions {
    std::filesystem::path model;
    std::string name; ///< the symbols' prefix; by default the file's stem, made into an identifier
    ImportOptions import;
    std::vector<Target> targets; ///< of one architecture; the best that the CPU can run is chosen at run time
    ScheduleOptions schedule;
    std::string cc;       ///< the C compiler; by default $CC, or the usual one for the architecture
    bool archive = true;  ///< libNAME.a
    bool shared = false;  ///< libNAME.so
    Progress progress;
};

/// The library exports `const quench_model NAME_model` (runtime/types.h) beside its typed functions.
struct Artifacts {
    std::string name;
    std::filesystem::path header, archive, shared; ///< empty if not asked for
};

/// Writes all the files into `folder`, or throws and leaves it as it was.
Artifacts compile(const CompileOptions &options, const std::filesystem::path &folder);

} // namespace quench
