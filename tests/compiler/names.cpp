#include "compiler/emit/c_text.h"
#include "compiler/emit/interface.h"
#include "tests/support/refusal.h"

namespace quench::testing {
namespace {

TEST_CASE("fields are distinct identifiers, whatever the model calls its tensors") {
    FieldNames fields("input");
    CHECK(fields.add("Input3") == "input3");
    CHECK(fields.add("a/b:0") == "a_b_0");
    CHECK(fields.add("__A.b.0") == "a_b_0_2");
    CHECK(fields.add("a_b_0_2") == "a_b_0_2_2");
    CHECK(fields.add("473") == "input_473");
    CHECK(fields.add("class") == "input_class");
    CHECK(fields.add("ERRNO") == "input_errno");
    CHECK(fields.add("图像") == "input");
    CHECK(fields.add("") == "input_2");
}

TEST_CASE("a library's name comes from its file, or is refused") {
    CHECK(library_name("", "zoo/mobilenetv2-12-int8.onnx") == "mobilenetv2_12_int8");
    CHECK(library_name("", "3d net.onnx") == "model_3d_net");
    CHECK(library_name("", "模型.onnx") == "model");
    CHECK(library_name("", "quench.onnx") == "model_quench");
    CHECK(library_name("Face_2", "a.onnx") == "Face_2");
    for (const char *name : {"a-b", "2a", "../a", "quench"}) {
        CHECK(refusal_of([&] { library_name(name, "a.onnx"); }) == doctest::Contains("expected a C identifier"));
    }
}

} // namespace
} // namespace quench::testing
