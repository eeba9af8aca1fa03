/*
 * Traces and threaded code run in the frame of whatever entered them, and never return by
 * themselves. Their caller is sought on the stack: the lowest return address whose call can have
 * led here and whose chain of callers holds. Old return addresses linger in unused slots, so rivals
 * are weighed, and a size counts only once other samples have found it too.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_LEARNING_H
#define JL_ARCH_X86_64_ANALYSIS_LEARNING_H

#include "arch/analysis/answer.h"
#include "arch/x86_64/analysis/lookahead.h"

/*
 * Finds the caller by a frame record or, if `may_scan`, by scanning the stack. The answer is what
 * analysis said of the frame. The walk is not moved.
 */
bool jl_learn_caller(const struct jl_step_request *request, const struct jl_answer *answer,
                     bool may_scan, struct jl_lookahead *found);

#endif
