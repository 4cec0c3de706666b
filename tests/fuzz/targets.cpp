// The fuzzers' targets work in every build.
#include "tests/fuzz/targets/targets.h"

#include "compiler/system/files.h"
#include "tests/support/model_file.h"

#include <doctest/doctest.h>

namespace quench::fuzzing {

TEST_CASE("mutants of a model are compiled or refused") {
    const testing::ModelFile file(R"(g (float[N,4,6,6] x) => (y)
            <float s = {0.5}, uint8 z = {3}, int8[2,4,1,1] w = {1, 2, 3, 4, 5, 6, 7, 8}, int8 wz = {0}> {
        q = QuantizeLinear(x, s, z)
        c = QLinearConv(q, s, z, w, s, wz, s, z)
        p = MaxPool <kernel_shape = [2, 2]> (c)
        y = DequantizeLinear(p, s, z)
    })");
    const std::string model = read_whole_file(file.path());
    REQUIRE(try_model(model));
    int accepted = 0;
    for (uint32_t seed = 0; seed < 200; seed++) {
        CAPTURE(seed);
        const std::string mutant = mutated_model(model, seed, [](std::string &bytes) { bytes += '\1'; });
        accepted += mutant != model && try_model(mutant);
    }
    CHECK(accepted > 20);
    CHECK(accepted < 180);

    const std::string negation = read_whole_file(testing::ModelFile("g (float x) => (y) { y = Neg(x) }").path());
    const std::string joined = joined_models(model, negation, 0);
    CHECK(joined.size() > model.size());
    CHECK(try_model(joined));
}

TEST_CASE("the parsers take what is theirs") {
    CHECK(try_parsers("") == 0);
    CHECK(try_parsers("N=4") == 4);
    CHECK(try_parsers("arm64") == 1);
    CHECK(try_parsers("div(N, 2) + -1") == 1);
    CHECK(try_parsers(R"({"quench_schedule": 1, "targets": {}})") == 1);
}

} // namespace quench::fuzzing
