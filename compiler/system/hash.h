// Content hashes: XXH128, as 32 hexadecimal digits.
#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace quench {

constexpr size_t hash_digits = 32;

std::string hash_of(std::string_view bytes);
/// Depends also on where each part ends.
std::string hash_of_parts(const std::vector<std::string_view> &parts);

} // namespace quench
