# find_package(Quench). This file lies in PREFIX/share/cmake/Quench, wherever PREFIX has been moved.
include("${CMAKE_CURRENT_LIST_DIR}/QuenchAddModel.cmake")

get_filename_component(_quench_command "${CMAKE_CURRENT_LIST_DIR}/../../../bin/quench" ABSOLUTE)
set_property(GLOBAL PROPERTY QUENCH_COMMAND "${_quench_command}")
unset(_quench_command)
