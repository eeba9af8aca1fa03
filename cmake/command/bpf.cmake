# Compiles the BPF programs with clang and embeds them. As a script, this file does the embedding.
if(CMAKE_SCRIPT_MODE_FILE)
    file(READ ${OBJECT} bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    file(WRITE ${OUTPUT} "#include \"support/bpf_object.h\"\n"
         "static _Alignas(8) const unsigned char bytes[] = {${bytes}};\n"
         "const struct jl_bpf_bytes jl_${NAME}_object = {bytes, sizeof bytes};\n")
    return()
endif()

find_program(JITLENS_BPF_CLANG NAMES clang REQUIRED)
find_path(JITLENS_ASM_HEADERS asm/types.h REQUIRED)
find_path(JITLENS_BPF_HEADERS bpf/bpf_helpers.h HINTS ${JITLENS_DEPS_INCLUDE_DIRS} REQUIRED)

file(GLOB bpf_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/capture/bpf/*.h
     ${PROJECT_SOURCE_DIR}/src/arch/*/capture/*.h)
string(TOLOWER arch/${CMAKE_SYSTEM_PROCESSOR}/capture/thread.bpf.h bpf_cpu_header)

foreach(program capture/bpf/copier capture/bpf/thread_reader symbols/kernel_lookup)
    get_filename_component(name ${program} NAME)
    set(bpf_source ${PROJECT_SOURCE_DIR}/src/${program}.bpf.c)
    set(bpf_object ${PROJECT_BINARY_DIR}/${name}.bpf.o)
    set(bpf_bytes ${PROJECT_BINARY_DIR}/${name}_bytes.c)
    add_custom_command(
        OUTPUT ${bpf_bytes}
        BYPRODUCTS ${bpf_object}
        COMMAND ${JITLENS_BPF_CLANG} -target bpf -mcpu=v3 -O2 -g -Wall -Werror -fno-stack-protector
                "-DJL_CPU_BPF_HEADER=\"${bpf_cpu_header}\"" -I${PROJECT_SOURCE_DIR}/src
                -idirafter ${JITLENS_ASM_HEADERS} -idirafter ${JITLENS_BPF_HEADERS}
                -c ${bpf_source} -o ${bpf_object}
        COMMAND ${CMAKE_COMMAND} -DNAME=${name} -DOBJECT=${bpf_object} -DOUTPUT=${bpf_bytes}
                -P ${CMAKE_CURRENT_LIST_FILE}
        DEPENDS ${bpf_source} ${bpf_headers} ${PROJECT_SOURCE_DIR}/src/capture/plan.h
                ${CMAKE_CURRENT_LIST_FILE}
        COMMENT "Building the BPF program ${name}"
        VERBATIM)
    set_source_files_properties(${bpf_source} PROPERTIES HEADER_FILE_ONLY ON)
    target_sources(jitlens_internals PRIVATE ${bpf_bytes})
endforeach()
