// From a kernel's spec to its object file. This header keeps Halide.h from its users.
#pragma once
#include "generators/kernel_spec.h"
#include "schedules/choice.h"
#include "schedules/listing.h"
#include "schedules/target.h"

#include <filesystem>

namespace quench {

/// Bytes, over the spec's symbols; multiples of 64.
struct Scratch {
    Dim shared, per_worker;
};

Scratch build_kernel(const KernelSpec &spec, const KernelChoice &choice, const Target &target,
                     const std::string &symbol, const std::filesystem::path &object, const ListingFiles &listings);

} // namespace quench
