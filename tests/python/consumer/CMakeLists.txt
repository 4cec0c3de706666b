# A C-only project with two models, one of them inside a shared library. The tests copy it, and add the models.
cmake_minimum_required(VERSION 3.21)
project(Consumer C)

if(QUENCH_URL)
    include(FetchContent)
    FetchContent_Declare(Quench GIT_REPOSITORY "${QUENCH_URL}" GIT_TAG main)
    FetchContent_MakeAvailable(Quench)
else()
    find_package(Quench 0.1 REQUIRED)
endif()

quench_add_model(shift MODEL "my models/shift.onnx" DIMS N=1..8 TARGETS host)
quench_add_model(scale-model MODEL "my models/scale.onnx" NAME scale BIND "factor=my models/factor.npy" TARGETS host)

add_library(plugin SHARED plugin.c)
target_link_libraries(plugin PRIVATE scale-model)

add_executable(app app.c)
target_link_libraries(app PRIVATE shift plugin)
