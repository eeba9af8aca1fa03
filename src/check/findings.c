#include "check/findings.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"
#include "support/must.h"

enum {
    SHOWN_OF_A_KIND = 3
};

struct jl_finding_kind {
    const char *format;
    uint64_t count;
};

static void print_clean_line(FILE *out, const char *start, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));

static void print_clean_line(FILE *out, const char *start, const char *format, va_list arguments)
{
    char raw[2048], clean[3 * sizeof raw];
    int length = snprintf(raw, sizeof raw / 2, "%s", start);
    length = JL_MIN(length, (int)sizeof raw / 2 - 1);
    vsnprintf(raw + length, sizeof raw - (size_t)length, format, arguments);
    jl_text_clean_copy(clean, sizeof clean, raw, strlen(raw));
    fprintf(out, "%s\n", clean);
}

static bool count_finding(struct jl_findings *findings, const char *format)
{
    size_t at = 0;
    while (at < findings->kinds.count && findings->kinds.items[at].format != format)
        at++;
    if (at == findings->kinds.count)
        JL_PUSH(&findings->kinds, (struct jl_finding_kind){format, 0});
    return ++findings->kinds.items[at].count <= SHOWN_OF_A_KIND || findings->shows_all;
}

static void print_finding(const struct jl_findings *findings, const char *label, const char *format,
                          va_list arguments) __attribute__((format(printf, 3, 0)));

static void print_finding(const struct jl_findings *findings, const char *label, const char *format,
                          va_list arguments)
{
    char line[40] = "", start[96];
    if (findings->line)
        snprintf(line, sizeof line, " (line %" PRIu64 ")", findings->line);
    snprintf(start, sizeof start, "offset %" PRIu64 "%s: %s", findings->offset, line, label);
    print_clean_line(findings->out, start, format, arguments);
}

void jl_found_error(struct jl_findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    findings->errors++;
    if (count_finding(findings, format))
        print_finding(findings, "error: ", format, arguments);
    va_end(arguments);
}

void jl_found_warning(struct jl_findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    findings->warnings++;
    if (count_finding(findings, format))
        print_finding(findings, "warning: ", format, arguments);
    va_end(arguments);
}

void jl_found_record(struct jl_findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (findings->lists_records)
        print_finding(findings, "", format, arguments);
    va_end(arguments);
}

void jl_findings_conclude(struct jl_findings *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *start = jl_must_format("%s: ", findings->path);
    print_clean_line(findings->out, start, format, arguments);
    free(start);
    va_end(arguments);

    uint64_t unshown = 0;
    for (size_t i = 0; !findings->shows_all && i < findings->kinds.count; i++)
        unshown += JL_MAX(findings->kinds.items[i].count, SHOWN_OF_A_KIND) - SHOWN_OF_A_KIND;
    fprintf(findings->out, "%" PRIu64 " error%s, %" PRIu64 " warning%s", findings->errors,
            jl_plural(findings->errors), findings->warnings, jl_plural(findings->warnings));
    if (unshown)
        fprintf(findings->out, "; --all shows the %" PRIu64 " left out above", unshown);
    fputc('\n', findings->out);
    JL_ARRAY_FREE(&findings->kinds);
}

bool jl_pid_in_file_name(const char *path, const char *prefix, const char *suffix, uint64_t *pid)
{
    const char *name = jl_base_name(path);
    if (!jl_starts_with(name, prefix))
        return false;
    name += strlen(prefix);
    size_t digits = strspn(name, "0123456789");
    *pid = strtoull(name, NULL, 10);
    return digits && strcmp(name + digits, suffix) == 0;
}

/* Valid text that is not clean has a control character or a layout mark, which readers accept. */
bool jl_is_utf8(const char *text, size_t length)
{
    for (size_t at = 0; (at += jl_text_clean_prefix(text + at, length - at)) < length;) {
        const unsigned char *bytes = (const unsigned char *)text + at;
        size_t size = bytes[0] < 0x80 ? 1 : bytes[0] == 0xc2 ? 2 : 3;
        if (size > length - at || (size == 3 && bytes[0] != 0xe2 && bytes[0] != 0xef))
            return false;
        for (size_t i = 1; i < size; i++) {
            if ((bytes[i] & 0xc0) != 0x80)
                return false;
        }
        at += size;
    }
    return true;
}
