# A file in tests/unit, tests/e2e or tests/extended is a test: nothing needs listing here.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(JITLENS_PYTEST NAMES pytest-3 pytest HINTS /usr/bin REQUIRED)

file(GLOB unit_helpers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/helpers/*.c)
file(GLOB unit_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/test_*.c)
add_library(unit_support INTERFACE)
target_link_libraries(unit_support INTERFACE jitlens_internals PkgConfig::CMOCKA)
target_include_directories(unit_support INTERFACE ${PROJECT_SOURCE_DIR}/tests/unit)
if(unit_helpers)
    add_library(unit_helpers STATIC ${unit_helpers})
    jitlens_compile_settings(unit_helpers)
    target_include_directories(unit_helpers PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit)
    target_link_libraries(unit_helpers PUBLIC jitlens_internals PkgConfig::CMOCKA)
    target_link_libraries(unit_support INTERFACE unit_helpers)
endif()

foreach(source IN LISTS unit_tests)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    jitlens_compile_settings(${name})
    target_link_libraries(${name} PRIVATE unit_support)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    add_test(NAME unit/${name} COMMAND ${name})
    set_tests_properties(unit/${name} PROPERTIES LABELS unit TIMEOUT 300)
endforeach()

# These mostly compile and compute, so they can give way to a test that records.
set(background_tests test_code_analysis test_fuzz test_install test_library_platforms)

foreach(suite e2e extended)
    file(GLOB scripts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${suite}/test_*.py)
    foreach(script IN LISTS scripts)
        get_filename_component(name ${script} NAME_WE)
        set(command ${JITLENS_PYTEST} -q ${script})
        if(name IN_LIST background_tests)
            list(PREPEND command nice)
        endif()
        add_test(NAME ${suite}/${name} COMMAND ${command} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
        set_tests_properties(${suite}/${name} PROPERTIES LABELS ${suite} TIMEOUT 900 ENVIRONMENT
                             "JITLENS_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
    endforeach()
endforeach()

# A guest counts its emulator's waits for a CPU as its own CPU time. So guests run one at a time,
# and first, beside the background tests. The longest of the rest follow, so that no core idles.
list(TRANSFORM background_tests PREPEND extended/)
set_tests_properties(extended/test_arm64 extended/test_guests PROPERTIES COST 300 TIMEOUT 1800
                     RESOURCE_LOCK emulator)
set_tests_properties(${background_tests} PROPERTIES COST 200 TIMEOUT 1800)
set_tests_properties(extended/test_java extended/test_viewer PROPERTIES COST 100)

# Test programs and benchmarks with needs of their own.
file(GLOB jitlens_test_parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/tests/*.cmake)
foreach(part IN LISTS jitlens_test_parts)
    include(${part})
endforeach()
