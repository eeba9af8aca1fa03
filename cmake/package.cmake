# The .deb. CPack also runs this as a script, on the staged files.
if(CPACK_TEMPORARY_DIRECTORY)
    file(GLOB_RECURSE pages ${CPACK_TEMPORARY_DIRECTORY}/jitlens.1)
    execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
    # Left alone, dpkg-shlibdeps would ask this machine's packages about another machine's libraries.
    if(CPACK_JITLENS_SYSROOT)
        set(work ${CPACK_TOPLEVEL_DIRECTORY}/dependencies)
        file(WRITE ${work}/debian/control "")
        file(GLOB_RECURSE command ${CPACK_TEMPORARY_DIRECTORY}/*/jitlens)
        list(FILTER command INCLUDE REGEX /bin/jitlens$)
        execute_process(
            COMMAND dpkg-architecture -a${CPACK_DEBIAN_PACKAGE_ARCHITECTURE} -c dpkg-shlibdeps -O
                    -L${CPACK_JITLENS_SYSROOT}/var/lib/dpkg/shlibs
                    -l${CPACK_JITLENS_SYSROOT}/usr/lib/${CPACK_JITLENS_TRIPLET} ${command}
            WORKING_DIRECTORY ${work} OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)
        string(REGEX REPLACE "^shlibs:Depends=(.*)\n" "\\1" CPACK_DEBIAN_PACKAGE_DEPENDS ${found})
    endif()
    return()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The jitlens authors")
set(CPACK_PACKAGE_DESCRIPTION
    "jitlens gives whole, named stacks through generated and native code.\n\
With libjitlens, a JIT tells profilers and debuggers about its code.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_FILE})
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
if(CMAKE_SYSROOT)
    set(CPACK_JITLENS_SYSROOT ${CMAKE_SYSROOT})
    set(CPACK_JITLENS_TRIPLET ${CMAKE_LIBRARY_ARCHITECTURE})
else()
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# Loaded only when they are needed, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, libdebuginfod1, libcapstone4 | libcapstone5")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
