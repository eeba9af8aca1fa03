# Prints what HotSpot's reader finds in the memory of tests/harness/made_jvm.py.
if(TARGET jitlens_internals)
    add_library(made_jvm_samples OBJECT ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_hotspot.c
                ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz.c)
    jitlens_compile_settings(made_jvm_samples)
    target_compile_definitions(made_jvm_samples PRIVATE jl_hotspot_runtime=printing_runtime)

    add_executable(walk_made_jvm ${PROJECT_SOURCE_DIR}/tests/programs/walk_made_jvm.c
                   ${PROJECT_SOURCE_DIR}/tests/fuzz/lying_process.c)
    jitlens_compile_settings(walk_made_jvm)
    target_link_libraries(walk_made_jvm PRIVATE made_jvm_samples jitlens_internals)
    set_target_properties(walk_made_jvm PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
