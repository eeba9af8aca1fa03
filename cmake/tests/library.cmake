# The library's portable suite, and the programs that put it in front of real consumers.
if(NOT TARGET toy_jit)
    return()
endif()

function(jitlens_library_test_program name)
    add_executable(${name} ${ARGN})
    jitlens_compile_settings(${name})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

file(GLOB library_cases CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/library/*.c)
jitlens_library_test_program(library_tests ${library_cases})
target_link_libraries(library_tests PRIVATE toy_jit)
target_link_options(library_tests PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=strdup)

jitlens_library_test_program(library_client ${PROJECT_SOURCE_DIR}/tests/programs/library_client.c)
target_link_libraries(library_client PRIVATE jitlens_static)

jitlens_library_test_program(two_copies ${PROJECT_SOURCE_DIR}/tests/programs/two_copies.c)
target_link_libraries(two_copies PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

jitlens_library_test_program(register_cost ${PROJECT_SOURCE_DIR}/bench/register_cost.c)
target_link_libraries(register_cost PRIVATE jitlens_shared ${CMAKE_DL_LIBS})

# Static names that are fine in files of their own can clash in the joined one.
add_library(joined_library OBJECT ${PROJECT_BINARY_DIR}/single/jitlens.c)
add_dependencies(joined_library jitlens_single)
target_compile_options(joined_library PRIVATE -O0 -g0 -Wall $<$<BOOL:${JITLENS_WERROR}>:-Werror>)

jitlens_library_test_program(builtin_cost ${PROJECT_SOURCE_DIR}/bench/builtin_cost.c)
target_link_libraries(builtin_cost PRIVATE toy_jit)

jitlens_library_test_program(profiled_host ${PROJECT_SOURCE_DIR}/tests/programs/profiled_host.c)
target_link_libraries(profiled_host PRIVATE jitlens_shared Threads::Threads ${CMAKE_DL_LIBS})
