/* The GDB JIT interface of a made-up process whose code comes and goes, and numba's names. */
#include <elf.h>

#include "symbols/demangle.h"
#include "target/code_details.h"
#include "target/gdb_interface.h"
#include "unit.h"

enum {
    BASE = 0x10000,
    CODE = 0x700000,
    PAGE = 4096,
    SLOTS = 4
};

/* A relocatable object with one function, as LLVM registers them. */
struct made_object {
    Elf64_Ehdr header;
    Elf64_Sym symbols[2];
    char names[16];
    Elf64_Shdr sections[4];
};

struct made_jit {
    struct jit_memory {
        uint32_t version, action;
        uint64_t relevant, first;
        struct made_entry {
            uint64_t next, previous, object, size;
        } entries[SLOTS];
        struct made_object objects[SLOTS];
    } memory;
    struct jl_piece piece;
    struct jl_host host;
    struct jl_placed_objects objects;
    struct jl_gdb_list list;
};

static int make_jit(void **state)
{
    struct made_jit *jit = *state = calloc(1, sizeof *jit);
    jit->memory.version = 1;
    jit->piece = (struct jl_piece){BASE, sizeof jit->memory, (unsigned char *)&jit->memory};
    jit->list.descriptor = BASE;
    return 0;
}

static int free_jit(void **state)
{
    jl_placed_objects_deinit(&((struct made_jit *)*state)->objects);
    free(*state);
    return 0;
}

static uint64_t address_of(const struct made_jit *jit, const void *field)
{
    return BASE + (uint64_t)((const char *)field - (const char *)&jit->memory);
}

/* Puts it at the head of the list. */
static void announce(struct made_jit *jit, size_t slot, const char *name, uint64_t code)
{
    struct made_object *object = &jit->memory.objects[slot];
    *object = (struct made_object){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, 1},
                   .e_type = ET_REL,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct made_object, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 1},
        .symbols[1] = {1, STT_FUNC, .st_shndx = 2, .st_value = 16, .st_size = 32},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct made_object, names),
                            .sh_size = sizeof object->names},
                     [2] = {0, SHT_NOBITS, SHF_ALLOC | SHF_EXECINSTR, code, .sh_size = 64},
                     [3] = {0, SHT_SYMTAB, .sh_offset = offsetof(struct made_object, symbols),
                            .sh_size = sizeof object->symbols, .sh_link = 1,
                            .sh_entsize = sizeof(Elf64_Sym)}}};
    memcpy(object->names + 1, name, strlen(name));
    struct made_entry *entry = &jit->memory.entries[slot];
    *entry = (struct made_entry){jit->memory.first, 0, address_of(jit, object), sizeof *object};
    jit->memory.first = address_of(jit, entry);
    if (entry->next)
        ((struct made_entry *)((char *)&jit->memory + (entry->next - BASE)))->previous =
            jit->memory.first;
}

/* What the recorder does at `now` for a sample at `time`, in the code of that address. */
static void look(struct made_jit *jit, uint64_t code, uint64_t time, uint64_t now)
{
    struct jl_memory process = {&jit->piece, 1};
    struct jl_object_look look = {&jit->objects, &process, time, now, ++jit->host.batch};
    struct jl_placed_object *placed = jl_placed_object_at(&jit->objects, code);
    if (!placed || !jl_check_object(&look, placed))
        jl_gdb_list_read(&jit->list, &look);
    placed = jl_placed_object_at(&jit->objects, code);
    size_t budget = SIZE_MAX;
    if (placed && !placed->object)
        placed->object = jl_jit_object_create(jl_object_copy(&placed->outline, &process, &budget));
}

static const char *name_at(struct made_jit *jit, uint64_t code, uint64_t time)
{
    struct jl_code_match match = jl_placed_objects_find(&jit->objects, &jit->host, code + 20, time);
    return match.code ? jl_code_name(match.code) : match.is_withdrawn ? "withdrawn" : "none";
}

static void map(struct made_jit *jit, uint64_t start, uint64_t size, uint64_t time)
{
    jl_placed_objects_note_mapping(&jit->objects, (struct jl_range){start, start + size}, time);
}

static void an_object_names_only_its_functions_from_its_sample_on(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 0, "first", CODE);
    look(jit, CODE, 100, 110);
    assert_string_equal(name_at(jit, CODE, 100), "first");
    assert_string_equal(name_at(jit, CODE - 8, 100), "none");
    assert_string_equal(name_at(jit, CODE + 28, 100), "none");
    assert_string_equal(name_at(jit, CODE, 99), "none");
}

