#include "readers/readers.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/text.h"
#include "readers/firefox.h"
#include "readers/folded.h"
#include "readers/names.h"
#include "support/must.h"

enum {
    MAX_MEBIBYTES = 512,
    CHUNK_BYTES = 1 << 20
};

struct file_text {
    char *items; /* with a NUL after them */
    size_t count, capacity;
};

/* Stops once it has more than `most` bytes. zlib passes on a file that is not compressed. */
static bool read_file(const char *path, size_t most, struct file_text *text, struct jl_error *error)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return JL_FAIL(error, "%s", strerror(errno));
    int length, status;
    do {
        JL_MUST(JL_ARRAY_RESERVE(text, CHUNK_BYTES + 1));
        length = gzread(file, text->items + text->count, (unsigned)JL_MIN(most + 1, CHUNK_BYTES));
        text->count += (size_t)JL_MAX(length, 0);
        text->items[text->count] = '\0';
    } while (length > 0 && text->count <= most);
    gzerror(file, &status);
    if (status != Z_OK)
        jl_error_set(error, "%s",
                     status == Z_ERRNO ? strerror(errno) : "its gzip data is cut or damaged");
    gzclose(file);
    return status == Z_OK;
}

#define WHITE_SPACE " \t\r\n"

static size_t byte_order_mark_size(const char *text)
{
    return jl_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
}

static bool is_json(const char *text)
{
    text += strspn(text, WHITE_SPACE);
    return *text == '{' && text[1 + strspn(text + 1, WHITE_SPACE)] == '"';
}

static bool is_utf16(const char *text)
{
    return jl_starts_with(text, "\xff\xfe") || jl_starts_with(text, "\xfe\xff");
}

bool jl_is_text_profile(const char *path)
{
    struct file_text head = {0};
    struct jl_error ignored;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    read_file(path, 1 << 16, &head, &ignored);
    const char *text = head.items ? head.items + byte_order_mark_size(head.items) : "";
    /* A profile with no samples is an empty file of folded stacks. */
    bool is_text = !jl_starts_with(text, "SQLite format 3") &&
                   (is_json(text) || is_utf16(text) || jl_begins_like_folded(text) ||
                    jl_ends_with(path, ".folded"));
    free(head.items);
    return is_text;
}

static bool read_profile(const char *path, struct file_text *text, struct jl_profile *profile,
                         struct jl_error *error)
{
    const size_t most = (size_t)MAX_MEBIBYTES << 20;
    struct stat status;
    bool is_too_large = stat(path, &status) == 0 && (size_t)status.st_size > most;
    if (!is_too_large && !read_file(path, most, text, error))
        return false;
    if (is_too_large || text->count > most)
        return JL_FAIL(error, "it is larger than %d MiB", MAX_MEBIBYTES);
    if (is_utf16(text->items))
        return JL_FAIL(error, "it is in UTF-16; convert it to UTF-8");
    if (strlen(text->items) < text->count)
        return JL_FAIL(error, "it is not text: byte %zu is 0", strlen(text->items));
    char *start = text->items + byte_order_mark_size(text->items);
    return is_json(start) ? jl_read_firefox(start, profile, error)
                          : jl_read_folded(start, profile, error);
}

struct jl_profile *jl_read_text_profile(const char *path, struct jl_error *error)
{
    struct jl_profile *profile = jl_profile_create();
    JL_MUST(profile);
    struct file_text text = {0};
    struct jl_error cause;
    bool is_read = read_profile(path, &text, profile, &cause);
    free(text.items);
    JL_MUST(!profile->failed);
    if (!is_read) {
        jl_error_set(error, "cannot read %s: %s", path, cause.text);
        jl_profile_destroy(profile);
        return NULL;
    }
    profile->facts.is_finished = true;
    jl_set_endings_from_marks(profile);
    return profile;
}
