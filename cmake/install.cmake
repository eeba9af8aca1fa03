# What "make install" and "make package" deliver. But for the service, the tree can be moved.
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jitlens)

install(TARGETS jitlens_static jitlens_shared EXPORT jitlensTargets)
install(FILES ${PROJECT_SOURCE_DIR}/include/jitlens.h TYPE INCLUDE)
install(FILES ${jitlens_pair} DESTINATION ${CMAKE_INSTALL_DATADIR}/jitlens)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC)

install(EXPORT jitlensTargets NAMESPACE jitlens:: DESTINATION ${cmake_folder})
write_basic_package_version_file(${generated}/jitlensConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${packaging}/jitlensConfig.cmake ${generated}/jitlensConfigVersion.cmake
        DESTINATION ${cmake_folder})

file(RELATIVE_PATH relative_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH relative_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
string(REGEX REPLACE "[^/]+" ".." pkgconfig_to_prefix ${relative_libdir}/pkgconfig)
list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE private_libraries)
configure_file(${packaging}/jitlens.pc.in ${generated}/jitlens.pc @ONLY)
install(FILES ${generated}/jitlens.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT JITLENS_COMMAND)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
    return()
endif()

install(TARGETS jitlens)

# libiberty exists only as a static library, so the command carries its notices.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
set(libiberty_source "Its source is part of GCC: https://gcc.gnu.org/.")
execute_process(COMMAND dpkg-query -W "-f=\${source:Version}" libiberty-dev
                OUTPUT_VARIABLE libiberty_version ERROR_QUIET)
if(libiberty_version AND JITLENS_IBERTY MATCHES "^/usr/lib")
    set(libiberty_source "Its source is fetched by: apt-get source libiberty=${libiberty_version}")
endif()
configure_file(${packaging}/copyright.in ${generated}/copyright @ONLY)
install(FILES ${generated}/copyright TYPE DOC)

# These come from the command's own help, so a cross build has them only with an emulator.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    set(manuals jitlens.1 jitlens.bash _jitlens)
    list(TRANSFORM manuals REPLACE "(.+)" "${packaging}/\\1.in" OUTPUT_VARIABLE templates)
    list(TRANSFORM manuals PREPEND ${generated}/)
    add_custom_command(OUTPUT ${manuals}
        COMMAND ${packaging}/make-manuals ${generated} ${CMAKE_CROSSCOMPILING_EMULATOR}
                $<TARGET_FILE:jitlens>
        DEPENDS jitlens ${packaging}/make-manuals ${packaging}/manuals.awk ${templates}
        COMMENT "Writing the man page and completions" VERBATIM)
    add_custom_target(jitlens_manuals ALL DEPENDS ${manuals})
    install(FILES ${generated}/jitlens.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${generated}/jitlens.bash RENAME jitlens
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    install(CODE "set(jitlens_zsh_completion [[${generated}/_jitlens]])")
endif()

install(CODE "set(jitlens_bindir [[${CMAKE_INSTALL_BINDIR}]])
              set(jitlens_datadir [[${CMAKE_INSTALL_DATADIR}]])
              set(jitlens_unit [[${packaging}/jitlens.service]])")
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/install_for_prefix.cmake)

include(${CMAKE_CURRENT_LIST_DIR}/package.cmake)
