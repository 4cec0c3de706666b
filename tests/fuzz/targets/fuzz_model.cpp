// libFuzzer's entry points for models.
#include "tests/fuzz/targets/targets.h"

using namespace quench::fuzzing;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t max_size);

namespace {

/// libFuzzer's own mutations, which know the strings that the code has compared.
void scramble(std::string &bytes) {
    const size_t size = bytes.size();
    bytes.resize(size + 24);
    bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    try_model({data, size});
    return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t max_size, unsigned seed) {
    return mutated_model({data, size}, seed, scramble).copy(data, max_size);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const char *first, size_t first_size, const char *second,
                                            size_t second_size, char *out, size_t max_size, unsigned seed) {
    const std::string joined = joined_models({first, first_size}, {second, second_size}, seed);
    return joined.size() <= max_size ? joined.copy(out, max_size) : 0;
}
// NOLINTEND(readability-identifier-naming)
