#include "compiler/system/files.h"

#include "graph/error.h"

#include <fstream>

namespace quench {
namespace {

void write(const std::filesystem::path &file, std::string_view bytes, std::ios::openmode mode) {
    std::ofstream stream(file, std::ios::binary | mode);
    stream << bytes;
    stream.close();
    if (!stream) refuse("cannot write '{}': {}", file.string(), error_text(errno));
}

} // namespace

std::string read_whole_file(const std::filesystem::path &file) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(file, error);
    if (error) refuse("cannot read '{}': {}", file.string(), error.message());
    std::string bytes(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
        refuse("cannot read '{}': {}", file.string(), error_text(errno));
    }
    return bytes;
}

void write_whole_file(const std::filesystem::path &file, std::string_view bytes) {
    write(file, bytes, std::ios::trunc);
}

void append_to_file(const std::filesystem::path &file, std::string_view bytes) { write(file, bytes, std::ios::app); }

std::string error_text(int number) { return std::generic_category().message(number); }

} // namespace quench
