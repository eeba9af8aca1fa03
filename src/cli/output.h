/* Where a reading command's result goes: standard output, or the file that -o names. */
#ifndef JL_CLI_OUTPUT_H
#define JL_CLI_OUTPUT_H

#include "cli/command.h"
#include "profile/sink.h"
#include "support/replace.h"

struct jl_output {
    struct jl_sink sink;
    const char *path; /* NULL for standard output */
    struct jl_replacement file;
};

/* Both return an exit status, having said what failed. An old file stays unless both succeed. */
int jl_output_open(struct jl_output *output, const struct jl_arguments *arguments);
int jl_output_close(struct jl_output *output);

#endif
