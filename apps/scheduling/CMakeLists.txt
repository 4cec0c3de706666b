# A project of its own, as yours would be: one convolution, built three ways. docs/scheduling.md walks through it.
cmake_minimum_required(VERSION 3.28)
project(QuenchScheduling C CXX)
set(CMAKE_CXX_STANDARD 20)

set(LAYER "" CACHE PATH "The folder that write_layer.py wrote")
if(NOT LAYER)
    message(FATAL_ERROR "Run write_layer.py FOLDER, and set LAYER to that folder")
endif()

find_package(Quench REQUIRED)
quench_add_model(by_hand MODEL "${LAYER}/layer.onnx" TARGETS host)

quench_add_schedule(my_schedule my_schedule.cpp)
quench_add_model(by_me MODEL "${LAYER}/layer.onnx" TARGETS host SCHEDULE my_schedule KNOBS winograd=0)

find_package(HalideHelpers REQUIRED)
add_halide_library(
    by_generator FROM Quench::generators GENERATOR QLinearConv
    PARAMS "inputs=uint8[1,56,56,64] x, float x_scale: {0.02}, uint8 x_zero: {128},\
            int8[64,64,3,3] w, float w_scale: {0.001}, int8 w_zero: {0}, float y_scale: {0.05}, uint8 y_zero: {128}"
           "attributes=pads: [1,1,1,1], channels_last: 1"
           "bind=w:${LAYER}/weights.npy"
    DEPENDS "${LAYER}/weights.npy")

add_executable(compare compare.cpp)
target_link_libraries(compare PRIVATE by_hand by_me by_generator)
