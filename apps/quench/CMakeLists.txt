find_package(CLI11 REQUIRED)

configure_file(version.h.in version.h)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(quench ${sources})
target_include_directories(quench PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(quench PRIVATE quench_host quench_picture quench_standalone quench_workbench CLI11::CLI11)
# A user's schedule calls back into the program that loads it.
set_target_properties(quench PROPERTIES ENABLE_EXPORTS ON DEFINE_SYMBOL "")
