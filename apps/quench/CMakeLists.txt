find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

configure_file(version.h.in version.h)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(quench ${sources})
target_include_directories(quench PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(quench PRIVATE quench_host quench_picture quench_standalone CLI11::CLI11 nlohmann_json::nlohmann_json)
