/* What a runtime's own name for a piece of code says about it. */
#ifndef JL_SYMBOLIZE_RAW_NAMES_H
#define JL_SYMBOLIZE_RAW_NAMES_H

#include "profile/profile.h"

/* Fills in the code's function, spelling and tier. */
void jl_name_generated_code(struct jl_profile *profile, const char *raw_name, struct jl_code *code);

/* The module that stands for a process's generated code. */
uint32_t jl_generated_module(struct jl_profile *profile, uint32_t pid);
/* Anonymous functions are told apart by their place. */
uint32_t jl_anonymous_name(struct jl_profile *profile, struct jl_function function);

#endif
