/* Where WebAssembly's code is known to have a frame. Large programs are too much for analysis. */
#include "runtimes/node/wasm_cpu.h"
#include "unit.h"

#define PROLOGUE "\x55\x48\x89\xe5\x6a\x08"
#define CALL "\xe8\x00\x00\x00\x00"
#define JUMP_BY_TABLE "\x41\xff\x24\xc2"
#define LEAVE "\x48\x8b\xe5\x5d"

enum {
    START = 0x1000
};

/* A letter for each offset: the frame is Absent, Present or Unknown. */
static const char *frames_at(struct jl_piece code, const uint8_t *offsets, size_t count,
                             bool is_return)
{
    static char letters[16];
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < count; i++) {
        struct jl_pc pc = {START + offsets[i], is_return};
        enum jl_wasm_frame frame = jl_wasm_x86_64.frame_at(code, pc, false);
        letters[i] = (char)(frame == JL_WASM_HAS_NO_FRAME ? 'A'
                            : frame == JL_WASM_HAS_FRAME  ? 'P'
                                                          : 'U');
    }
    return letters;
}

#define FRAMES_AT(text, is_return, ...)                                              \
    frames_at((struct jl_piece){START, sizeof(text), (const unsigned char *)(text)}, \
              (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}), is_return)

static void a_frame_that_is_built_first_lasts_until_the_return(void **state)
{
    (void)state;
    assert_string_equal(
        FRAMES_AT(PROLOGUE JUMP_BY_TABLE LEAVE "\xc3" CALL, false, 0, 1, 4, 6, 10, 13, 14, 15),
        "AAPPPPAP");
    assert_string_equal(FRAMES_AT(PROLOGUE CALL "\xc3", true, 11), "P");
}

static void a_tail_call_leaves_it_unknown(void **state)
{
    (void)state;
    assert_string_equal(FRAMES_AT(PROLOGUE "\x48\x8b\x6d\x00" JUMP_BY_TABLE, false, 6, 10), "PU");
    assert_string_equal(FRAMES_AT(PROLOGUE "\xff\x75\x08\xff\x75\x00\x5d\xff\xe0", false, 9, 13),
                        "PU");
}

static void code_that_begins_without_a_frame_may_even_call_without_one(void **state)
{
    (void)state;
    assert_string_equal(FRAMES_AT("\x03\xc2" CALL "\x90\xc3", false, 0, 2, 7, 8), "AUUA");
    assert_string_equal(FRAMES_AT("\x03\xc2" CALL "\x90\xc3", true, 7), "U");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_that_is_built_first_lasts_until_the_return),
        cmocka_unit_test(a_tail_call_leaves_it_unknown),
        cmocka_unit_test(code_that_begins_without_a_frame_may_even_call_without_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
