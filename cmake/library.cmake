# libjitlens: static, shared, and as a pair of files to drop into any build. It needs libc alone.
find_package(Threads REQUIRED)
set(jitlens_library_folders base formats unwind agent profile builtin library)
jitlens_sources(jitlens_library_sources ${jitlens_library_folders})
# The steps, the analysis and the folders inside a CPU's folder belong to the command.
file(GLOB jitlens_cpu_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/arch/*.c
     ${PROJECT_SOURCE_DIR}/src/arch/*/*.c)
list(FILTER jitlens_cpu_sources EXCLUDE REGEX "/src/arch/(steps|analysis)/")
list(APPEND jitlens_library_sources ${jitlens_cpu_sources})

add_library(jitlens_objects OBJECT ${jitlens_library_sources})
jitlens_compile_settings(jitlens_objects)
set_target_properties(jitlens_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)
target_compile_options(jitlens_objects PRIVATE -ffunction-sections -fdata-sections
                       $<$<PLATFORM_ID:Linux>:-fno-plt>)

foreach(output PERFMAP JITDUMP VTUNE GDB PROFILER)
    option(JITLENS_WITH_${output} "Build the library's ${output} output" ON)
    if(NOT JITLENS_WITH_${output})
        target_compile_definitions(jitlens_objects PRIVATE JITLENS_NO_${output})
    endif()
endforeach()

add_library(jitlens_static STATIC $<TARGET_OBJECTS:jitlens_objects>)
add_library(jitlens_shared SHARED $<TARGET_OBJECTS:jitlens_objects>)
add_library(jitlens::static ALIAS jitlens_static)
add_library(jitlens::shared ALIAS jitlens_shared)
foreach(kind static shared)
    set_target_properties(jitlens_${kind} PROPERTIES OUTPUT_NAME jitlens EXPORT_NAME ${kind})
    target_include_directories(jitlens_${kind} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(jitlens_${kind} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    if(JITLENS_SANITIZE)
        target_link_options(jitlens_${kind} PUBLIC -fsanitize=${JITLENS_SANITIZE})
    endif()
endforeach()

set_target_properties(jitlens_shared PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT APPLE)
    set(jitlens_exports ${PROJECT_SOURCE_DIR}/src/library/exports.map)
    set_target_properties(jitlens_shared PROPERTIES LINK_DEPENDS ${jitlens_exports})
    # The list names the debugger's symbols even when that output is compiled out.
    target_link_options(jitlens_shared PRIVATE LINKER:--version-script=${jitlens_exports}
                        LINKER:--gc-sections
                        $<$<NOT:$<BOOL:${JITLENS_WITH_GDB}>>:LINKER:--undefined-version>)
endif()

set(jitlens_pair ${PROJECT_BINARY_DIR}/single/jitlens.c ${PROJECT_BINARY_DIR}/single/jitlens.h)
list(TRANSFORM jitlens_library_folders REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.h"
     OUTPUT_VARIABLE jitlens_header_patterns)
file(GLOB_RECURSE jitlens_library_headers ${jitlens_header_patterns} ${PROJECT_SOURCE_DIR}/src/arch/*.h)
add_custom_command(OUTPUT ${jitlens_pair}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUT=${PROJECT_BINARY_DIR}/single
            -DVERSION=${PROJECT_VERSION} "-DSOURCES=${jitlens_library_sources}"
            -P ${PROJECT_SOURCE_DIR}/cmake/join_sources.cmake
    DEPENDS ${jitlens_library_sources} ${jitlens_library_headers}
            ${PROJECT_SOURCE_DIR}/include/jitlens.h ${PROJECT_SOURCE_DIR}/cmake/join_sources.cmake
    COMMENT "Joining the library into single/jitlens.c" VERBATIM)
add_custom_target(jitlens_single ALL DEPENDS ${jitlens_pair})

if(jitlens_is_top_level)
    include(${PROJECT_SOURCE_DIR}/examples/examples.cmake)
endif()
