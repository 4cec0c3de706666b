// Whole files. Failures are Refusals that name the file and the cause.
#pragma once
#include <filesystem>
#include <string>
#include <string_view>

namespace quench {

std::string read_whole_file(const std::filesystem::path &file);
void write_whole_file(const std::filesystem::path &file, std::string_view bytes);
void append_to_file(const std::filesystem::path &file, std::string_view bytes);

/// The text of an errno value.
std::string error_text(int number);

} // namespace quench
