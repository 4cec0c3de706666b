// The user's C compiler, and the binary tools that come with it.
#pragma once
#include "schedules/target.h"

#include <filesystem>

namespace quench {

/// All file names are relative to one folder, so that no output depends on where that is.
class Toolchain {
public:
    /// `cc` is a program, perhaps followed by arguments. If it is empty, $CC or the architecture's usual compiler
    /// serves. Refuses one that is missing or is for another architecture.
    Toolchain(const std::string &cc, Architecture architecture, std::filesystem::path folder);

    /// All that decides the code that compile() makes of a source.
    const std::string &identity() const { return identity_; }

    /// C or assembly, to position-independent code.
    void compile(const std::string &source, const std::string &object, bool optimize) const;
    /// Links objects into one, whose only global definitions are `exported`.
    void merge(const std::vector<std::string> &objects, const std::vector<std::string> &exported,
               const std::string &object) const;
    void archive(const std::vector<std::string> &objects, const std::string &library) const;
    void link_shared(const std::vector<std::string> &objects, const std::string &library) const;
    /// Runs the compiler with any arguments, and returns what it printed.
    std::string run(const std::vector<std::string> &arguments) const;

private:
    std::string find_tool(const std::string &name) const;

    std::vector<std::string> command_, flags_;
    std::filesystem::path folder_;
    std::string identity_;
};

} // namespace quench
