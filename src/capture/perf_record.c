#include "capture/perf_record.h"

#include "base/array.h"
#include "capture/registers.h"
#include "support/clock.h"

/* These too are newer than the oldest headers that we build with. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define FORMAT_LOST (UINT64_C(1) << 4)
#define BRANCH_COUNTERS (UINT64_C(1) << 19)

enum {
    WORD = sizeof(uint64_t),
    HEADER_SIZE = sizeof(struct perf_event_header),
    BRANCH_WORDS = 3,
};

static const uint64_t trailer_fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                       PERF_SAMPLE_IDENTIFIER;

struct jl_perf_layout jl_perf_layout_of(const struct perf_event_attr *attr, enum jl_arch arch)
{
    uint64_t period = attr->sample_period;
    if (attr->freq) {
        bool is_clock =
            attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
        period = is_clock && attr->sample_freq ? JL_SECOND / attr->sample_freq : 1;
    }
    return (struct jl_perf_layout){
        .sample_type = attr->sample_type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .user_register_mask = attr->sample_regs_user,
        .period = period ? period : 1,
        .has_trailers = attr->sample_id_all,
        .cpu = jl_capture_cpu_for(arch),
        .is_precise = attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE,
    };
}

/* The size of those one-word fields that are present. */
static size_t size_of_fields(uint64_t present, uint64_t fields)
{
    size_t size = 0;
    for (uint64_t rest = present & fields; rest; rest &= rest - 1)
        size += WORD;
    return size;
}

static bool take_words(struct jl_cursor *cursor, uint64_t count, struct jl_cursor *part)
{
    return count <= JL_PERF_MAX_RECORD && jl_take_part(cursor, count * WORD, part);
}

static uint64_t word_at(struct jl_cursor cursor, uint64_t position)
{
    uint64_t word = 0;
    return jl_cursor_seek(&cursor, position) && jl_take_u64(&cursor, &word) ? word : 0;
}

/* A one-word field, given those that precede it in a sample and those that follow in a trailer. */
static uint64_t find_field(const struct jl_perf_layout *layout, const void *record, size_t size,
                           uint64_t before_in_sample, uint64_t after_in_trailer)
{
    struct jl_cursor cursor = {record, size, 0, layout->swap};
    uint32_t type;
    if (!jl_take_u32(&cursor, &type))
        return 0;
    if (type == PERF_RECORD_SAMPLE)
        return word_at(cursor, HEADER_SIZE + size_of_fields(layout->sample_type, before_in_sample));
    size_t from_end = WORD + size_of_fields(layout->sample_type, after_in_trailer);
    return layout->has_trailers && size >= HEADER_SIZE + from_end ? word_at(cursor, size - from_end)
                                                                  : 0;
}

uint64_t jl_perf_record_time(const struct jl_perf_layout *layout, const void *record, size_t size)
{
    if (!(layout->sample_type & PERF_SAMPLE_TIME))
        return 0;
    return find_field(layout, record, size,
                      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
                      trailer_fields & ~(uint64_t)(PERF_SAMPLE_TID | PERF_SAMPLE_TIME));
}

