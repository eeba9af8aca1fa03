/*
 * A program written for version 1.0. Never change it: with the header beside it and with today's,
 * it must go on compiling, linking and writing the same functions.
 */
#include <jitlens.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %s\n", #condition, jitlens_error()), exit(1)))

static const unsigned char code[1024];

static const char *keep_name(void *context, const char *symbol, size_t offset)
{
    return context || offset ? symbol : NULL;
}

static void register_described(struct jitlens_agent *agent)
{
    const struct jitlens_line lines[] = {{0, 10, 1, NULL}, {8, 20, 2, "inner.src"}};
    const struct jitlens_inline inlines[] = {{8, 8, "inner", NULL, 11}};
    const struct jitlens_unwind_row rows[] = {{4, 0, 32, {[JITLENS_X86_RBP] = 16}},
                                              {8, JITLENS_ROW_FROM_FRAME_POINTER, 16, {0}}};
    struct jitlens_function functions[] = {
        {.struct_size = sizeof *functions,
         .name = "described",
         .code = code + 256,
         .size = 32,
         .tier = JITLENS_TIER_OPTIMISED,
         .module = "module",
         .file = "outer.src",
         .lines = lines,
         .line_count = 2,
         .inlines = inlines,
         .inline_count = 1,
         .rows = rows,
         .row_count = 2},
        {.struct_size = sizeof *functions,
         .name = "framed",
         .code = code + 512,
         .size = 16,
         .room = 128,
         .tier = JITLENS_TIER_BASELINE,
         .flags = JITLENS_KEEPS_FRAME_POINTER},
        {.struct_size = sizeof *functions,
         .name = "frameless",
         .code = code + 768,
         .size = 8,
         .room = 128,
         .tier = JITLENS_TIER_STUB,
         .flags = JITLENS_FRAMELESS},
    };
    EXPECT(jitlens_unwind_room(&functions[0], &functions[0].room) == JITLENS_OK);
    EXPECT(jitlens_register_functions(agent, functions, 3) == JITLENS_OK);
}

static int append_bytes(void *text, const void *bytes, size_t size)
{
    if (strlen(text) + size >= 256)
        return 1;
    strncat(text, bytes, size);
    return 0;
}

static void profile_by_hand(struct jitlens_agent *agent)
{
    struct jitlens_profiler_options options = {.struct_size = sizeof options,
                                               .clock = JITLENS_CLOCK_NONE,
                                               .flags = JITLENS_GUEST_ONLY,
                                               .rate = 100,
                                               .signal = 0,
                                               .memory_limit = 1 << 20,
                                               .weight_name = "fuel"};
    const struct jitlens_frame frames[] = {
        {sizeof *frames, "named", "module", "named.src", NULL, 3, JITLENS_TIER_INTERPRETED},
        {.struct_size = sizeof *frames, .address = code + 266}};
    struct jitlens_sample sample = {sizeof sample, frames, 2, JITLENS_SAMPLE_INCOMPLETE, 42};
    struct jitlens_profiler_counts counts = {.struct_size = sizeof counts};
    struct jitlens_profiler *profiler, *second;
    char text[256] = "";
    EXPECT(jitlens_profiler_start(agent, &options, &profiler) == JITLENS_OK);
    EXPECT(jitlens_profiler_start(agent, NULL, &second) == JITLENS_BUSY);
    struct jitlens_marker marker = {sizeof marker, "call", jitlens_profiler_time(profiler), 0};
    EXPECT(jitlens_profiler_sample(profiler, &sample) == JITLENS_OK);
    EXPECT(jitlens_profiler_mark(profiler, &marker) == JITLENS_OK);
    EXPECT(jitlens_profiler_stop(profiler) == JITLENS_OK);
    EXPECT(jitlens_profiler_count(profiler, &counts) == JITLENS_OK);
    EXPECT(counts.memory > 0 && counts.samples == 1);
    EXPECT(!counts.complete && !counts.unnamed && !counts.merged && !counts.lost);
    EXPECT(jitlens_profiler_save(profiler, JITLENS_FORMAT_FIREFOX, "profile.json") == JITLENS_OK);
    EXPECT(jitlens_profiler_write(profiler, JITLENS_FORMAT_FOLDED, append_bytes, text) ==
           JITLENS_OK);
    EXPECT(strstr(text, ";[incomplete: ") && strstr(text, "];described;inner;named 42\n"));
    jitlens_profiler_close(profiler);
}

int main(void)
{
    struct jitlens_options options = {
        .struct_size = sizeof options,
        .flags = JITLENS_IGNORE_ENVIRONMENT | JITLENS_REMEMBER | JITLENS_MOVABLE,
        .directory = ".",
    };
    struct jitlens_elf elf = {
        .struct_size = sizeof elf, .image = code, .image_size = sizeof code, .rename = keep_name};
    struct jitlens_agent *agent;
    EXPECT(jitlens_version() >= JITLENS_VERSION && jitlens_version() / 10000 == 1);
    EXPECT(jitlens_open(&options, &agent) == JITLENS_OK);
    EXPECT(jitlens_is_active(agent) && jitlens_outputs(agent) == 0);

    EXPECT(jitlens_register(agent, "plain", code, 4) == JITLENS_OK);
    EXPECT(jitlens_register(agent, "freed", code + 16, 4) == JITLENS_OK);
    register_described(agent);
    EXPECT(jitlens_move(agent, code, code + 32) == JITLENS_OK);
    EXPECT(jitlens_move(agent, code, code + 32) == JITLENS_NOT_FOUND);
    EXPECT(jitlens_unregister(agent, code + 16, 4) == JITLENS_OK);
    EXPECT(jitlens_register_elf(agent, &elf) == JITLENS_INVALID);
    EXPECT(strlen(jitlens_error()) > 0 && strlen(jitlens_status_text(JITLENS_INVALID)) > 0);

    profile_by_hand(agent);
    EXPECT(jitlens_enable(agent, JITLENS_JITDUMP) == JITLENS_OK);
    EXPECT(jitlens_replay(agent, JITLENS_PERFMAP | JITLENS_JITDUMP) == JITLENS_OK);
    EXPECT(jitlens_disable(agent, JITLENS_JITDUMP | JITLENS_VTUNE | JITLENS_GDB) == JITLENS_OK);
    jitlens_close(agent);
    return 0;
}
