add_subdirectory(harness)
add_subdirectory(host)
add_subdirectory(picture)
add_subdirectory(quench)
