/* Each function here both writes and reads its fields, so the two cannot disagree. */
#include "replay/record.h"

#include "base/array.h"

struct codec {
    struct jl_buffer *out; /* NULL when reading */
    struct jl_cursor in;
    struct jl_replay_scratch *scratch;
    bool has_failed;
};

static uint64_t code_number(struct codec *codec, uint64_t value, uint64_t max)
{
    if (codec->out) {
        jl_put_uleb(codec->out, JL_MIN(value, max));
        return JL_MIN(value, max);
    }
    codec->has_failed |= !jl_take_uleb(&codec->in, &value) || value > max;
    return codec->has_failed ? 0 : value;
}

#define UP_TO(field, max) ((field) = (__typeof__(field))code_number(codec, field, max))
#define NUMBER(field) UP_TO(field, UINT64_MAX >> (64 - 8 * sizeof(field)))
#define FLAG(field) UP_TO(field, 1)

static void code_text(struct codec *codec, const char **text)
{
    if (!*text)
        *text = "";
    if (codec->out)
        jl_put_bytes(codec->out, *text, strlen(*text) + 1);
    else
        codec->has_failed |= !jl_take_string(&codec->in, text);
}

static void code_bytes(struct codec *codec, const unsigned char **bytes, size_t size)
{
    if (codec->out) {
        if (*bytes) /* an empty piece may have none */
            jl_put_bytes(codec->out, *bytes, size);
        return;
    }
    *bytes = jl_cursor_here(&codec->in);
    codec->has_failed |= !jl_cursor_skip(&codec->in, size);
}

/* A piece that could not be read has a size and no bytes. */
static void code_piece(struct codec *codec, struct jl_piece *piece, bool may_lack_bytes)
{
    bool has_bytes = piece->bytes || !may_lack_bytes;
    NUMBER(piece->address);
    UP_TO(piece->size, JL_MIN((uint64_t)JL_REPLAY_MAX_RECORD, UINT64_MAX - piece->address));
    if (may_lack_bytes)
        FLAG(has_bytes);
    if (has_bytes)
        code_bytes(codec, &piece->bytes, piece->size);
}

static void code_build_id(struct codec *codec, struct jl_build_id *id)
{
    UP_TO(id->size, sizeof id->bytes);
    for (size_t i = 0; i < id->size; i++)
        NUMBER(id->bytes[i]);
}

static void code_chain(struct codec *codec, struct jl_chain *chain, size_t which)
{
    FLAG(chain->holds_calls);
    UP_TO(chain->count, JL_REPLAY_MAX_CHAIN);
    if (!codec->out)
        chain->addresses = codec->scratch->chains[which];
    for (size_t i = 0; i < chain->count; i++) {
        uint64_t address = code_number(codec, chain->addresses[i], UINT64_MAX);
        if (!codec->out)
            codec->scratch->chains[which][i] = address;
    }
}

/* All that the walk asked of a thread that stood still is among the pieces. */
static bool read_nothing_more(void *context, uint64_t address, void *out, size_t size)
{
    (void)context, (void)address, (void)out, (void)size;
    return false;
}

static void code_pieces(struct codec *codec, const struct jl_piece **pieces, size_t *count,
                        struct jl_piece *room)
{
    UP_TO(*count, JL_REPLAY_MAX_PIECES);
    if (room)
        *pieces = room;
    for (size_t i = 0; i < *count; i++) {
        struct jl_piece piece = (*pieces)[i];
        code_piece(codec, &piece, false);
        if (room)
            room[i] = piece;
    }
}

static void code_memory(struct codec *codec, struct jl_memory *memory)
{
    bool has_reader = memory->read;
    FLAG(has_reader);
    FLAG(memory->has_missed_heap);
    memory->read = has_reader ? read_nothing_more : NULL;
    code_pieces(codec, &memory->pieces, &memory->piece_count,
                codec->out ? NULL : codec->scratch->pieces);
    code_pieces(codec, &memory->notes, &memory->note_count,
                codec->out ? NULL : codec->scratch->notes);
}

static void code_sample(struct codec *codec, struct jl_sample_event *sample)
{
    struct jl_registers *registers = &sample->registers;
    NUMBER(registers->pc.address);
    NUMBER(registers->known);
    UP_TO(registers->is_i386, !registers->known);
    for (size_t i = 0; i < JL_REGISTER_COUNT; i++)
        NUMBER(registers->value[i]);
    code_memory(codec, &sample->memory);
    code_chain(codec, &sample->kernel_chain, 0);
    code_chain(codec, &sample->user_chain, 1);
    NUMBER(sample->thread_pointer);
    NUMBER(sample->weight);
    UP_TO(sample->repeats, INT32_MAX);
    FLAG(sample->is_waiting);
    FLAG(sample->is_exiting);
    UP_TO(sample->pc_timing, JL_PC_EXECUTED);
    UP_TO(sample->event, JL_MAX_SAMPLED_EVENTS - 1);
}

