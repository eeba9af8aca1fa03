/* The requests are those that samply answers, which the Firefox Profiler sends to local servers. */
#include "web/sites.h"

#include <inttypes.h>
#include <sqlite3.h>

#include "base/text.h"
#include "profile/firefox_addresses.h"
#include "support/must.h"

/* A member of a JSON object, as text that the caller frees, or NULL. SQLite does the parsing. */
static char *member_of(const char *json, const char *path)
{
    sqlite3 *database;
    sqlite3_stmt *query = NULL;
    char *value = NULL;
    if (sqlite3_open(":memory:", &database) == SQLITE_OK &&
        sqlite3_prepare_v2(database, "SELECT json_extract(?, ?)", -1, &query, NULL) == SQLITE_OK) {
        sqlite3_bind_text(query, 1, json, -1, SQLITE_STATIC);
        sqlite3_bind_text(query, 2, path, -1, SQLITE_STATIC);
        if (sqlite3_step(query) == SQLITE_ROW && sqlite3_column_text(query, 0))
            value = jl_must_strdup((const char *)sqlite3_column_text(query, 0));
    }
    sqlite3_finalize(query);
    sqlite3_close(database);
    return value;
}

static void write_error(const char *text, struct jl_sink *sink)
{
    jl_sink_text(sink, "{\"error\":");
    jl_sink_json_string(sink, text);
    jl_sink_char(sink, '}');
}

/* Returns 0, which no frame names, for text that the profile does not hold. */
static uint32_t find_string(const struct jl_profile *profile, const char *text)
{
    for (uint32_t string = 1; text && string < profile->strings.count; string++) {
        if (strcmp(jl_profile_text(profile, string), text) == 0)
            return string;
    }
    return 0;
}

static void answer_source(struct jl_served *served, const char *body, struct jl_sink *sink)
{
    char *file = member_of(body, "$.file");
    struct jl_source_file source =
        jl_sources_read(served->sources, find_string(served->profile, file));
    free(file);
    if (!source.text) {
        write_error(source.refusal, sink);
        return;
    }
    jl_sink_text(sink, "{\"source\":");
    jl_sink_json_bytes(sink, source.text, source.length);
    jl_sink_char(sink, '}');
}

/* Returns the code that a request means, or 0, and sets *start to its address in the library. */
static uint32_t find_code(const struct jl_profile *profile, const char *body, uint64_t *start)
{
    char *id = member_of(body, "$.debugId"), *address = member_of(body, "$.startAddress");
    uint32_t code = 0, offset = 0;
    *start = address ? strtoull(address, NULL, 16) : 0;
    if (id && address)
        code = jl_firefox_find_code(profile, id, *start, &offset);
    *start -= offset;
    free(address);
    free(id);
    return code;
}

static void write_assembly(const struct jl_disassembly *disassembly, uint64_t start, uint32_t size,
                           struct jl_sink *sink)
{
    jl_sink_format(sink, "{\"startAddress\":\"0x%" PRIx64 "\",\"size\":\"0x%" PRIx32 "\",", start,
                   size);
    jl_sink_text(sink, "\"instructions\":[");
    for (size_t i = 0; i < disassembly->instructions.count; i++) {
        const struct jl_listed_instruction *instruction = &disassembly->instructions.items[i];
        jl_sink_format(sink, "%s[%" PRIu32 ",", i ? "," : "", instruction->offset);
        jl_sink_json_string(sink, instruction->text);
        jl_sink_char(sink, ']');
    }
    jl_sink_text(sink, "]}");
}

static void answer_assembly(struct jl_served *served, const char *body, struct jl_sink *sink)
{
    uint64_t start;
    uint32_t code = find_code(served->profile, body, &start);
    if (!code) {
        write_error("the profile has no code at that address", sink);
        return;
    }
    struct jl_disassembly disassembly;
    jl_disassemble(served->disassembler, code, &disassembly);
    if (disassembly.instructions.count)
        write_assembly(&disassembly, start, served->profile->codes.items[code].size, sink);
    else
        write_error(disassembly.refusal, sink);
    jl_disassembly_deinit(&disassembly);
}

void jl_answer_firefox(void *context, const struct jl_request *request, struct jl_reply *reply)
{
    struct jl_served *served = context;
    if (!request->body && strcmp(request->path, "profile.json") == 0)
        reply->kept = &served->document;
    else if (request->body && strcmp(request->path, "source/v1") == 0)
        answer_source(served, request->body, reply->sink);
    else if (request->body && strcmp(request->path, "asm/v1") == 0)
        answer_assembly(served, request->body, reply->sink);
    else
        return;
    reply->content_type = "application/json";
}

char *jl_firefox_url(const char *profiler, const char *base)
{
    JL_ARRAY(char) escaped = {0};
    for (const char *at = base; *at; at++) {
        const char *text = *at == ':' ? "%3A" : *at == '/' ? "%2F" : (char[]){*at, '\0'};
        for (; *text; text++)
            JL_PUSH(&escaped, *text);
    }
    JL_PUSH(&escaped, '\0');
    int length = (int)strlen(profiler) - jl_ends_with(profiler, "/");
    char *url = jl_must_format("%.*s/from-url/%s%%2Fprofile.json/?symbolServer=%s", length,
                               profiler, escaped.items, escaped.items);
    free(escaped.items);
    return url;
}
