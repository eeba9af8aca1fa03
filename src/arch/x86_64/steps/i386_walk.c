#include "arch/x86_64/steps/i386_walk.h"

#include "arch/x86_64/analysis/i386.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/steps/state.h"
#include "support/must.h"

enum {
    WORD = 4,
    MAX_FUNCTION_SIZE = 64 * 1024, /* for one with no symbol */
    MAX_CACHED_FRAMES = 1 << 18,
};

struct i386_registers {
    struct jl_pc pc;
    uint32_t esp, ebp; /* 0: not known */
};

static bool read_word(const struct jl_walk *walk, uint32_t address, uint32_t *word)
{
    return jl_memory_read(walk->memory, address, word, sizeof *word);
}

static uint64_t packed(struct jl_i386_frame frame)
{
    if ((frame.depth | frame.ebp_depth) >> 24)
        frame = (struct jl_i386_frame){JL_I386_UNKNOWN};
    return 1 | (uint64_t)frame.has_lost_ebp << 1 | (uint64_t)frame.kind << 2 |
           (uint64_t)frame.depth << 8 | (uint64_t)frame.ebp_depth << 32;
}

static struct jl_i386_frame unpacked(uint64_t word)
{
    return (struct jl_i386_frame){word >> 2 & 3, (uint32_t)word >> 8, (uint32_t)(word >> 32),
                                  word >> 1 & 1};
}

/* The frame at a pc, by its function's symbol. With none, by the entry given, if that is not 0. */
static struct jl_i386_frame analyse_frame(struct jl_stepping *stepping, struct jl_pc pc,
                                          uint64_t entry)
{
    struct jl_place place = jl_space_locate(stepping->view.space, jl_pc_for_lookup(pc));
    uint64_t bias = jl_pc_for_lookup(pc) - place.linked;
    struct jl_symbol symbol = {entry - bias, entry ? MAX_FUNCTION_SIZE : 0}, named;
    struct jl_piece segment;
    if (place.kind != JL_PLACE_BINARY ||
        !jl_image_segment_at(place.binary->image, place.linked, &segment))
        return (struct jl_i386_frame){JL_I386_UNKNOWN};
    if (jl_image_symbol_at(place.binary->image, place.linked, &named))
        symbol = named;
    if (!jl_piece_holds(&segment, symbol.start, 1))
        return (struct jl_i386_frame){JL_I386_UNKNOWN};
    size_t offset = (size_t)(symbol.start - segment.address);
    struct jl_piece function = {symbol.start + bias, JL_MIN(symbol.size, segment.size - offset),
                                segment.bytes + offset};
    return jl_i386_frame_at(&function, pc);
}

static struct jl_i386_frame frame_at(struct jl_stepping *stepping, struct jl_pc pc, uint64_t entry)
{
    struct jl_map *cache = jl_i386_frame_cache(stepping);
    uint64_t key = jl_hash_pair(pc.address << 1 | pc.is_return, entry);
    uint64_t word = jl_map_get(cache, key);
    if (!word) {
        if (cache->count > MAX_CACHED_FRAMES)
            jl_map_deinit(cache);
        word = packed(analyse_frame(stepping, pc, entry));
        JL_MUST(jl_map_put(cache, key, word));
    }
    return unpacked(word);
}

bool jl_i386_lacks_frame_record(struct jl_stepping *stepping, struct jl_pc pc)
{
    struct jl_place place = jl_space_locate(stepping->view.space, jl_pc_for_lookup(pc));
    return place.kind == JL_PLACE_BINARY && jl_image_arch(place.binary->image) == JL_ARCH_UNKNOWN &&
           frame_at(stepping, pc, 0).kind != JL_I386_BY_EBP;
}

static bool follows_call(struct jl_stepping *stepping, uint32_t address, uint64_t *target)
{
    unsigned char bytes[8];
    *target = 0;
    if (address < sizeof bytes || !jl_view_has_code(&stepping->view, address - 1))
        return false;
    /* A call can lie within the first bytes of its mapping. */
    for (size_t size = sizeof bytes; size >= 2; size--)
        if (jl_view_read_code(&stepping->view, address - size, bytes, size) == size)
            return jl_i386_call_before(&(struct jl_piece){address - size, size, bytes}, address,
                                       target);
    return true;
}

