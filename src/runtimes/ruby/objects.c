#include "runtimes/ruby/objects.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    MAX_STRING = 4096, /* a longer one is cut */
    STRING_LENGTH = 16,
    STRING_TEXT = 24,
    STRING_IS_APART = 1 << 13,
    SHORT_STRING_SHIFT = 14,
    SHORT_STRING_MASK = 0x1f,
    ARRAY_IS_EMBEDDED = 1 << 13,
    ARRAY_LENGTH_SHIFT = 15,
    EMBEDDED_ELEMENTS = 16
};

struct jl_ruby_slot jl_ruby_slot(struct jl_sampled_memory *memory, uint64_t value)
{
    struct jl_ruby_slot slot;
    return value > JL_RUBY_LAST_SPECIAL && value % WORD == 0 &&
                   jl_sampled_read(memory, value, &slot, sizeof slot)
               ? slot
               : (struct jl_ruby_slot){0};
}

char *jl_ruby_string(const struct jl_ruby_layout *layout, struct jl_sampled_memory *memory,
                     uint64_t value)
{
    struct jl_ruby_slot slot = jl_ruby_slot(memory, value);
    if (!jl_ruby_has_type(&slot, JL_RUBY_STRING))
        return NULL;
    uint64_t length = JL_MIN(slot.words[1], (uint64_t)MAX_STRING), start = value + STRING_TEXT;
    if (slot.flags & STRING_IS_APART) {
        start = slot.words[2];
    } else if (layout->version < JL_RUBY_3_2) {
        start = value + STRING_LENGTH;
        length = slot.flags >> SHORT_STRING_SHIFT & SHORT_STRING_MASK;
    }
    char *text = jl_must_alloc(length + 1, 1);
    if (!length || jl_sampled_read(memory, start, text, length))
        return text;
    free(text);
    return NULL;
}

uint64_t jl_ruby_element(const struct jl_ruby_layout *layout, struct jl_sampled_memory *memory,
                         uint64_t array, uint64_t index)
{
    struct jl_ruby_slot slot = jl_ruby_slot(memory, array);
    uint64_t length = slot.words[1], start = slot.words[3];
    if (slot.flags & ARRAY_IS_EMBEDDED) {
        length = slot.flags >> ARRAY_LENGTH_SHIFT & (layout->version < JL_RUBY_3_2 ? 0x3 : 0x7f);
        start = array + EMBEDDED_ELEMENTS;
    }
    return jl_ruby_has_type(&slot, JL_RUBY_ARRAY) && index < length
               ? jl_sampled_word(memory, start + index * WORD)
               : 0;
}

void jl_ruby_plan_string(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                         uint8_t string, uint8_t stamp)
{
    uint8_t scratch = jl_plan_new_variable(plan);
    struct jl_plan_label has_text = jl_plan_new_label(plan), is_noted = jl_plan_new_label(plan);
    jl_plan_note(plan, string, 0, JL_RUBY_SLOT_SIZE);
    jl_plan_pick(plan, scratch, 0);
    jl_plan_and(plan, scratch, scratch, STRING_IS_APART);
    jl_plan_set(plan, string, string, STRING_TEXT);
    jl_plan_jump_if_equal(plan, scratch, JL_PLAN_ZERO, 0,
                          layout->version < JL_RUBY_3_2 ? is_noted : has_text);
    jl_plan_pick(plan, string, STRING_TEXT);
    jl_plan_bind(plan, has_text);
    jl_plan_pick(plan, scratch, STRING_LENGTH);
    jl_plan_note_with_tail(plan, string, 0, scratch);
    jl_plan_bind(plan, is_noted);
    jl_plan_mix(plan, stamp);
}
