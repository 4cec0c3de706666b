# Nothing refers to the files in operators/, which register themselves, so users link the whole archive.
quench_add_component(quench_importer_archive)
target_link_libraries(quench_importer_archive PRIVATE quench_graph ONNX::onnx)

add_library(quench_importer INTERFACE)
target_link_libraries(quench_importer INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,quench_importer_archive>" quench_graph)
