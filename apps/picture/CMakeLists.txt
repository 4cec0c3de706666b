find_package(fmt REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

# The examples build this folder too, without the rest of Quench.
add_library(quench_picture STATIC picture.cpp)
target_include_directories(quench_picture PUBLIC ../..)
target_link_libraries(quench_picture PUBLIC fmt::fmt PRIVATE "${EXIF_LIBRARY}" "${STB_LIBRARY}")
