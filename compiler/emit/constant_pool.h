// The constants of all variants as one block of binary data, in which equal ones are stored once.
#pragma once
#include "graph/array.h"

#include <filesystem>
#include <map>

namespace quench {

class ConstantPool {
public:
    explicit ConstantPool(std::filesystem::path file);

    /// Returns the constant's offset.
    int64_t add(const Array &constant);
    /// The source of an object that holds the block as `symbol`. It must be assembled in the file's folder.
    std::string assembly(const std::string &symbol) const;

private:
    std::filesystem::path file_;
    int64_t size_ = 0;
    std::map<std::string, int64_t> offset_by_hash_;
};

} // namespace quench
