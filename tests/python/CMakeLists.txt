# Tests of the product from outside, as users meet it. Each file is one CTest test.
find_program(PYTEST pytest HINTS "${QUENCH_TOOLS}/venv/bin" REQUIRED)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    add_test(NAME "python: ${name}" COMMAND "${PYTEST}" -q "${file}")
    set_tests_properties("python: ${name}" PROPERTIES
        LABELS python
        COST 100
        ENVIRONMENT "QUENCH_BUILD_DIR=${PROJECT_BINARY_DIR};QUENCH_CACHE=${PROJECT_BINARY_DIR}/tests/cache;PYTHONDONTWRITEBYTECODE=1")
endforeach()
