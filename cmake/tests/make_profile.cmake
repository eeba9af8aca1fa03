# Writes the made-up profiles of tests/harness/profiles.py.
if(TARGET jitlens_internals)
    add_executable(make_profile ${PROJECT_SOURCE_DIR}/tests/programs/make_profile.c)
    jitlens_compile_settings(make_profile)
    target_link_libraries(make_profile PRIVATE jitlens_internals)
    set_target_properties(make_profile PROPERTIES
                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
