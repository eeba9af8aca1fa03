#include "runtimes/luajit/protos.h"

enum {
    PROTO_INSTRUCTION_COUNT = 12,
    PROTO_CONSTANTS = 32,
    PROTO_FIRST_LINE = 72, /* then the number of lines */
    PROTO_LINE_TABLE = 80,
    MAX_PROTO_SIZE = 16 << 20,
    MAX_CHUNK_NAME = 16 << 10,
    LAST_TEST = 15, /* opcodes: a test is followed by its jump */
    START_LOOP = 77,
    START_COMPILED_LOOP,
    JUMP_BIAS = 0x8000,
    PAGE = 4096,
    MAX_PAGES_SEARCHED = 256
};

struct proto_stamp {
    unsigned char proto[JL_LUA_PROTO_SIZE + JL_LUA_PROTO_STAMP_SIZE]; /* at their own offsets */
    uint32_t chunk[3];
    uint64_t hash;
};

static void destroy_proto(struct jl_script_code *code)
{
    free(((struct jl_lua_proto *)code)->instructions);
    free(((struct jl_lua_proto *)code)->lines);
    free(code);
}

void jl_lua_protos_init(struct jl_lua_protos *protos, const struct jl_runtime_host *host)
{
    *protos = (struct jl_lua_protos){host, {destroy_proto}};
}

void jl_lua_protos_deinit(struct jl_lua_protos *protos)
{
    jl_script_cache_deinit(&protos->cache);
    jl_lua_sources_deinit(&protos->sources);
    jl_lua_built_ins_deinit(&protos->built_ins);
}

static bool read_stamp(struct jl_sampled_memory *memory, uint64_t address,
                       struct proto_stamp *stamp)
{
    if (!jl_sampled_read(memory, address + JL_LUA_PROTO_SIZE, stamp->proto + JL_LUA_PROTO_SIZE,
                         JL_LUA_PROTO_STAMP_SIZE) ||
        !jl_sampled_read(memory, jl_word_in(stamp->proto, JL_LUA_PROTO_CHUNK) + JL_LUA_STRING_ID,
                         stamp->chunk, sizeof stamp->chunk))
        return false;
    uint64_t words[] = {address, (uint32_t)jl_word_in(stamp->proto, JL_LUA_PROTO_SIZE),
                        jl_word_in(stamp->proto, PROTO_FIRST_LINE),
                        jl_hash_bytes(stamp->chunk, sizeof stamp->chunk)};
    stamp->hash = jl_hash_bytes(words, sizeof words);
    return true;
}

/* The end of the bytecode, as an offset; or 0 if these are not a prototype's first bytes. */
static uint64_t end_of_bytecode(const unsigned char *head, uint64_t address)
{
    uint32_t size = (uint32_t)jl_word_in(head, JL_LUA_PROTO_SIZE);
    uint64_t count = (uint32_t)jl_word_in(head, PROTO_INSTRUCTION_COUNT);
    uint64_t end = JL_LUA_PROTO_BYTECODE + count * JL_LUA_INSTRUCTION;
    uint64_t constants = jl_word_in(head, PROTO_CONSTANTS) - address;
    return head[JL_LUA_TYPE] == JL_LUA_PROTO && count && end <= constants && constants <= size ? end
                                                                                               : 0;
}

/* The table has each instruction's distance from the first line, but for the function's header. */
static uint32_t *decode_lines(const unsigned char *bytes, size_t size, uint64_t table, size_t count,
                              const struct jl_lua_definition *definition)
{
    size_t width = definition->line_count < 1 << 8 ? 1 : definition->line_count < 1 << 16 ? 2 : 4;
    if (table > size || (count - 1) * width > size - table)
        return NULL;
    uint32_t *lines = jl_must_alloc(count, sizeof *lines);
    for (size_t i = 0; i < count; i++) {
        if (i)
            memcpy(&lines[i], bytes + table + (i - 1) * width, width);
        lines[i] += definition->first_line;
    }
    return lines;
}

