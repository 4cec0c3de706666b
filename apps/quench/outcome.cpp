#include "apps/quench/commands.h"

namespace quench {

Outcome outcome_of_exception() {
    const auto bug = [](const char *what) { return Outcome{Exit::bug, fmt::format("a bug in Quench: {}", what)}; };
    try {
        throw;
    } catch (const Refusal &refusal) {
        return {Exit::refused, refusal.what()};
    } catch (const std::filesystem::filesystem_error &error) {
        return {Exit::refused, fmt::format("{}: {}", error.path1().string(), error.code().message())};
    } catch (const std::system_error &error) {
        return {Exit::refused, error.what()};
    } catch (const std::bad_alloc &) {
        return {Exit::refused, "out of memory"};
    } catch (const std::exception &error) {
        return bug(error.what());
    } catch (...) {
        return bug("an exception of unknown type");
    }
}

} // namespace quench
