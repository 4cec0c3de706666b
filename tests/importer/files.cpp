// Model files and the ways that they store tensors.
#include "tests/importer/imports.h"

#include <onnx/onnx_pb.h>

#include <fstream>

namespace quench::testing {
namespace {

namespace fs = std::filesystem;

const std::string passes_w_on = "g () => (y) { y = Identity(w) }";

void write(const fs::path &path, const std::string &bytes) { std::ofstream(path, std::ios::binary) << bytes; }

void edit(const ModelFile &file, const std::function<void(onnx::GraphProto &)> &change) {
    onnx::ModelProto model;
    std::ifstream stream(file.path(), std::ios::binary);
    REQUIRE(model.ParseFromIstream(&stream));
    change(*model.mutable_graph());
    write(file.path(), model.SerializeAsString());
}

/// Makes w the model's only initializer.
onnx::TensorProto &define_w(onnx::GraphProto &graph, int type, int64_t length) {
    graph.clear_initializer();
    onnx::TensorProto &w = *graph.add_initializer();
    w.set_name("w");
    w.set_data_type(type);
    w.add_dims(length);
    return w;
}

void store_externally(const ModelFile &file, const std::string &location, const std::string &offset = "0") {
    edit(file, [&](onnx::GraphProto &graph) {
        onnx::TensorProto &w = define_w(graph, onnx::TensorProto::INT16, 2);
        w.set_data_location(onnx::TensorProto::EXTERNAL);
        for (const auto &[key, value] : {std::pair{"location", location}, {"offset", offset}}) {
            auto &entry = *w.add_external_data();
            entry.set_key(key);
            entry.set_value(value);
        }
    });
}

doctest::String rejection_of(const fs::path &path) {
    return refusal_of([&] { import_model(path, {}); });
}

} // namespace

TEST_CASE("a file that is not a whole model is refused by cause") {
    const ModelFile file(passes_w_on, {{"w", Array::zeros(Type::f32, {20})}});
    for (uintmax_t size = fs::file_size(file.path()) - 1; size > 0; size--) {
        fs::resize_file(file.path(), size);
        const doctest::String message = rejection_of(file.path());
        // Only the import of a domain that no node uses can be cut off unnoticed.
        if (message != "not refused") CHECK(message == Contains("truncated"));
    }
    write(file.path(), "");
    CHECK(rejection_of(file.path()) == Contains("is empty"));
    write(file.path(), "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n");
    CHECK(rejection_of(file.path()) == Contains("Git LFS pointer"));
    write(file.path(), "<!DOCTYPE html><html></html>");
    CHECK(rejection_of(file.path()) == Contains("not an ONNX model"));
    CHECK(rejection_of(file.folder() / "absent.onnx") == Contains("No such file"));
    CHECK(rejection_of(file.folder()) == Contains("directory"));
}

TEST_CASE("external data is read unaligned, and only from the model's folder") {
    const ModelFile file(passes_w_on), elsewhere(passes_w_on);
    write(file.folder() / "weights.bin", std::string("?\1\0\376\377", 5));
    store_externally(file, "weights.bin", "1");
    CHECK(constant_output(import_model(file.path(), {})) == std::vector<double>{1, -2});

    for (const char *offset : {"2", "18446744073709551615"}) {
        store_externally(file, "weights.bin", offset);
        CHECK(rejection_of(file.path()) == Contains("initializer 'w': external data 'weights.bin' is too short"));
    }
    store_externally(file, "weights.bin", "-1");
    CHECK(rejection_of(file.path()) == Contains("offset '-1'"));
    store_externally(file, "absent.bin");
    CHECK(rejection_of(file.path()) == Contains("'absent.bin' is missing"));

    fs::create_symlink(elsewhere.path(), file.folder() / "link");
    for (const fs::path &location :
         {elsewhere.path(), fs::relative(elsewhere.path(), file.folder()), fs::path("link")}) {
        store_externally(file, location);
        CHECK(rejection_of(file.path()) == Contains("outside the model's folder"));
    }
}

TEST_CASE("packed integers are widened, and an initializer must hold what its shape says") {
    const ModelFile file(passes_w_on);
    const auto store = [&](int type, int64_t length) {
        edit(file, [&](onnx::GraphProto &graph) { define_w(graph, type, length).set_raw_data("\x87\x0f"); });
    };
    store(onnx::TensorProto::INT4, 3);
    CHECK(constant_output(import_model(file.path(), {})) == std::vector<double>{7, -8, -1});
    store(onnx::TensorProto::UINT4, 4);
    CHECK(constant_output(import_model(file.path(), {})) == std::vector<double>{7, 8, 15, 0});
    store(onnx::TensorProto::UINT8, 3);
    CHECK(rejection_of(file.path()) == Contains("holds 2 bytes, expected 3"));
    store(onnx::TensorProto::UINT8, -2);
    CHECK(rejection_of(file.path()) == Contains("negative extent"));
    store(onnx::TensorProto::UINT8, int64_t{1} << 40);
    CHECK(rejection_of(file.path()) == Contains("the limit is 2147483647 elements"));
    store(onnx::TensorProto::BFLOAT16, 1);
    CHECK(rejection_of(file.path()) == Contains("element type BFLOAT16 is not supported"));
}

TEST_CASE("a sparse initializer becomes dense") {
    const ModelFile file(passes_w_on);
    edit(file, [](onnx::GraphProto &graph) {
        onnx::GraphProto parts;
        onnx::SparseTensorProto &sparse = *graph.add_sparse_initializer();
        sparse.add_dims(4);
        *sparse.mutable_values() = define_w(parts, onnx::TensorProto::FLOAT, 1);
        sparse.mutable_values()->add_float_data(2.5);
        *sparse.mutable_indices() = define_w(parts, onnx::TensorProto::INT64, 1);
        sparse.mutable_indices()->add_int64_data(2);
    });
    CHECK(constant_output(import_model(file.path(), {})) == std::vector<double>{0, 0, 2.5, 0});
    edit(file, [](auto &graph) { graph.mutable_sparse_initializer(0)->mutable_indices()->set_int64_data(0, 4); });
    CHECK(rejection_of(file.path()) == Contains("index 4, expected 0 to 3"));
}

} // namespace quench::testing
