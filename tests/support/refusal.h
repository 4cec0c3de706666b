// Checks on messages: CHECK(refusal_of([&] { ... }) == doctest::Contains("expected 1 or 32"));
#pragma once
#include "graph/error.h"

#include <doctest/doctest.h>

namespace quench::testing {

/// The message of the Refusal that `action` throws, or "not refused". Other exceptions pass, and fail the test.
template <typename Action> doctest::String refusal_of(Action &&action) {
    try {
        std::forward<Action>(action)();
    } catch (const Refusal &refusal) {
        return refusal.what();
    }
    return "not refused";
}

} // namespace quench::testing
