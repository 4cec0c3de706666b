extern "C" {
#include "runtime/cpu.h"
}
#include "schedules/target.h"

#include <doctest/doctest.h>

TEST_CASE("the runtime and the compiler agree on what this CPU can run") {
    for (const quench::Target &target : variants_of(quench::parse_target("host").architecture)) {
        INFO(target.name);
        CHECK(host_can_run(target) == (int(target.level) <= int(quench_host_level())));
    }
}
