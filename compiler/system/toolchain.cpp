#include "compiler/system/toolchain.h"

#include "compiler/system/processes.h"
#include "graph/error.h"

#include <iomanip>
#include <sstream>

namespace quench {
namespace {
using Words = std::vector<std::string>;

Words operator+(Words first, const Words &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

/// As a target triple starts.
std::string machine_of(Architecture architecture) { return architecture == Architecture::arm64 ? "aarch64" : "x86_64"; }

std::string default_compiler(Architecture architecture) {
    if (const char *cc = std::getenv("CC"); cc && *cc) return cc;
    return architecture == parse_target("host").architecture ? "cc" : machine_of(architecture) + "-linux-gnu-gcc";
}

/// Splits at spaces, as for "ccache gcc", but keeps those in the path of a program that exists, and in a word that is
/// in double quotes.
Words split_command(const std::string &text) {
    size_t end = text.size();
    std::error_code error;
    while (end != std::string::npos && end > 0 && !std::filesystem::is_regular_file(text.substr(0, end), error)) {
        end = text.rfind(' ', end - 1);
    }
    if (end == std::string::npos) end = 0;
    Words words = end > 0 ? Words{text.substr(0, end)} : Words{};
    std::istringstream rest(text.substr(end));
    for (std::string word; rest >> std::quoted(word);) words.push_back(word);
    if (words.empty()) refuse("the C compiler's name is blank; name one with --cc or CC");
    if (words[0].find('/') != std::string::npos) words[0] = std::filesystem::absolute(words[0]);
    return words;
}

std::string first_line(const std::string &text) { return text.substr(0, text.find('\n')); }

} // namespace

Toolchain::Toolchain(const std::string &cc, Architecture architecture, std::filesystem::path folder)
    : command_(split_command(cc.empty() ? default_compiler(architecture) : cc)),
      flags_{"-std=c99", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-pipe", "-I."},
      folder_(std::move(folder)) {
    // Otherwise atomic operations call into libgcc.
    if (architecture == Architecture::arm64) flags_.emplace_back("-mno-outline-atomics");

    const std::string wanted = machine_of(architecture);
    try {
        const std::string machine = first_line(run({"-dumpmachine"}));
        if (!machine.starts_with(wanted)) refuse("'{}' compiles for {}", command_[0], machine);
        identity_ = fmt::format("{}\n{}\n{}", fmt::join(command_ + flags_, " "), machine, run({"--version"}));
    } catch (const Refusal &refusal) {
        refuse("{}; a C compiler for {} is needed: name one with --cc or CC", refusal.what(), wanted);
    }
}

std::string Toolchain::run(const Words &arguments) const { return run_tool(command_ + arguments, folder_); }

std::string Toolchain::find_tool(const std::string &name) const {
    return first_line(run({"-print-prog-name=" + name}));
}

void Toolchain::compile(const std::string &source, const std::string &object, bool optimize) const {
    run(flags_ + Words{optimize ? "-O2" : "-O0", "-c", source, "-o", object});
}

void Toolchain::merge(const Words &objects, const Words &exported, const std::string &object) const {
    run(Words{"-r", "-nostdlib", "-Wl,-z,noexecstack", "-o", object} + objects);
    Words command = {find_tool("objcopy"), "--strip-debug", object};
    for (const std::string &symbol : exported) command.push_back("--keep-global-symbol=" + symbol);
    run_tool(command, folder_);
}

void Toolchain::archive(const Words &objects, const std::string &library) const {
    run_tool(Words{find_tool("ar"), "rcsD", library} + objects, folder_);
}

void Toolchain::link_shared(const Words &objects, const std::string &library) const {
    run(Words{"-shared", "-Wl,-z,defs,-Bsymbolic,--as-needed,-soname," + library, "-o", library} + objects +
        Words{"-lm", "-pthread"});
}

} // namespace quench