uint64_t jl_perf_record_id(const struct jl_perf_layout *layout, const void *record, size_t size)
{
    if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
        return find_field(layout, record, size, 0, 0);
    if (!(layout->sample_type & PERF_SAMPLE_ID))
        return 0;
    return find_field(layout, record, size,
                      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
}

static size_t size_of_read_times(const struct jl_perf_layout *layout)
{
    return size_of_fields(layout->read_format,
                          PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
}

static size_t size_of_counter(const struct jl_perf_layout *layout)
{
    return WORD + size_of_fields(layout->read_format, PERF_FORMAT_ID | FORMAT_LOST);
}

static bool take_counters(struct jl_cursor *body, const struct jl_perf_layout *layout,
                          struct jl_cursor *field)
{
    uint64_t size = size_of_read_times(layout) + size_of_counter(layout);
    if (layout->read_format & PERF_FORMAT_GROUP) {
        uint64_t count = word_at(*body, body->position);
        if (count > JL_PERF_MAX_RECORD)
            return false;
        size = WORD + size_of_read_times(layout) + count * size_of_counter(layout);
    }
    return jl_take_part(body, size, field);
}

size_t jl_perf_counters(const struct jl_perf_layout *layout, struct jl_cursor field,
                        struct jl_perf_counter *counters, size_t capacity)
{
    const uint64_t needed = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    if ((layout->read_format & needed) != needed ||
        !jl_cursor_skip(&field, WORD + size_of_read_times(layout)))
        return 0;
    size_t count = 0;
    struct jl_cursor counter;
    while (count < capacity && jl_take_part(&field, size_of_counter(layout), &counter))
        counters[count++] = (struct jl_perf_counter){word_at(counter, WORD), word_at(counter, 0)};
    return count;
}

/* The parts of a sample that its stack is made from. Absent ones are empty. */
struct sample_fields {
    uint64_t ip, register_abi;
    struct jl_cursor chain, branches, registers;
};

static bool take_branches(struct jl_cursor *body, const struct jl_perf_layout *layout,
                          struct jl_cursor *branches)
{
    uint64_t count;
    return jl_take_u64(body, &count) && count <= JL_PERF_MAX_RECORD &&
           jl_cursor_skip(
               body, size_of_fields(layout->branch_sample_type, PERF_SAMPLE_BRANCH_HW_INDEX)) &&
           take_words(body, count * BRANCH_WORDS, branches) &&
           jl_cursor_skip(body,
                          count * size_of_fields(layout->branch_sample_type, BRANCH_COUNTERS));
}

static bool take_stack(struct jl_cursor *body, struct jl_piece *stack)
{
    uint64_t size, valid = 0;
    struct jl_cursor bytes;
    if (!jl_take_u64(body, &size) || !jl_take_part(body, size, &bytes) ||
        (size && !jl_take_u64(body, &valid)) || valid > size)
        return false;
    *stack = (struct jl_piece){.size = (size_t)valid, .bytes = bytes.data};
    return true;
}

static bool take_fixed_fields(struct jl_cursor *body, uint64_t has, struct jl_event *event,
                              uint64_t *ip)
{
    const uint64_t unused =
        PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return jl_cursor_skip(body, size_of_fields(has, PERF_SAMPLE_IDENTIFIER)) &&
           (!(has & PERF_SAMPLE_IP) || jl_take_u64(body, ip)) &&
           (!(has & PERF_SAMPLE_TID) ||
            (jl_take_u32(body, &event->pid) && jl_take_u32(body, &event->tid))) &&
           (!(has & PERF_SAMPLE_TIME) || jl_take_u64(body, &event->time)) &&
           jl_cursor_skip(body, size_of_fields(has, unused)) &&
           (!(has & PERF_SAMPLE_PERIOD) || jl_take_u64(body, &event->sample.weight));
}

/* Stops after the user stack: nothing that follows it bears on a profile. */
static bool take_sample_fields(struct jl_cursor *body, const struct jl_perf_layout *layout,
                               struct jl_perf_decoded *decoded, struct sample_fields *fields)
{
    uint64_t has = layout->sample_type, count;
    uint32_t raw_size;
    if (!take_fixed_fields(body, has, &decoded->event, &fields->ip))
        return false;
    if (has & PERF_SAMPLE_READ && !take_counters(body, layout, &decoded->counters))
        return false;
    if (has & PERF_SAMPLE_CALLCHAIN &&
        !(jl_take_u64(body, &count) && take_words(body, count, &fields->chain)))
        return false;
    if (has & PERF_SAMPLE_RAW && !(jl_take_u32(body, &raw_size) && jl_cursor_skip(body, raw_size)))
        return false;
    if (has & PERF_SAMPLE_BRANCH_STACK && !take_branches(body, layout, &fields->branches))
        return false;
    if (has & PERF_SAMPLE_REGS_USER && !jl_take_u64(body, &fields->register_abi))
        return false;
    if (fields->register_abi &&
        !take_words(body, __builtin_popcountll(layout->user_register_mask), &fields->registers))
        return false;
    return !(has & PERF_SAMPLE_STACK_USER) || take_stack(body, &decoded->stack);
}

static void read_registers(const struct jl_perf_layout *layout, struct jl_cursor values,
                           struct jl_registers *registers)
{
    const struct jl_capture_cpu *cpu = layout->cpu;
    uint64_t value;
    for (uint64_t rest = cpu ? layout->user_register_mask : 0; rest && jl_take_u64(&values, &value);
         rest &= rest - 1) {
        unsigned bit = (unsigned)__builtin_ctzll(rest);
        unsigned number =
            bit < cpu->perf_register_count ? cpu->perf_registers[bit] : JL_PERF_UNUSED;
        if (number == JL_PERF_PC)
            registers->pc.address = value;
        else if (number != JL_PERF_UNUSED)
            jl_register_set(registers, number, value);
    }
}

/* A guest's or a hypervisor's addresses belong to neither of our address spaces. */
static uint64_t context_of(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_KERNEL:
        return PERF_CONTEXT_KERNEL;
    case PERF_RECORD_MISC_USER:
    case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
        return PERF_CONTEXT_USER;
    default:
        return PERF_CONTEXT_GUEST;
    }
}

/* Copies the addresses of one context to out, and returns how many there are. */
static size_t copy_context(struct jl_cursor chain, uint64_t context, uint64_t wanted, uint64_t *out,
                           uint64_t *cookie)
{
    size_t count = 0;
    for (uint64_t address; jl_take_u64(&chain, &address);) {
        if (address == CONTEXT_USER_DEFERRED)
            (void)jl_take_u64(&chain, cookie);
        else if (address >= PERF_CONTEXT_MAX)
            context = address;
        else if (context == wanted)
            out[count++] = address;
    }
    return count;
}

/* The CPU's call stack replaces all but the interrupted address, which stands in out[0] if known.
 */
static struct jl_chain chain_from_branches(struct jl_cursor branches, uint64_t *out, bool has_leaf)
{
    size_t count = 1;
    if (!has_leaf)
        out[0] = word_at(branches, WORD);
    for (size_t at = 0; at < branches.size; at += BRANCH_WORDS * WORD)
        out[count++] = word_at(branches, at);
    return (struct jl_chain){out, count, .holds_calls = true};
}

static void read_chains(const struct jl_perf_layout *layout, const struct sample_fields *fields,
                        struct jl_perf_decoded *decoded)
{
    struct jl_sample_event *sample = &decoded->event.sample;
    uint64_t context = context_of(decoded->misc), *out = decoded->addresses;
    size_t count = copy_context(fields->chain, context, PERF_CONTEXT_KERNEL, out, &decoded->cookie);
    if (!count && context == PERF_CONTEXT_KERNEL && fields->ip)
        out[count++] = fields->ip;
    sample->kernel_chain = (struct jl_chain){out, count};

    out += count;
    count = copy_context(fields->chain, context, PERF_CONTEXT_USER, out, &decoded->cookie);
    uint64_t user_ip =
        context == PERF_CONTEXT_USER && fields->ip ? fields->ip : sample->registers.pc.address;
    if (!count && user_ip)
        out[count++] = user_ip;
    sample->user_chain = (struct jl_chain){out, count};
    if (fields->branches.size && layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        sample->user_chain = chain_from_branches(fields->branches, out, count > 0);
}

static bool can_unwind(const struct jl_perf_layout *layout, const struct sample_fields *fields,
                       const struct jl_perf_decoded *decoded)
{
    const struct jl_sample_event *sample = &decoded->event.sample;
    if (!layout->cpu)
        return false;
    const struct jl_cpu *cpu = layout->cpu->cpu;
    bool is_known_abi =
        fields->register_abi == PERF_SAMPLE_REGS_ABI_64 ||
        (layout->cpu->runs_i386 && fields->register_abi == PERF_SAMPLE_REGS_ABI_32 &&
         jl_register_known(&sample->registers, cpu->fp));
    return !layout->swap && is_known_abi && layout->sample_type & PERF_SAMPLE_STACK_USER &&
           sample->registers.pc.address && jl_register_known(&sample->registers, cpu->sp) &&
           (decoded->stack.size || sample->user_chain.count <= 1);
}

static void qualify_registers(const struct jl_perf_layout *layout, uint64_t abi, uint16_t misc,
                              struct jl_sample_event *sample)
{
    bool is_in_kernel = context_of(misc) == PERF_CONTEXT_KERNEL;
    bool is_exact = misc & PERF_RECORD_MISC_EXACT_IP;
    if (is_in_kernel && layout->cpu->forget_unreported)
        layout->cpu->forget_unreported(&sample->registers);
    if (!is_in_kernel && layout->cpu->has_precise_pc && (is_exact || layout->is_precise))
        sample->pc_timing = is_exact ? JL_PC_EXECUTED : JL_PC_EARLIER;
    if (abi == PERF_SAMPLE_REGS_ABI_32) {
        sample->registers.known = 0;
        sample->registers.is_i386 = true;
    }
}

static bool decode_sample(struct jl_cursor *body, const struct jl_perf_layout *layout,
                          struct jl_perf_decoded *decoded)
{
    struct jl_sample_event *sample = &decoded->event.sample;
    struct sample_fields fields = {0};
    sample->weight = layout->period;
    sample->event = layout->event;
    if (!take_sample_fields(body, layout, decoded, &fields))
        return false;
    read_registers(layout, fields.registers, &sample->registers);
    read_chains(layout, &fields, decoded);
    if (can_unwind(layout, &fields, decoded)) {
        decoded->stack.address = sample->registers.value[layout->cpu->cpu->sp];
        sample->memory = (struct jl_memory){.pieces = &decoded->stack, .piece_count = 1};
        qualify_registers(layout, fields.register_abi, decoded->misc, sample);
    } else {
        sample->registers.known = 0;
    }
    return true;
}

static bool decode_deferred_chain(struct jl_cursor *body, struct jl_perf_decoded *decoded)
{
    uint64_t count, unused;
    struct jl_cursor chain;
    if (!jl_take_u64(body, &decoded->cookie) || !jl_take_u64(body, &count) ||
        !take_words(body, count, &chain))
        return false;
    decoded->event.sample.user_chain = (struct jl_chain){
        decoded->addresses,
        copy_context(chain, PERF_CONTEXT_USER, PERF_CONTEXT_USER, decoded->addresses, &unused)};
    return true;
}

static bool take_file_identity(struct jl_cursor *body, uint16_t misc,
                               struct jl_mapping_event *mapping)
{
    struct jl_build_id *id = &mapping->build_id;
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        return jl_take_u8(body, &id->size) && id->size <= sizeof id->bytes &&
               jl_cursor_skip(body, 3) && jl_take_bytes(body, id->bytes, sizeof id->bytes);
    return jl_cursor_skip(body, WORD) && jl_take_u64(body, &mapping->inode) &&
           jl_cursor_skip(body, WORD);
}

static bool decode_mapping(struct jl_cursor *body, struct jl_perf_decoded *decoded)
{
    struct jl_event *event = &decoded->event;
    struct jl_mapping_event *mapping = &event->mapping;
    event->kind = JL_EVENT_MAPPING;
    /* Not by the protection, where perf inject puts a file's mode. */
    mapping->is_executable = !(decoded->misc & PERF_RECORD_MISC_MMAP_DATA);
    return jl_take_u32(body, &event->pid) && jl_take_u32(body, &event->tid) &&
           jl_take_u64(body, &mapping->start) && jl_take_u64(body, &mapping->size) &&
           jl_take_u64(body, &mapping->offset) &&
           (decoded->type == PERF_RECORD_MMAP ||
            (take_file_identity(body, decoded->misc, mapping) && jl_cursor_skip(body, WORD))) &&
           jl_take_string(body, &mapping->path);
}

static bool decode_name(struct jl_cursor *body, uint16_t misc, struct jl_event *event)
{
    event->kind = JL_EVENT_NAME;
    event->name.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
    return jl_take_u32(body, &event->pid) && jl_take_u32(body, &event->tid) &&
           jl_take_string(body, &event->name.text);
}

static bool decode_task(struct jl_cursor *body, struct jl_perf_decoded *decoded)
{
    struct jl_event *event = &decoded->event;
    event->kind = decoded->type == PERF_RECORD_FORK ? JL_EVENT_FORK : JL_EVENT_EXIT;
    event->is_existing = decoded->misc & PERF_RECORD_MISC_FORK_EXEC;
    return jl_take_u32(body, &event->pid) && jl_take_u32(body, &event->fork.parent_pid) &&
           jl_take_u32(body, &event->tid) && jl_take_u32(body, &event->fork.parent_tid);
}

static bool decode_lost(struct jl_cursor *body, struct jl_perf_decoded *decoded)
{
    decoded->event.kind = JL_EVENT_LOST;
    return jl_cursor_skip(body, decoded->type == PERF_RECORD_LOST ? WORD : 0) &&
           jl_take_u64(body, &decoded->event.lost.count);
}

static bool decode_kernel_symbol(struct jl_cursor *body, struct jl_event *event)
{
    uint16_t flags;
    event->kind = JL_EVENT_KERNEL_SYMBOL;
    if (!jl_take_u64(body, &event->kernel_symbol.start) ||
        !jl_take_u32(body, &event->kernel_symbol.size) || !jl_cursor_skip(body, sizeof(uint16_t)) ||
        !jl_take_u16(body, &flags))
        return false;
    event->kernel_symbol.is_removed = flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    return jl_take_string(body, &event->kernel_symbol.name);
}

static void read_trailer(struct jl_cursor body, const struct jl_perf_layout *layout,
                         struct jl_event *event)
{
    size_t size = size_of_fields(layout->sample_type, trailer_fields);
    uint64_t unused;
    if (layout->has_trailers && size <= jl_cursor_left(&body) &&
        jl_cursor_seek(&body, body.size - size))
        (void)take_fixed_fields(&body, layout->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME),
                                event, &unused);
}

static enum jl_perf_outcome event_if(bool is_whole)
{
    return is_whole ? JL_PERF_EVENT : JL_PERF_DAMAGED;
}

enum jl_perf_outcome jl_perf_decode(const struct jl_perf_layout *layout, const void *record,
                                    size_t size, struct jl_perf_decoded *decoded)
{
    struct jl_cursor body = {record, size, 0, layout->swap};
    struct perf_event_header header;
    if (size > JL_PERF_MAX_RECORD || !jl_take_perf_header(&body, &header))
        return JL_PERF_DAMAGED;
    memset(decoded, 0, offsetof(struct jl_perf_decoded, addresses));
    decoded->type = header.type;
    decoded->misc = header.misc;
    if (header.type == PERF_RECORD_SAMPLE)
        return event_if(decode_sample(&body, layout, decoded));

    read_trailer(body, layout, &decoded->event);
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (context_of(header.misc) == PERF_CONTEXT_GUEST)
            return JL_PERF_OTHER;
        return event_if(decode_mapping(&body, decoded));
    case PERF_RECORD_COMM:
        return event_if(decode_name(&body, header.misc, &decoded->event));
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return event_if(decode_task(&body, decoded));
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        return event_if(decode_lost(&body, decoded));
    case PERF_RECORD_KSYMBOL:
        return event_if(decode_kernel_symbol(&body, &decoded->event));
    case JL_PERF_RECORD_DEFERRED_CHAIN:
        return decode_deferred_chain(&body, decoded) ? JL_PERF_DEFERRED_CHAIN : JL_PERF_DAMAGED;
    default:
        return JL_PERF_OTHER;
    }
}
