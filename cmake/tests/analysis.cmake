# The programs that measure code analysis against the truth. They run x86-64 code.
if(TARGET jitlens_internals AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(programs ${PROJECT_SOURCE_DIR}/tests/programs)
    add_executable(hide_tables ${programs}/hide_tables.c)
    add_executable(single_step ${programs}/single_step.c ${programs}/random_code.c)
    foreach(name hide_tables single_step)
        jitlens_compile_settings(${name})
        target_link_libraries(${name} PRIVATE jitlens_internals)
        set_target_properties(${name} PROPERTIES
                              RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    endforeach()
endif()
