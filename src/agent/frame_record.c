#include "agent/frame_record.h"

#include "base/array.h"
#include "formats/eh_frame.h"

struct row_stream {
    struct jl_buffer *out;
    enum jl_arch arch;
    uint32_t code_size;
    struct jitlens_unwind_row latest;
};

static void stream_row(struct row_stream *stream, uint32_t offset, struct jitlens_unwind_row row)
{
    row.offset = stream->latest.offset;
    if (offset >= stream->code_size || memcmp(&row, &stream->latest, sizeof row) == 0)
        return;
    row.offset = offset;
    jl_eh_put_row(stream->out, stream->arch, &stream->latest, &row);
    stream->latest = row;
}

static bool x86_code_has(const struct row_stream *stream, const unsigned char *code, uint32_t at,
                         const char *bytes)
{
    size_t length = strlen(bytes);
    return at + length <= stream->code_size && memcmp(code + at, bytes, length) == 0;
}

/* Returns the prologue's length. */
static uint32_t stream_x86_prologue(struct row_stream *stream, const unsigned char *code)
{
    uint32_t at = x86_code_has(stream, code, 0, "\xf3\x0f\x1e\xfa") ? 4 : 0; /* endbr64 */
    /* push rbp, and the two encodings of mov rbp, rsp */
    if (!x86_code_has(stream, code, at, "\x55\x48\x89\xe5") &&
        !x86_code_has(stream, code, at, "\x55\x48\x8b\xec"))
        return 0;
    stream_row(stream, at + 1,
               (struct jitlens_unwind_row){.frame_size = 16, .saved[JITLENS_X86_RBP] = 16});
    return at + 4;
}

/*
 * Nothing is decoded. A byte that only looks like a ret is inside an instruction, where its row is
 * never looked up, unless it is the last byte of a call.
 */
static void stream_x86_rows(struct row_stream *stream, const unsigned char *code)
{
    enum {
        RET = 0xc3,
        POP_RBP = 0x5d,
        LEAVE = 0xc9,
        CALL = 0xe8
    };
    const struct jitlens_unwind_row body = {
        .flags = JITLENS_ROW_FROM_FRAME_POINTER, .frame_size = 16, .saved[JITLENS_X86_RBP] = 16};
    uint32_t at = stream_x86_prologue(stream, code);
    stream_row(stream, at, body);
    for (at++; at < stream->code_size; at++) {
        if (code[at] != RET || (code[at - 1] != POP_RBP && code[at - 1] != LEAVE))
            continue;
        bool may_end_call = at >= 4 && code[at - 4] == CALL && at + 1 < stream->code_size;
        if (!may_end_call) {
            stream_row(stream, at, *jl_eh_row_at_entry(JL_ARCH_X86_64));
            stream_row(stream, at + 1, body);
        }
    }
}

/* What one AArch64 instruction does to the frame. */
struct arm_effect {
    int32_t stack_growth;
    enum {
        ARM_NO_EFFECT,
        ARM_STORES_RECORD,
        ARM_LOADS_RECORD,
        ARM_POINTS_AT_RECORD,
        ARM_SIGNS,
        ARM_AUTHENTICATES,
        ARM_BRANCHES
    } kind;
    int32_t record_offset; /* from sp: after a store's write-back, and before a load's */
};

static struct arm_effect arm_pair_effect(uint32_t word)
{
    bool is_load = word >> 22 & 1, writes_back = word >> 23 & 1;
    bool is_record = (word & 0x04007c1f) == (JITLENS_ARM_LR << 10 | JITLENS_ARM_FP);
    int32_t offset = (int32_t)((word >> 15 & 0x7f) ^ 0x40) * 8 - 0x200;
    struct arm_effect effect = {.stack_growth = writes_back ? -offset : 0};
    if (is_record) {
        effect.kind = is_load ? ARM_LOADS_RECORD : ARM_STORES_RECORD;
        effect.record_offset = writes_back ? 0 : offset;
    }
    return effect;
}

