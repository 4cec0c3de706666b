#include "apps/standalone/link.h"

#include "apps/standalone/source.h"
#include "compiler/system/files.h"

namespace quench {

std::vector<std::string> link_standalone(const std::string &name, const Toolchain &toolchain,
                                         const std::filesystem::path &folder) {
    // A folder of its own, since the program may have the name of one that the build has made.
    const std::string program = "standalone.d/" + name;
    create_directory(folder / "standalone.d");
    write_whole_file(folder / "standalone.c", standalone_source);
    toolchain.run({"-std=gnu11", "-O1", "-DMODEL=" + name + "_model", "standalone.c", "lib" + name + ".a",
                   "-Wl,--as-needed", "-lm", "-pthread", "-o", program});
    return {program};
}

} // namespace quench