static void code_mapping(struct codec *codec, struct jl_mapping_event *mapping)
{
    NUMBER(mapping->start);
    UP_TO(mapping->size, UINT64_MAX - mapping->start);
    NUMBER(mapping->offset);
    code_text(codec, &mapping->path);
    NUMBER(mapping->inode);
    code_build_id(codec, &mapping->build_id);
    FLAG(mapping->is_executable);
}

static void code_event(struct codec *codec, struct jl_event *event)
{
    UP_TO(event->kind, JL_EVENT_UNSEEN_WAIT);
    NUMBER(event->pid);
    NUMBER(event->tid);
    NUMBER(event->time);
    FLAG(event->is_existing);
    switch (event->kind) {
    case JL_EVENT_SAMPLE:
        code_sample(codec, &event->sample);
        break;
    case JL_EVENT_MAPPING:
        code_mapping(codec, &event->mapping);
        break;
    case JL_EVENT_NAME:
        code_text(codec, &event->name.text);
        FLAG(event->name.is_exec);
        break;
    case JL_EVENT_FORK:
        NUMBER(event->fork.parent_pid);
        NUMBER(event->fork.parent_tid);
        break;
    case JL_EVENT_EXIT:
        break;
    case JL_EVENT_LOST:
        NUMBER(event->lost.count);
        break;
    case JL_EVENT_KERNEL_SYMBOL:
        NUMBER(event->kernel_symbol.start);
        NUMBER(event->kernel_symbol.size);
        code_text(codec, &event->kernel_symbol.name);
        FLAG(event->kernel_symbol.is_removed);
        break;
    case JL_EVENT_WAIT:
    case JL_EVENT_UNSEEN_WAIT:
        NUMBER(event->wait.duration);
        break;
    case JL_EVENT_UNSAMPLED:
        NUMBER(event->unsampled.count);
        code_text(codec, &event->unsampled.reason);
        break;
    }
}

static void code_facts(struct codec *codec, struct jl_replay_record *record)
{
    const char *arch = jl_arch_name(record->facts.arch);
    code_text(codec, &record->facts.sampler);
    code_text(codec, &record->facts.command);
    code_text(codec, &record->facts.boot_id);
    code_text(codec, &arch);
    record->facts.arch = jl_arch_from_name(arch);
    NUMBER(record->facts.interval);
    NUMBER(record->facts.unix_time_offset);
    FLAG(record->facts.lacks_kernel);
    UP_TO(record->facts.event_count, JL_MAX_SAMPLED_EVENTS);
    for (size_t i = 0; i < record->facts.event_count; i++) {
        code_text(codec, &record->facts.events[i].name);
        FLAG(record->facts.events[i].is_time);
    }
}

static void code_record(struct codec *codec, struct jl_replay_record *record)
{
    UP_TO(record->kind, JL_REPLAY_KIND_COUNT - 1);
    NUMBER(record->time);
    switch (record->kind) {
    case JL_REPLAY_FACTS:
        code_facts(codec, record);
        break;
    case JL_REPLAY_BATCH:
        NUMBER(record->batch.until);
        NUMBER(record->batch.tsc.shift);
        NUMBER(record->batch.tsc.mult);
        NUMBER(record->batch.tsc.zero);
        break;
    case JL_REPLAY_EVENT:
        code_event(codec, &record->event);
        break;
    case JL_REPLAY_MEMORY:
        NUMBER(record->memory.pid);
        code_piece(codec, &record->memory.piece, true);
        break;
    case JL_REPLAY_MEMORY_GONE:
        NUMBER(record->memory.pid);
        FLAG(record->memory.is_forbidden);
        break;
    case JL_REPLAY_JIT_OPEN:
        NUMBER(record->jit_file.id);
        codec->has_failed |= !record->jit_file.id;
        NUMBER(record->jit_file.pid);
        code_text(codec, &record->jit_file.name);
        break;
    case JL_REPLAY_JIT_BYTES:
        NUMBER(record->jit_file.id);
        code_piece(codec, &record->jit_file.piece, false);
        NUMBER(record->jit_file.modified);
        break;
    case JL_REPLAY_JIT_CLOSE:
        NUMBER(record->jit_file.id);
        break;
    case JL_REPLAY_BUILD_ID:
        code_text(codec, &record->build_id.path);
        NUMBER(record->build_id.inode);
        code_build_id(codec, &record->build_id.id);
        break;
    default:
        break;
    }
}

void jl_replay_encode(const struct jl_replay_record *record, struct jl_buffer *out)
{
    struct jl_replay_record copy = *record;
    code_record(&(struct codec){out}, &copy);
}

bool jl_replay_decode(struct jl_cursor bytes, struct jl_replay_scratch *scratch,
                      struct jl_replay_record *record)
{
    struct codec codec = {NULL, bytes, scratch};
    memset(record, 0, sizeof *record);
    code_record(&codec, record);
    return !codec.has_failed && !jl_cursor_left(&codec.in);
}
