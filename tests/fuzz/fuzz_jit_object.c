/*
 * The input is a process's memory, which begins with a descriptor of the GDB JIT interface. In
 * place of its action that has the size of a .wasm file, which is the end of the input.
 */
#include "fuzz.h"
#include "target/code_details.h"
#include "target/gdb_interface.h"

enum {
    BASE = 0x10000,
    BUDGET = 1 << 22,
    ADDRESSES_IN_SECTION = 48,
    MAX_OBJECTS = 4
};

static void ask_about(struct jl_jit_object *object, uint64_t address)
{
    struct jl_symbol function;
    struct jl_source_frame frames[4];
    struct jl_rule rule;
    if (jl_jit_object_function(object, address, &function)) {
        FUZZ_CHECK(address - function.start < function.size);
        fuzz_read_text(function.name);
    }
    size_t count = jl_jit_object_source_at(object, address, frames, JL_COUNT_OF(frames));
    FUZZ_CHECK(count <= JL_COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        fuzz_read_text(frames[i].function);
        fuzz_read_text(frames[i].function_file);
        fuzz_read_text(frames[i].file);
    }
    jl_jit_object_is_approximate(object, address);
    if (jl_jit_object_rule(object, &jl_cpu_x86_64, address, &rule))
        fuzz_step(&jl_cpu_x86_64, &rule, jl_cursor_over(frames, 0));
}

static void fuzz_object(const struct jl_memory *process, struct jl_placed_object *placed,
                        const struct jl_wasm_file *file)
{
    struct jl_object_outline outline;
    size_t budget = BUDGET;
    bool is_there =
        jl_object_outline_read(&outline, process, placed->outline.address, placed->outline.size);
    struct jl_elf *elf = is_there ? jl_object_copy(&outline, process, &budget) : NULL;
    placed->object = elf ? jl_jit_object_create(elf) : NULL;
    if (elf && jl_jit_object_needs_module(placed->object) &&
        jl_jit_object_is_compiled_from(placed->object, file))
        jl_jit_object_add_module(placed->object, file);
    for (size_t i = 0; elf && i < JL_MIN(outline.code.count, 4); i++)
        for (uint64_t step = 0; step < ADDRESSES_IN_SECTION; step++)
            ask_about(placed->object, outline.code.items[i].start + 13 * step);
    jl_object_outline_deinit(&outline);
}

/* A mapping over each section, at times on either side of the look. */
static void replace_code(struct jl_placed_objects *objects, struct jl_range code, uint64_t time)
{
    struct jl_host host = {0};
    jl_placed_objects_note_mapping(objects, code, time);
    for (uint64_t asked = 0; asked < 40; asked += 5) {
        struct jl_generated_code *found =
            jl_placed_objects_find(objects, &host, code.start, asked).code;
        if (found)
            fuzz_read_text(jl_code_name(found));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t head[2] = {0};
    struct jl_piece all = {BASE, size, data};
    struct jl_memory process = {&all, 1};
    if (!jl_memory_read(&process, BASE, head, sizeof head))
        return 0;
    struct jl_wasm_file file;
    size_t file_size = JL_MIN(head[1], size);
    jl_wasm_file_parse(&file, data + size - file_size, file_size);

    struct jl_placed_objects objects = {0};
    struct jl_gdb_list list = {BASE};
    jl_gdb_list_read(&list, &(struct jl_object_look){&objects, &process, 10, 20, 1});
    for (size_t i = 0; i < JL_MIN(objects.live.count, MAX_OBJECTS); i++)
        fuzz_object(&process, objects.live.items[i], &file);
    for (size_t i = 0; i < JL_MIN(objects.live.count, MAX_OBJECTS); i++)
        if (objects.live.items[i]->outline.code.count)
            replace_code(&objects, objects.live.items[i]->outline.code.items[0], 15 + 10 * i);
    jl_gdb_list_read(&list, &(struct jl_object_look){&objects, &process, 30, 35, 2});
    jl_placed_objects_prune(&objects, 32);
    jl_placed_objects_deinit(&objects);
    jl_wasm_file_deinit(&file);
    return 0;
}
