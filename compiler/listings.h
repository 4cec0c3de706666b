// What --emit writes beside a library: the graph after each pass, each kernel's code, and an index of them.
#pragma once
#include "compiler/program.h"

#include <set>

namespace quench {

/// The listings of one target, named PREFIX.TARGET.WHAT.
class Listings {
public:
    Listings(const std::set<Listing> &wanted, std::filesystem::path folder, const std::string &prefix,
             const Target &target);

    void add_graph(std::string_view pass, const Graph &graph);
    /// Says where the listings of each kernel go.
    std::vector<ListingFiles> add_kernels(const Program &program);
    void add_index(const Program &program);
    /// Within the folder.
    const std::vector<std::string> &files() const { return files_; }

private:
    std::filesystem::path add_file(const std::string &what);

    std::set<Listing> wanted_;
    std::filesystem::path folder_;
    std::string prefix_;
    std::vector<std::string> files_;
    int graphs_ = 0;
};

} // namespace quench
