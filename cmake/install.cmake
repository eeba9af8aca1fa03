# What "make install" and "make package" deliver. The installed tree can be moved as a whole.
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(generated ${PROJECT_BINARY_DIR}/packaging)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/jitlens)

install(TARGETS jitlens_static jitlens_shared EXPORT jitlensTargets)
install(FILES ${PROJECT_SOURCE_DIR}/include/jitlens.h TYPE INCLUDE)
install(FILES ${jitlens_pair} DESTINATION ${CMAKE_INSTALL_DATADIR}/jitlens)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)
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
    return()
endif()

install(TARGETS jitlens)

# These come from the command's own help, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
    set(manuals jitlens.1 jitlens.bash _jitlens)
    list(TRANSFORM manuals REPLACE "(.+)" "${packaging}/\\1.in" OUTPUT_VARIABLE templates)
    list(TRANSFORM manuals PREPEND ${generated}/)
    add_custom_command(OUTPUT ${manuals}
        COMMAND ${packaging}/make-manuals $<TARGET_FILE:jitlens> ${generated}
        DEPENDS jitlens ${packaging}/make-manuals ${packaging}/manuals.awk ${templates}
        COMMENT "Writing the man page and completions" VERBATIM)
    add_custom_target(jitlens_manuals ALL DEPENDS ${manuals})
    install(FILES ${generated}/jitlens.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
    install(FILES ${generated}/jitlens.bash RENAME jitlens
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
    # Debian's zsh looks in one folder under /usr, and in another under /usr/local.
    install(CODE "
        set(zsh_folder site-functions)
        if(EXISTS /etc/debian_version AND CMAKE_INSTALL_PREFIX MATCHES \"/usr/?$\")
            set(zsh_folder vendor-completions)
        endif()
        file(INSTALL \"${generated}/_jitlens\"
             DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder}\")")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The jitlens authors")
set(CPACK_PACKAGE_DESCRIPTION
    "jitlens gives whole, named stacks through generated and native code.\n\
With libjitlens, a JIT tells profilers and debuggers about its code.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Loaded only when they are needed, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, libdebuginfod1")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
