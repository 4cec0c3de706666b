// libFuzzer's entry point for the parsers.
#include "tests/fuzz/targets/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    quench::fuzzing::try_parsers({data, size});
    return 0;
}
