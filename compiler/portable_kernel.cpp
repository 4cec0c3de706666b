#include "compiler/portable_kernel.h"

#include "compiler/system/files.h"

namespace quench {
namespace {

/// Looks for the encodings of EXTRQ and INSERTQ: 66 or F2, perhaps REX, 0F, 78 or 79, and register operands. Other
/// bytes that happen to match cost only speed.
bool may_use_sse4a(const std::string &object) {
    const auto byte = [&](size_t i) { return uint8_t(object[i]); };
    for (size_t i = 2; i + 2 < object.size(); i++) {
        if (byte(i) != 0x0f || (byte(i + 1) & 0xfe) != 0x78 || byte(i + 2) < 0xc0) continue;
        const uint8_t prefix = byte((byte(i - 1) & 0xf0) == 0x40 ? i - 2 : i - 1);
        if (prefix == 0x66 || prefix == 0xf2) return true;
    }
    return false;
}

Target without_zen(Target target) {
    for (const std::string_view feature : {"avx512_zen4", "avx512_zen5"}) {
        const size_t at = target.halide.find(feature);
        if (at != std::string::npos) target.halide.replace(at, feature.size(), "avx512_cannonlake");
    }
    return target;
}

} // namespace

Scratch compile_portable_kernel(const Kernel &kernel, const Target &target, const std::string &symbol,
                                const std::filesystem::path &object, const ListingFiles &listings) {
    Scratch scratch = compile_kernel(kernel, target, symbol, object, listings);
    const Target portable = without_zen(target);
    if (target.level != CpuLevel::avx512_vnni || !may_use_sse4a(read_whole_file(object))) return scratch;
    return compile_kernel(kernel, portable, symbol, object, listings);
}

} // namespace quench
