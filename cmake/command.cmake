# The jitlens command. All but main() is also a library, which the unit tests link.
find_package(PkgConfig REQUIRED)
pkg_check_modules(JITLENS_DEPS REQUIRED IMPORTED_TARGET
                  libdw libelf sqlite3 zlib libzstd libbpf libmicrohttpd)
pkg_check_modules(JITLENS_CAPSTONE REQUIRED capstone) # only its header: it is loaded when it is used
find_library(JITLENS_ZYDIS Zydis REQUIRED)
find_library(JITLENS_IBERTY iberty REQUIRED)

jitlens_sources(jitlens_command_sources
                support trace capture target arch runtimes symbols source_maps store readers replay unwinder symbolize
                session views web check continuous events live cli)
list(REMOVE_ITEM jitlens_command_sources ${PROJECT_SOURCE_DIR}/src/cli/main.c
     ${jitlens_cpu_sources})

add_library(jitlens_internals STATIC ${jitlens_command_sources})
jitlens_compile_settings(jitlens_internals)
target_link_libraries(jitlens_internals PUBLIC jitlens_static PkgConfig::JITLENS_DEPS
                      ${JITLENS_ZYDIS} ${JITLENS_IBERTY} m)

add_executable(jitlens ${PROJECT_SOURCE_DIR}/src/cli/main.c)
jitlens_compile_settings(jitlens)
target_link_libraries(jitlens PRIVATE jitlens_internals)

# Parts of the command that need more than compiling: embedded files, optional libraries.
file(GLOB jitlens_command_parts CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/command/*.cmake)
foreach(part IN LISTS jitlens_command_parts)
    include(${part})
endforeach()
