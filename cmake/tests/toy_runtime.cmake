# A second jitlens, with one more folder and one more line in its table of runtimes. All else comes
# from the command's own objects, whose table the linker then has no need of.
if(TARGET jitlens_internals)
    set(table ${PROJECT_SOURCE_DIR}/src/runtimes/table.c)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
    file(READ ${table} table_text)
    string(REGEX REPLACE "(#define RUNTIMES[^\n]*\n)" "\\1    X(toy) \\\\\n" table_text
           "${table_text}")
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/tests/toy_table.c CONTENT "@table_text@" @ONLY)

    file(GLOB toy_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/toy_runtime/toy/*.c)
    add_executable(jitlens_with_toy ${PROJECT_SOURCE_DIR}/src/cli/main.c
                   ${PROJECT_BINARY_DIR}/tests/toy_table.c ${toy_sources})
    jitlens_compile_settings(jitlens_with_toy)
    target_link_libraries(jitlens_with_toy PRIVATE jitlens_internals)
    set_target_properties(jitlens_with_toy PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
