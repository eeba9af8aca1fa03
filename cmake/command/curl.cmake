# record --push. Only libcurl's header is needed here: the library is loaded when it is used.
option(JITLENS_CURL "Support record --push, if libcurl's header is found" ON)
if(JITLENS_CURL)
    pkg_check_modules(JITLENS_LIBCURL QUIET libcurl>=7.68)
    if(JITLENS_LIBCURL_FOUND)
        set_source_files_properties(${PROJECT_SOURCE_DIR}/src/continuous/http.c PROPERTIES
                                    COMPILE_DEFINITIONS JL_HAVE_CURL
                                    INCLUDE_DIRECTORIES "${JITLENS_LIBCURL_INCLUDE_DIRS}")
    endif()
endif()
