#include "compiler/emit/constant_pool.h"

#include "compiler/program.h"
#include "compiler/system/files.h"
#include "compiler/system/hash.h"
#include "graph/error.h"

namespace quench {

ConstantPool::ConstantPool(std::filesystem::path file) : file_(std::move(file)) { write_whole_file(file_, ""); }

int64_t ConstantPool::add(const Array &constant) {
    // Code reaches its data with 32-bit offsets, across the constants.
    constexpr int64_t most_bytes = 2'000'000'000;

    const std::string_view bytes(reinterpret_cast<const char *>(constant.bytes.data()), constant.bytes.size());
    const auto [entry, is_new] = offset_by_hash_.emplace(hash_of(bytes), size_);
    if (is_new) {
        const std::string padding(-bytes.size() % buffer_alignment, '\0');
        size_ += std::ssize(bytes) + std::ssize(padding);
        if (size_ > most_bytes) {
            refuse("the constants take more than {} bytes; fewer targets, or --optimize size, need less", most_bytes);
        }
        append_to_file(file_, bytes);
        if (!padding.empty()) append_to_file(file_, padding);
    }
    return entry->second;
}

std::string ConstantPool::assembly(const std::string &symbol) const {
    return fmt::format(R"(.section .rodata
.globl {0}
.hidden {0}
.type {0}, %object
.balign {1}
{0}:
.incbin "{2}"
.zero {3}
.size {0}, . - {0}
.section .note.GNU-stack, "", %progbits
)",
                       symbol, buffer_alignment, file_.filename().string(), overread_bytes);
}

} // namespace quench
