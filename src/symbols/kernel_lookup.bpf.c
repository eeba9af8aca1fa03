/* Attached to nothing: the recorder runs it, to have the kernel describe one of its addresses. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

enum {
    TEXT_SIZE = 640 /* holds the longest name that the kernel allows */
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, TEXT_SIZE);
} answer SEC(".maps");

SEC("raw_tp")
int describe(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%pS";
    __u32 zero = 0;
    __u64 address = context->args[0];
    char *text = bpf_map_lookup_elem(&answer, &zero);
    return !text || bpf_snprintf(text, TEXT_SIZE, format, &address, sizeof address) <= 0;
}