static struct arm_effect arm_effect_at(const unsigned char *code, uint32_t at)
{
    uint32_t word = (uint32_t)code[at] | (uint32_t)code[at + 1] << 8 |
                    (uint32_t)code[at + 2] << 16 | (uint32_t)code[at + 3] << 24;
    int32_t immediate = (int32_t)((word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0));
    if ((word & 0xfe0003e0) == 0xa80003e0 || (word & 0xfe0003e0) == 0x6c0003e0)
        return arm_pair_effect(word);      /* stp or ldp of x or d registers, at sp */
    if ((word & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #immediate */
        return (struct arm_effect){.stack_growth = word >> 30 & 1 ? immediate : -immediate};
    if ((word & 0xff8003ff) == 0x910003fd) /* add x29, sp, #immediate */
        return (struct arm_effect){.kind = ARM_POINTS_AT_RECORD, .record_offset = immediate};
    if ((word & ~0x40u) == 0xd503233f) /* paciasp, pacibsp */
        return (struct arm_effect){.kind = ARM_SIGNS};
    if ((word & ~0x40u) == 0xd50323bf) /* autiasp, autibsp */
        return (struct arm_effect){.kind = ARM_AUTHENTICATES};
    if ((word & 0x7c000000) == 0x14000000 || (word & 0xfe000000) == 0xd6000000)
        return (struct arm_effect){.kind = ARM_BRANCHES}; /* b, bl; br, blr, ret */
    return (struct arm_effect){.kind = ARM_NO_EFFECT};
}

static void arm_apply_effect(struct jitlens_unwind_row *row, struct arm_effect effect)
{
    row->frame_size += (uint32_t)effect.stack_growth;
    if (effect.kind == ARM_STORES_RECORD) {
        row->saved[JITLENS_ARM_FP] = row->frame_size - (uint32_t)effect.record_offset;
        row->saved[JITLENS_ARM_LR] = row->saved[JITLENS_ARM_FP] - 8;
    } else if (effect.kind == ARM_POINTS_AT_RECORD) {
        row->flags |= JITLENS_ROW_FROM_FRAME_POINTER;
        row->frame_size -= (uint32_t)effect.record_offset;
    } else if (effect.kind == ARM_SIGNS) {
        row->flags |= JITLENS_ROW_RETURN_IS_SIGNED;
    } else if (effect.kind == ARM_AUTHENTICATES) {
        row->flags &= ~(uint32_t)JITLENS_ROW_RETURN_IS_SIGNED;
    }
}

static uint32_t arm_prologue_length(const unsigned char *code, uint32_t size)
{
    enum {
        LONGEST_PROLOGUE = 24 * 4
    };
    bool is_stored = false;
    for (uint32_t at = 0; at + 4 <= JL_MIN(size, LONGEST_PROLOGUE); at += 4) {
        struct arm_effect effect = arm_effect_at(code, at);
        is_stored |= effect.kind == ARM_STORES_RECORD;
        if (effect.kind == ARM_POINTS_AT_RECORD || effect.kind == ARM_BRANCHES)
            return is_stored && effect.kind == ARM_POINTS_AT_RECORD ? at + 4 : 0;
    }
    return 0;
}

static void stream_arm_rows(struct row_stream *stream, const unsigned char *code)
{
    struct jitlens_unwind_row body = {0}, row = {0};
    uint32_t at = 0, prologue_length = arm_prologue_length(code, stream->code_size);
    for (; at < prologue_length; at += 4) {
        arm_apply_effect(&body, arm_effect_at(code, at));
        stream_row(stream, at + 4, body);
    }
    if (!prologue_length) {
        body = (struct jitlens_unwind_row){.flags = JITLENS_ROW_FROM_FRAME_POINTER,
                                           .frame_size = 16,
                                           .saved = {[JITLENS_ARM_FP] = 16, [JITLENS_ARM_LR] = 8}};
        stream_row(stream, 0, body);
    }
    for (bool is_leaving = false; at + 4 <= stream->code_size; at += 4) {
        struct arm_effect effect = arm_effect_at(code, at);
        if (effect.kind == ARM_LOADS_RECORD) {
            is_leaving = true;
            row = (struct jitlens_unwind_row){.flags = body.flags & JITLENS_ROW_RETURN_IS_SIGNED,
                                              .frame_size = body.saved[JITLENS_ARM_FP] +
                                                            (uint32_t)effect.record_offset};
        }
        if (!is_leaving)
            continue;
        arm_apply_effect(&row, effect);
        is_leaving = effect.kind != ARM_BRANCHES && (int32_t)row.frame_size >= 0;
        stream_row(stream, at + 4, is_leaving ? row : body);
    }
}

void jl_put_frame_record_rows(struct jl_buffer *out, enum jl_arch arch, const unsigned char *code,
                              uint32_t size)
{
    struct row_stream stream = {out, arch, size, *jl_eh_row_at_entry(arch)};
    if (arch == JL_ARCH_X86_64)
        stream_x86_rows(&stream, code);
    else
        stream_arm_rows(&stream, code);
}
