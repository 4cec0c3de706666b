// What the build puts into the compiler (embed.cmake), so that it needs no file beside it.
#pragma once
#include <map>
#include <string_view>

namespace quench {

extern const std::string_view quench_version;
/// Of Halide's version and the sources that decide a kernel's code.
extern const std::string_view kernel_compiler_hash;

/// The text of each source in runtime/, by its path, such as "runtime/types.h".
const std::map<std::string_view, std::string_view> &runtime_files();

inline std::string_view runtime_file(std::string_view path) { return runtime_files().at(path); }

} // namespace quench
