# Writes OUTPUT, which defines what embedded.h declares. The lists of files are relative to the working directory.

set(digests "${HALIDE_VERSION}")
foreach(file IN LISTS KERNEL_SOURCES)
    file(SHA256 "${file}" digest)
    string(APPEND digests " ${digest}")
endforeach()
string(SHA256 hash "${digests}")

set(entries "")
foreach(file IN LISTS RUNTIME_SOURCES)
    file(READ "${file}" text)
    string(APPEND entries "{\"${file}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"compiler/embedded.h\"
namespace quench {
const std::string_view quench_version = \"${VERSION}\";
const std::string_view kernel_compiler_hash = \"${hash}\";
const std::map<std::string_view, std::string_view> &runtime_files() {
static const std::map<std::string_view, std::string_view> files = {
${entries}};
return files;
}
}
")
