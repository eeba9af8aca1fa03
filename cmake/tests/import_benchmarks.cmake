# The programs behind bench/bench_import.py, bench_unwind.py and bench_workers.py.
add_executable(many_functions ${PROJECT_SOURCE_DIR}/bench/many_functions.c)
target_link_libraries(many_functions PRIVATE jitlens_static)
add_executable(replay_workers ${PROJECT_SOURCE_DIR}/bench/replay_workers.c)
target_link_libraries(replay_workers PRIVATE jitlens_internals)
set(import_benchmarks many_functions replay_workers)

pkg_check_modules(LIBUNWIND QUIET IMPORTED_TARGET libunwind-generic)
if(LIBUNWIND_FOUND AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    file(GLOB unwind_step_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/unwind_step/*.c)
    add_executable(unwind_step ${unwind_step_sources})
    target_link_libraries(unwind_step PRIVATE jitlens_internals PkgConfig::LIBUNWIND)
    list(APPEND import_benchmarks unwind_step)
endif()

foreach(target IN LISTS import_benchmarks)
    jitlens_compile_settings(${target})
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endforeach()
