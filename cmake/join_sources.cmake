# cmake -DROOT=... -DOUT=... -DVERSION=... -DSOURCES=... -P join_sources.cmake
# Writes OUT/jitlens.c and OUT/jitlens.h: the whole library as two files.
cmake_minimum_required(VERSION 3.20)

# Appends a file to the property "joined", after the headers of ours that it is the first to use.
# Headers go in front of it, so an #if around an #include cannot hide one from a later file.
function(join_file path)
    get_property(is_joined GLOBAL PROPERTY "joined ${path}" SET)
    if(is_joined)
        return()
    endif()
    set_property(GLOBAL PROPERTY "joined ${path}" TRUE)

    file(READ ${path} text)
    string(REGEX MATCHALL "\n#include \"[a-z0-9_]+/[^\"]+\"" includes "\n${text}")
    foreach(include IN LISTS includes)
        string(REGEX REPLACE ".*\"(.+)\"" "${ROOT}/src/\\1" header "${include}")
        join_file(${header})
    endforeach()
    string(REGEX REPLACE "\n#include \"[^\n]+" "" text "\n${text}")
    # Our own names are hidden; those of libc must not be.
    string(REGEX REPLACE "((\n#include <[^\n]+)+)" "\nJL_SYSTEM_NAMES\\1\nJL_OWN_NAMES" text "${text}")
    file(RELATIVE_PATH name ${ROOT} ${path})
    set_property(GLOBAL APPEND_STRING PROPERTY joined "\n/* ==== ${name} ==== */\n${text}")
endfunction()

foreach(source IN LISTS SOURCES)
    join_file(${source})
endforeach()
get_property(joined GLOBAL PROPERTY joined)
file(READ ${ROOT}/LICENSE licence)

file(WRITE ${OUT}/jitlens.c "/*
libjitlens ${VERSION}, generated from its source tree. Compile it as C11, and link with -pthread.
Define JITLENS_NO_PERFMAP, JITLENS_NO_JITDUMP, JITLENS_NO_VTUNE, JITLENS_NO_GDB or
JITLENS_NO_PROFILER to leave one out.

${licence}*/
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#ifndef _FILE_OFFSET_BITS
#define _FILE_OFFSET_BITS 64
#endif
#ifndef JITLENS_VERSION_TEXT
#define JITLENS_VERSION_TEXT \"${VERSION}\"
#endif

#include \"jitlens.h\"

#pragma GCC diagnostic ignored \"-Wmissing-field-initializers\"
#pragma GCC diagnostic ignored \"-Wunused-function\"
#define JL_OWN_NAMES _Pragma(\"GCC visibility push(hidden)\")
#define JL_SYSTEM_NAMES _Pragma(\"GCC visibility pop\")
JL_OWN_NAMES
${joined}
JL_SYSTEM_NAMES
")
file(READ ${ROOT}/include/jitlens.h header)
file(WRITE ${OUT}/jitlens.h "${header}")
