# The libFuzzer targets. They need clang, and fuzzer-no-link among JITLENS_SANITIZE.
file(GLOB fuzz_targets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/fuzz_*.c)
file(GLOB fuzz_helpers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fuzz/*.c)
list(REMOVE_ITEM fuzz_helpers ${fuzz_targets})

if(NOT JITLENS_SANITIZE MATCHES fuzzer-no-link)
    # Compiled all the same, so that warnings and the linter reach them.
    add_library(fuzz_sources OBJECT ${fuzz_helpers} ${fuzz_targets})
    jitlens_compile_settings(fuzz_sources)
    return()
endif()

add_library(fuzz_helpers STATIC ${fuzz_helpers})
jitlens_compile_settings(fuzz_helpers)
target_link_libraries(fuzz_helpers PUBLIC jitlens_internals)
add_custom_target(fuzzers)
foreach(source IN LISTS fuzz_targets)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    jitlens_compile_settings(${name})
    target_link_libraries(${name} PRIVATE fuzz_helpers)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
endforeach()
