find_package(doctest REQUIRED)
include("${doctest_DIR}/doctest.cmake")

add_subdirectory(support)

# Each folder of .cpp files is one executable, test_<folder>, and each of its cases is a CTest test. A folder's own
# CMakeLists.txt, if it has one, can add to that target.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(FILTER sources EXCLUDE REGEX "^(support|python|fuzz/targets)/")
list(TRANSFORM sources REPLACE "/.*" "" OUTPUT_VARIABLE areas)
list(REMOVE_DUPLICATES areas)

add_custom_target(unit_tests)
foreach(area IN LISTS areas)
    set(area_sources ${sources})
    list(FILTER area_sources INCLUDE REGEX "^${area}/")
    add_executable(test_${area} ${area_sources})
    add_dependencies(unit_tests test_${area})
    if(area STREQUAL "graph")
        target_link_libraries(test_${area} PRIVATE quench_test_main quench_graph)
    else()
        target_link_libraries(test_${area} PRIVATE quench_test_main quench_test_support)
    endif()
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${area}/CMakeLists.txt")
        add_subdirectory(${area})
    endif()
    doctest_discover_tests(test_${area} TEST_PREFIX "${area}: "
                           PROPERTIES ENVIRONMENT "QUENCH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

add_subdirectory(python)

if(CMAKE_BUILD_TYPE STREQUAL "Sanitize")
    include(sanitize.cmake)
endif()
