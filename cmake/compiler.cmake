# jitlens_compile_settings(TARGET): the language, warnings and sanitizers of all our own code.
function(jitlens_compile_settings target)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS ON)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64
                               JITLENS_VERSION_TEXT="${PROJECT_VERSION}")
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src
                               ${PROJECT_SOURCE_DIR}/include)
    target_compile_options(${target} PRIVATE
        -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wstrict-prototypes
        -Wmissing-prototypes -Wvla -Wformat=2 -Wundef -Wwrite-strings -Wno-missing-field-initializers
        $<$<BOOL:${JITLENS_WERROR}>:-Werror>)
    if(JITLENS_SANITIZE)
        target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=${JITLENS_SANITIZE}
                               -fno-sanitize-recover=all -fno-omit-frame-pointer)
        target_link_options(${target} PUBLIC -fsanitize=${JITLENS_SANITIZE})
    endif()
endfunction()

# jitlens_sources(VARIABLE FOLDER...): every C file in those folders of src/.
function(jitlens_sources variable)
    list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
    set(${variable} ${sources} PARENT_SCOPE)
endfunction()