static void a_mapping_before_the_look_withdraws_the_name(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 0, "later", CODE);
    look(jit, CODE, 100, 110);
    assert_int_equal(jl_placed_objects_settled_until(&jit->objects), 100);
    map(jit, CODE, PAGE, 105);
    assert_string_equal(name_at(jit, CODE, 100), "withdrawn");
    assert_string_equal(name_at(jit, CODE, 106), "later");
    jl_placed_objects_begin_batch(&jit->objects, 120);
    assert_int_equal(jl_placed_objects_settled_until(&jit->objects), 100);
    jl_placed_objects_begin_batch(&jit->objects, 130);
    assert_int_equal(jl_placed_objects_settled_until(&jit->objects), 131);
}

static void a_neighbour_that_merges_with_the_mapping_changes_nothing(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 0, "first", CODE);
    look(jit, CODE, 100, 110);
    map(jit, CODE, UINT64_C(2) * PAGE, 105);
    map(jit, CODE, UINT64_C(3) * PAGE, 115);
    look(jit, CODE, 120, 130);
    assert_string_equal(name_at(jit, CODE, 100), "first");
    assert_string_equal(name_at(jit, CODE, 120), "first");
}

static void a_mapping_divides_the_time_between_two_objects(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 0, "first", CODE);
    look(jit, CODE, 100, 110);
    jit->memory.first = 0;
    announce(jit, 0, "second", CODE);
    look(jit, CODE, 120, 140);
    assert_string_equal(name_at(jit, CODE, 120), "withdrawn");
    map(jit, CODE, PAGE, 130);
    assert_string_equal(name_at(jit, CODE, 100), "first");
    assert_string_equal(name_at(jit, CODE, 120), "first");
    assert_string_equal(name_at(jit, CODE, 135), "second");
    jl_placed_objects_prune(&jit->objects, 150);
    assert_int_equal(jit->objects.retired.count, 0);
    assert_string_equal(name_at(jit, CODE, 150), "second");
}

static void an_entry_that_has_left_the_list_is_gone_although_its_bytes_stay(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 0, "first", CODE);
    announce(jit, 1, "second", CODE + PAGE);
    look(jit, CODE, 100, 110);
    jit->memory.entries[1].next = 0;
    look(jit, CODE, 120, 130);
    assert_string_equal(name_at(jit, CODE, 120), "first");
    assert_string_equal(name_at(jit, CODE, 130), "none");
}

static void an_entry_at_the_tail_waits_for_a_whole_walk(void **state)
{
    struct made_jit *jit = *state;
    announce(jit, 1, "tail", CODE + PAGE);
    announce(jit, 0, "head", CODE);
    uint64_t tail = jit->memory.entries[0].next;
    jit->memory.entries[0].next = 0;
    look(jit, CODE, 100, 110);
    jit->memory.entries[0].next = tail;
    jit->memory.entries[1].next = jit->memory.first; /* and a circle ends the walk */
    look(jit, CODE + PAGE, 120, 130);
    assert_string_equal(name_at(jit, CODE + PAGE, 120), "none");
    uint64_t later = jit->list.next_whole_walk;
    look(jit, CODE + PAGE, later, later);
    assert_string_equal(name_at(jit, CODE + PAGE, later), "tail");
    assert_int_equal(jit->objects.live.count, 2);
}

static void numba_names_read_as_in_python(void **state)
{
#define TAGS "B2v1B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dEx"
    static const char *const cases[][2] = {
        {"_ZN8__main__3top" TAGS, "__main__.top"},
        {"_ZN7cpython8__main__3top" TAGS, "__main__.top (wrapper)"},
        {"cfunc._ZN8__main__3top" TAGS, "__main__.top (wrapper)"},
        {"_ZN3pkg3sum12_3clocals_3e7conv_3d" TAGS, "pkg.sum.<locals>.conv_3d"},
        {"_ZN1m12funci_c3_b3n" TAGS, "m.función"},
        {"_ZN1m6x_c3_y" TAGS, "m.x_c3_y"},
        {"_ZN3app4nameB5cxx11Ev", "app::name[abi:cxx11]"},
    };
    struct jl_arena arena = {0};
    (void)state;
    for (size_t i = 0; i < JL_COUNT_OF(cases); i++)
        assert_string_equal(jl_readable_name(&arena, cases[i][0], ""), cases[i][1]);
    jl_arena_deinit(&arena);
}

int main(void)
{
#define WITH_JIT(test) cmocka_unit_test_setup_teardown(test, make_jit, free_jit)
    const struct CMUnitTest tests[] = {
        WITH_JIT(an_object_names_only_its_functions_from_its_sample_on),
        WITH_JIT(a_mapping_before_the_look_withdraws_the_name),
        WITH_JIT(a_neighbour_that_merges_with_the_mapping_changes_nothing),
        WITH_JIT(a_mapping_divides_the_time_between_two_objects),
        WITH_JIT(an_entry_that_has_left_the_list_is_gone_although_its_bytes_stay),
        WITH_JIT(an_entry_at_the_tail_waits_for_a_whole_walk),
        cmocka_unit_test(numba_names_read_as_in_python),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
