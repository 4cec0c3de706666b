find_package(nlohmann_json REQUIRED GLOBAL)

file(READ page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html)
configure_file(page.h.in page.h @ONLY)

quench_add_component(quench_workbench)
target_include_directories(quench_workbench PRIVATE "${PROJECT_BINARY_DIR}")
target_link_libraries(quench_workbench PUBLIC quench_host nlohmann_json::nlohmann_json)
