find_library(EXIF_LIBRARY exif REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

quench_add_component(quench_picture)
target_link_libraries(quench_picture PUBLIC fmt::fmt PRIVATE "${EXIF_LIBRARY}" "${STB_LIBRARY}")
