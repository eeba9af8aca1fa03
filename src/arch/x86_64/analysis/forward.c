#include "arch/x86_64/analysis/forward.h"

#include "arch/x86_64/analysis/search.h"

bool jl_analyse_forward(const struct jl_code_source *source, struct jl_pc pc, struct jl_rule *rule)
{
    struct jl_rule_set rules = {0};
    struct jl_decoder decoder = {source};
    struct jl_analysis_cache *cache = jl_cache_create(&decoder, &rules);
    struct jl_searcher *searcher = jl_searcher_create(&decoder, cache);
    struct jl_answer answer = {0};
    jl_search_once(searcher, pc, &answer);
    const struct jl_rule *found = jl_answer_rule(&answer);
    if (found)
        jl_rule_copy(rule, found);
    jl_searcher_destroy(searcher);
    jl_cache_destroy(cache);
    jl_rule_set_deinit(&rules);
    return found != NULL;
}
