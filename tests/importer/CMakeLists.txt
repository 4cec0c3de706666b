target_link_libraries(test_importer PRIVATE ONNX::onnx)
target_compile_definitions(test_importer PRIVATE "QUENCH_DOCS=\"${PROJECT_SOURCE_DIR}/docs\"")
