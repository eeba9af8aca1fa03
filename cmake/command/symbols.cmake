# Compressed debug data, and debuginfod where its header is installed.
find_library(JITLENS_DEFLATE deflate REQUIRED)
find_library(JITLENS_LZMA lzma REQUIRED)
target_link_libraries(jitlens_internals PUBLIC ${JITLENS_DEFLATE} ${JITLENS_LZMA})

option(JITLENS_DEBUGINFOD "Fetch debug files from the servers in DEBUGINFOD_URLS" ON)
find_path(JITLENS_DEBUGINFOD_HEADER elfutils/debuginfod.h)
if(JITLENS_DEBUGINFOD AND JITLENS_DEBUGINFOD_HEADER)
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/symbols/debuginfod.c APPEND
                 PROPERTY COMPILE_DEFINITIONS JL_HAVE_DEBUGINFOD)
endif()
