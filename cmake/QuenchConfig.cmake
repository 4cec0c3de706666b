# find_package(Quench). This file lies in PREFIX/share/cmake/Quench, wherever PREFIX has been moved.
include("${CMAKE_CURRENT_LIST_DIR}/QuenchAddModel.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/QuenchAddSchedule.cmake")

get_filename_component(_quench_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set_property(GLOBAL PROPERTY QUENCH_COMMAND "${_quench_prefix}/bin/quench")
_quench_use_prefix("${_quench_prefix}" "${Quench_VERSION}")
unset(_quench_prefix)
