# libjitlens, static and shared. It needs libc alone.
find_package(Threads REQUIRED)
jitlens_sources(jitlens_library_sources base formats agent unwind profile builtin)

add_library(jitlens_objects OBJECT ${jitlens_library_sources})
jitlens_compile_settings(jitlens_objects)
set_target_properties(jitlens_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)

add_library(jitlens_static STATIC $<TARGET_OBJECTS:jitlens_objects>)
set_target_properties(jitlens_static PROPERTIES OUTPUT_NAME jitlens)
target_link_libraries(jitlens_static PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
