// What the compiler can write about its work, for people to read.
#pragma once
#include <cstdint>
#include <filesystem>
#include <map>

namespace quench {

enum class Listing : uint8_t { schedule, stmt, html, assembly, graph };

/// Of one kernel.
using ListingFiles = std::map<Listing, std::filesystem::path>;

} // namespace quench