/* After its first call, a thread does mov ebx, eax; mov eax, 1 for the exit system call. */
static bool is_thread_start(struct jl_stepping *stepping, struct jl_pc pc)
{
    static const unsigned char exit_code[] = {0x89, 0xc3, 0xb8, 1, 0, 0, 0};
    unsigned char bytes[sizeof exit_code];
    return pc.is_return &&
           jl_view_read_code(&stepping->view, pc.address, bytes, sizeof bytes) == sizeof bytes &&
           memcmp(bytes, exit_code, sizeof bytes) == 0;
}

static enum jl_ending step_by_esp(struct jl_stepping *stepping, struct jl_walk *walk,
                                  struct jl_i386_frame frame, struct i386_registers *registers)
{
    uint32_t slot = registers->esp + frame.depth, address, ebp = registers->ebp;
    uint64_t target;
    if (!read_word(walk, slot, &address))
        return jl_walk_missed(walk, slot);
    if (!follows_call(stepping, address, &target))
        return JL_END_CHECK_FAILED;
    if (frame.has_lost_ebp || (frame.ebp_depth && !read_word(walk, slot - frame.ebp_depth, &ebp)))
        ebp = 0;
    *registers = (struct i386_registers){{address, true}, slot + WORD, ebp};
    walk->method = JL_BY_ANALYSIS;
    return JL_STEPPED;
}

/* A record that the frame is not known to have built may be an ancestor's, which leaves a gap. */
static enum jl_ending step_by_ebp(struct jl_stepping *stepping, struct jl_walk *walk,
                                  struct jl_i386_frame frame, struct i386_registers *registers)
{
    uint32_t record[2];
    uint64_t target;
    bool is_own = frame.kind == JL_I386_BY_EBP;
    if (registers->ebp < registers->esp || registers->ebp % WORD)
        return JL_END_CHAIN_ENDED;
    if (!jl_memory_read(walk->memory, registers->ebp, record, sizeof record))
        return is_own ? jl_walk_missed(walk, registers->ebp) : JL_END_CHAIN_ENDED;
    if (!follows_call(stepping, record[1], &target))
        return JL_END_CHAIN_ENDED;
    if (!is_own && target)
        frame = frame_at(stepping, registers->pc, target);
    if (frame.kind != JL_I386_BY_EBP)
        jl_walk_add_gap(walk);
    /* A realigned frame has only a copy of its return address here. The real one lies above. */
    uint32_t esp = registers->ebp + (uint32_t)sizeof record, word;
    if (frame.kind == JL_I386_BY_EBP && !frame.ebp_depth) {
        for (uint32_t slot = esp; slot < esp + 64 && read_word(walk, slot, &word); slot += WORD) {
            if (word == record[1]) {
                esp = slot + WORD;
                break;
            }
        }
    }
    *registers = (struct i386_registers){{record[1], true}, esp, record[0]};
    walk->method = JL_BY_FRAME_POINTER;
    return JL_STEPPED;
}

enum jl_ending jl_walk_i386(struct jl_stepping *stepping, struct jl_walk *walk,
                            const struct jl_walk_callbacks *callbacks)
{
    struct i386_registers registers = {walk->registers.pc,
                                       (uint32_t)walk->registers.value[JL_X86_RSP],
                                       (uint32_t)walk->registers.value[JL_X86_RBP]};
    enum jl_ending ending = JL_STEPPED;
    while (ending == JL_STEPPED) {
        if (walk->count + 2 > walk->capacity)
            return JL_END_TOO_DEEP;
        struct jl_site site = jl_walk_site(callbacks, registers.pc);
        walk->frames[walk->count++] =
            (struct jl_frame){registers.pc, registers.esp, 0, site.label, (uint8_t)walk->method};
        if ((site.rule && (site.rule->flags & JL_RULE_ROOT)) ||
            is_thread_start(stepping, registers.pc))
            return walk->has_gap ? JL_END_ROOT_AFTER_GAP : JL_END_ROOT;
        struct jl_i386_frame frame = frame_at(stepping, registers.pc, 0);
        ending = frame.kind == JL_I386_BY_ESP ? step_by_esp(stepping, walk, frame, &registers)
                                              : step_by_ebp(stepping, walk, frame, &registers);
    }
    return ending;
}