static struct jl_lua_proto *make_proto(struct jl_lua_protos *protos, uint64_t address,
                                       const unsigned char *bytes, size_t size, const char *chunk)
{
    uint64_t end = end_of_bytecode(bytes, address), table = jl_word_in(bytes, PROTO_LINE_TABLE);
    uint64_t lines = jl_word_in(bytes, PROTO_FIRST_LINE);
    struct jl_lua_definition definition = {chunk, (uint32_t)lines, (uint32_t)(lines >> 32), !table};
    if (!end || end > size)
        return NULL;
    struct jl_lua_proto *proto = jl_must_alloc(1, sizeof *proto);
    proto->bytecode = (struct jl_range){address + JL_LUA_PROTO_BYTECODE, address + end};
    proto->instructions = jl_must_copy(bytes + JL_LUA_PROTO_BYTECODE, end - JL_LUA_PROTO_BYTECODE);
    proto->is_built_in = definition.first_line == UINT32_MAX;
    proto->base.function =
        proto->is_built_in
            ? jl_script_cache_function(&protos->cache, chunk, NULL, 0)
            : jl_lua_function_of(&protos->sources, &protos->cache, protos->host, &definition);
    if (table)
        proto->lines =
            decode_lines(bytes, size, table - address,
                         (end - JL_LUA_PROTO_BYTECODE) / JL_LUA_INSTRUCTION, &definition);
    return proto;
}

static bool is_still_there(const struct jl_lua_protos *protos, uint64_t address, uint64_t hash)
{
    struct proto_stamp now;
    return read_stamp(&(struct jl_sampled_memory){.host = protos->host}, address, &now) &&
           now.hash == hash;
}

static struct jl_lua_proto *read_proto(struct jl_lua_protos *protos, const struct jl_memory *sample,
                                       uint64_t address, const struct proto_stamp *stamp)
{
    struct jl_sampled_memory memory = {sample, protos->host};
    size_t size = (uint32_t)jl_word_in(stamp->proto, JL_LUA_PROTO_SIZE);
    size_t length = JL_MIN(stamp->chunk[2], (uint32_t)MAX_CHUNK_NAME);
    if (size <= JL_LUA_PROTO_BYTECODE || size > MAX_PROTO_SIZE)
        return NULL;
    unsigned char *bytes = jl_must_alloc(size + length + 1, 1);
    char *chunk = (char *)bytes + size;
    uint64_t text = jl_word_in(stamp->proto, JL_LUA_PROTO_CHUNK) + JL_LUA_STRING_TEXT;
    struct jl_lua_proto *proto = NULL;
    if (jl_sampled_read(&memory, address, bytes, size) &&
        (!length || jl_sampled_read(&memory, text, chunk, length)) &&
        (!memory.has_read_late || is_still_there(protos, address, stamp->hash)))
        proto = make_proto(protos, address, bytes, size, chunk);
    free(bytes);
    if (proto) {
        proto->stamp = stamp->hash;
        jl_script_cache_put_code(&protos->cache, stamp->hash, &proto->base);
    }
    return proto;
}

static struct jl_lua_proto *find_built_in(struct jl_lua_protos *protos, uint64_t key)
{
    struct jl_lua_proto *proto = jl_script_cache_code(&protos->cache, key);
    const char *name =
        proto ? NULL : jl_lua_built_in_name(&protos->built_ins, protos->host, protos->thread, key);
    if (!name)
        return proto;
    proto = jl_must_alloc(1, sizeof *proto);
    *proto = (struct jl_lua_proto){
        {jl_script_cache_function(&protos->cache, name, NULL, 0)}, key, .is_built_in = true};
    jl_script_cache_put_code(&protos->cache, key, &proto->base);
    return proto;
}

