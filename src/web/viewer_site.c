#include "web/sites.h"

#include "base/text.h"
#include "web/details.h"

/* Whether path is the prefix and then a row's number. */
static bool names_row(const char *path, const char *prefix, uint32_t *row)
{
    if (!jl_starts_with(path, prefix))
        return false;
    const char *digits = path + strlen(prefix);
    size_t length = strspn(digits, "0123456789");
    *row = (uint32_t)strtoul(digits, NULL, 10);
    return length >= 1 && length <= 9 && !digits[length];
}

void jl_answer_viewer(void *context, const struct jl_request *request, struct jl_reply *reply)
{
    struct jl_served *served = context;
    uint32_t row;
    if (request->body)
        return;
    if (!*request->path) {
        reply->content_type = "text/html; charset=utf-8";
        reply->kept = &served->document;
    } else if (served->profile && names_row(request->path, "source/", &row)) {
        reply->content_type = "application/json";
        jl_write_source(jl_sources_read(served->sources, row), reply->sink);
    } else if (served->profile && names_row(request->path, "code/", &row)) {
        reply->content_type = "application/json";
        jl_write_disassembly(served->profile, served->disassembler, row, reply->sink);
    }
}
