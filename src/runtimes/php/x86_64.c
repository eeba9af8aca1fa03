#include "arch/x86_64/registers.h"
#include "runtimes/php/cpu.h"

const struct jl_php_cpu jl_php_x86_64 = {JL_X86_R14, JL_X86_R15};
