#include "continuous/credentials.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "support/must.h"
#include "support/pairs.h"

enum {
    LONGEST_LINE = 16384
};

static const char *const names[JL_CREDENTIAL_COUNT] = {
    [JL_PUSH_TOKEN] = "JITLENS_PUSH_TOKEN",       [JL_PUSH_USER] = "JITLENS_PUSH_USER",
    [JL_PUSH_PASSWORD] = "JITLENS_PUSH_PASSWORD", [JL_PUSH_TENANT] = "JITLENS_PUSH_TENANT",
    [JL_PUSH_HEADERS] = "JITLENS_PUSH_HEADERS",
};

static void set_value(struct jl_credentials *credentials, size_t which, const char *value)
{
    free(credentials->values[which]);
    credentials->values[which] = *value ? jl_must_strdup(value) : NULL;
}

static bool read_line(struct jl_credentials *credentials, char *line)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf", shell_prefix[] = "export ";
    line = jl_trim(line + (jl_starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0));
    if (!*line || *line == '#')
        return true;
    line += jl_starts_with(line, shell_prefix) ? strlen(shell_prefix) : 0;
    char *name = jl_trim(strsep(&line, "="));
    if (!line)
        return false;
    char *value = jl_trim(line);
    size_t length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value++;
    }
    for (size_t i = 0; i < JL_CREDENTIAL_COUNT; i++) {
        if (strcmp(name, names[i]) == 0) {
            set_value(credentials, i, value);
            return true;
        }
    }
    return false;
}

/* A message never quotes the file, which holds secrets. */
static bool read_file(struct jl_credentials *credentials, const char *path, struct jl_error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return JL_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    char line[LONGEST_LINE];
    bool is_good = true;
    for (unsigned number = 1; is_good && fgets(line, sizeof line, file); number++) {
        if ((!strchr(line, '\n') && !feof(file)) || !read_line(credentials, line))
            is_good = JL_FAIL(error,
                              "%s:%u: expected JITLENS_PUSH_TOKEN, _USER, _PASSWORD, _TENANT or "
                              "_HEADERS, then '=' and its value",
                              path, number);
    }
    if (is_good && ferror(file))
        is_good = JL_FAIL(error, "cannot read %s: %s", path, strerror(errno));
    fclose(file);
    return is_good;
}

bool jl_credentials_load(struct jl_credentials *credentials, const char *path,
                         struct jl_error *error)
{
    *credentials = (struct jl_credentials){{NULL}};
    for (size_t i = 0; i < JL_CREDENTIAL_COUNT; i++) {
        const char *inherited = getenv(names[i]);
        char *value = jl_must_strdup(inherited ? inherited : "");
        set_value(credentials, i, jl_trim(value));
        free(value);
        unsetenv(names[i]);
    }
    if (path && !read_file(credentials, path, error))
        return false;
    char *const *values = credentials->values;
    for (size_t i = 0; i < JL_CREDENTIAL_COUNT; i++) {
        if (values[i] && values[i][jl_text_clean_prefix(values[i], strlen(values[i]))])
            return JL_FAIL(error, "%s holds a control character or is not UTF-8", names[i]);
    }
    if (values[JL_PUSH_TOKEN] && (values[JL_PUSH_USER] || values[JL_PUSH_PASSWORD]))
        return JL_FAIL(error, "give %s or a user and password, not both", names[JL_PUSH_TOKEN]);
    return true;
}

void jl_credentials_deinit(struct jl_credentials *credentials)
{
    for (size_t i = 0; i < JL_CREDENTIAL_COUNT; i++)
        set_value(credentials, i, "");
}
