/* The subcommands, each defined in the file of its name. */
#ifndef JL_CLI_COMMANDS_H
#define JL_CLI_COMMANDS_H

#include "cli/command.h"

extern const struct jl_command jl_record_command;
extern const struct jl_command jl_top_command;
extern const struct jl_command jl_dump_command;
extern const struct jl_command jl_import_command;
extern const struct jl_command jl_report_command;
extern const struct jl_command jl_export_command;
extern const struct jl_command jl_view_command;
extern const struct jl_command jl_annotate_command;
extern const struct jl_command jl_diff_command;
extern const struct jl_command jl_check_command;
extern const struct jl_command jl_doctor_command;

#endif
