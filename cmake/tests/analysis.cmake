# The programs that measure code analysis against the truth.
foreach(name hide_tables)
    add_executable(${name} ${PROJECT_SOURCE_DIR}/tests/programs/${name}.c)
    jitlens_compile_settings(${name})
    target_link_libraries(${name} PRIVATE jitlens_internals)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
