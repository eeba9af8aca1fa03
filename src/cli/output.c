#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/load.h"
#include "support/cleaner.h"

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_an_input(const struct jl_arguments *arguments, const struct stat *file)
{
    for (size_t i = 0; i < JL_MAX(arguments->operand_count, 1); i++) {
        struct stat input;
        if (stat(jl_profile_path(arguments, i), &input) == 0 && is_same_file(&input, file))
            return true;
    }
    return false;
}

static bool open_file(struct jl_output *output, const struct jl_arguments *arguments,
                      struct jl_error *error)
{
    struct stat old, standard;
    bool exists = stat(output->path, &old) == 0;
    if (exists && is_an_input(arguments, &old))
        return JL_FAIL(error, "cannot write %s: it is the profile being read", output->path);
    if (exists && fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&old, &standard))
        return true; /* such as /dev/stdout: replacing the file would cut the shell off from it */
    if (!exists || S_ISREG(old.st_mode)) {
        jl_cleaner_start();
        return jl_replacement_begin(&output->file, output->path, error);
    }
    output->file.fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return output->file.fd >= 0 ||
           JL_FAIL(error, "cannot write %s: %s", output->path, strerror(errno));
}

int jl_output_open(struct jl_output *output, const struct jl_arguments *arguments)
{
    const char *path = jl_option_text(arguments, "output");
    output->path = path && strcmp(path, "-") != 0 ? path : NULL;
    output->file = (struct jl_replacement){.fd = -1};
    struct jl_error error;
    if (output->path && !open_file(output, arguments, &error))
        return jl_report_failure(&error);
    jl_sink_init_fd(&output->sink, output->file.fd >= 0 ? output->file.fd : STDOUT_FILENO);
    return JL_EXIT_OK;
}

int jl_output_close(struct jl_output *output)
{
    struct jl_error error;
    bool is_written = jl_sink_flush(&output->sink);
    /* A network file system tells of a full disk only when the data reaches it. */
    if (is_written && output->file.draft && close(dup(output->file.fd)) != 0) {
        output->sink.error = errno;
        is_written = false;
    }
    if (!is_written)
        jl_error_set(&error, "cannot write %s: %s",
                     output->path ? output->path : "to standard output",
                     strerror(output->sink.error));
    else if (output->file.draft)
        is_written = jl_replacement_commit(&output->file, &error);
    jl_replacement_end(&output->file);
    return is_written ? JL_EXIT_OK : jl_report_failure(&error);
}
