# A project of its own, as yours would be. docs/cmake.md says how to build it.
cmake_minimum_required(VERSION 3.21)
project(QuenchExamples C CXX)

set(CLASSIFIER_MODEL "" CACHE FILEPATH "build/demo/resnet18.onnx, which `make demo` writes")
set(YUNET_MODEL "" CACHE FILEPATH "face_detection_yunet_2023mar_int8.onnx, from the OpenCV Zoo")
if(NOT CLASSIFIER_MODEL AND NOT YUNET_MODEL)
    message(FATAL_ERROR "Set CLASSIFIER_MODEL, YUNET_MODEL or both to an ONNX file")
endif()

set(CMAKE_CXX_STANDARD 20)
find_package(Quench REQUIRED)
add_subdirectory(../picture picture)

if(CLASSIFIER_MODEL)
    quench_add_model(imagenet MODEL "${CLASSIFIER_MODEL}" PIXELS rgb PRESET imagenet)
    add_executable(classifier classifier.cpp)
    target_link_libraries(classifier PRIVATE imagenet quench_picture)
endif()

if(YUNET_MODEL)
    quench_add_model(yunet MODEL "${YUNET_MODEL}" SHAPES input=1,3,256,320 PIXELS rgb BGR)
    add_executable(face_detector face_detector.cpp)
    target_link_libraries(face_detector PRIVATE yunet quench_picture)
endif()
