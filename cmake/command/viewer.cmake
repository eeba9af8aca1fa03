# Embeds viewer/ in the command. At build time this same file runs as a script, and writes the C.
if(NOT CMAKE_SCRIPT_MODE_FILE)
    file(GLOB viewer_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/viewer/*.js
         ${PROJECT_SOURCE_DIR}/viewer/*.css ${PROJECT_SOURCE_DIR}/viewer/*.html)
    set(viewer_assets ${PROJECT_BINARY_DIR}/viewer_assets.c)
    add_custom_command(OUTPUT ${viewer_assets}
        COMMAND ${CMAKE_COMMAND} "-DFILES=${viewer_files}" -DOUTPUT=${viewer_assets}
                -P ${CMAKE_CURRENT_LIST_FILE}
        DEPENDS ${viewer_files} ${CMAKE_CURRENT_LIST_FILE}
        COMMENT "Embedding the viewer" VERBATIM)
    target_sources(jitlens_internals PRIVATE ${viewer_assets})
    return()
endif()

set(arrays "")
set(table "")
foreach(path IN LISTS FILES)
    get_filename_component(name ${path} NAME)
    string(MAKE_C_IDENTIFIER ${name} array)
    file(READ ${path} text)
    if(name MATCHES "\\.js$")
        # In the page a module is a data: URL, which nothing can be relative to. So imports become
        # bare names, which the page's import map resolves. Stack traces get the file's name.
        string(REPLACE " from \"./" " from \"" text "${text}")
        string(APPEND text "//# sourceURL=${name}\n")
    endif()
    string(HEX "${text}" bytes)
    string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
    string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}0};\n")
    string(APPEND table "    {\"${name}\", (const char *)${array}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"web/assets.h\"\n\n${arrays}\n"
                     "const struct jl_asset jl_assets[] = {\n${table}    {0, 0},\n};\n")