struct jl_lua_callee jl_lua_find_callee(struct jl_lua_protos *protos,
                                        struct jl_sampled_memory *sample, uint64_t slot)
{
    struct jl_lua_callee callee = {0};
    unsigned char closure[JL_LUA_CLOSURE_SIZE];
    struct proto_stamp stamp;
    if (jl_lua_value_is(slot, JL_LUA_THREAD))
        return (struct jl_lua_callee){JL_LUA_PLACEHOLDER};
    sample->has_read_late = false;
    if (!jl_lua_value_is(slot, JL_LUA_FUNCTION) ||
        !jl_sampled_read(sample, jl_lua_pointer_in(slot), closure, sizeof closure) ||
        closure[JL_LUA_TYPE] != JL_LUA_FUNCTION)
        return callee;
    callee.entry = jl_word_in(closure, JL_LUA_CLOSURE_BYTECODE);
    if (closure[JL_LUA_CLOSURE_KIND])
        return (struct jl_lua_callee){
            JL_LUA_NATIVE, find_built_in(protos, jl_lua_built_in_key(closure)), callee.entry};
    uint64_t address = callee.entry - JL_LUA_PROTO_BYTECODE;
    if (!read_stamp(sample, address, &stamp))
        return callee;
    callee.proto = jl_script_cache_code(&protos->cache, stamp.hash);
    if (!callee.proto && !sample->has_read_late)
        callee.proto = read_proto(protos, sample->sample, address, &stamp);
    callee.kind = callee.proto ? JL_LUA_SCRIPT : JL_LUA_UNCONFIRMED;
    return callee;
}

static uint64_t search_back(const struct jl_runtime_host *host, uint64_t pc)
{
    unsigned char bytes[PAGE + JL_LUA_PROTO_BYTECODE];
    uint64_t address = (pc - JL_LUA_PROTO_BYTECODE) / JL_LUA_SLOT * JL_LUA_SLOT;
    for (unsigned pages = 0; pages < MAX_PAGES_SEARCHED; pages++) {
        uint64_t page = address / PAGE * PAGE;
        if (!host->read(host->context, page, bytes, address - page + JL_LUA_PROTO_BYTECODE))
            return 0;
        for (; address - page < PAGE; address -= JL_LUA_SLOT) {
            uint64_t end = end_of_bytecode(bytes + (address - page), address);
            if (end)
                return pc - address < end ? address : 0;
        }
    }
    return 0;
}

struct jl_lua_proto *jl_lua_proto_around(struct jl_lua_protos *protos, uint64_t pc)
{
    uint64_t address = search_back(protos->host, pc);
    struct proto_stamp stamp;
    if (!address || !read_stamp(&(struct jl_sampled_memory){.host = protos->host}, address, &stamp))
        return NULL;
    struct jl_lua_proto *proto = jl_script_cache_code(&protos->cache, stamp.hash);
    return proto ? proto : read_proto(protos, NULL, address, &stamp);
}

/* Of several tests that jump to one place, the last leads on into the body. */
uint64_t jl_lua_other_way(const struct jl_lua_proto *proto, uint64_t instruction)
{
    const uint32_t *code = proto->instructions;
    uint64_t start = proto->bytecode.start, way = (instruction - start) / JL_LUA_INSTRUCTION;
    for (size_t next = (proto->bytecode.end - start) / JL_LUA_INSTRUCTION; next > 1; next--) {
        uint8_t opcode = (uint8_t)code[next - 1];
        uint64_t target = next + (code[next - 1] >> 16) - JUMP_BIAS;
        bool is_branch = (uint8_t)code[next - 2] <= LAST_TEST || opcode == START_LOOP ||
                         opcode == START_COMPILED_LOOP;
        if (is_branch && (way == next || way == target))
            return start + (way == next ? target : next) * JL_LUA_INSTRUCTION;
    }
    return 0;
}

struct jl_script_frame jl_lua_frame_at(const struct jl_lua_proto *proto, uint64_t pc)
{
    struct jl_script_frame frame = {proto->base.function, .tier = JL_TIER_NATIVE};
    if (!proto->is_built_in)
        frame.tier = proto->was_compiled ? JL_TIER_OPTIMISED : JL_TIER_INTERPRETED;
    if (proto->lines && jl_lua_proto_has_pc(proto, pc)) {
        uint64_t next = (pc - proto->bytecode.start) / JL_LUA_INSTRUCTION;
        frame.line = proto->lines[next ? next - 1 : 0];
    }
    return frame;
}
