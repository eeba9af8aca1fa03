/* Never run. Made-up samples are placed at its labels, with stacks that hold its return addresses. */
        .macro function name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .macro end name
        .cfi_endproc
        .size \name, . - \name
        .endm

        .text
        .globl _start
function _start
        .cfi_undefined rip
        call outer
.Lin_start:
        hlt
end _start

function outer
        push %rax
        .cfi_def_cfa_offset 16
        call middle
.Lin_outer:
        call by_rbx
.Lafter_by_rbx:
        hlt
end outer

function middle
.Lpush: push %rbx
        .cfi_def_cfa_offset 16
.Lcall: call leaf
.Lpop:  pop %rbx
        .cfi_def_cfa_offset 8
.Lret:  ret
end middle

function leaf
        ret
end leaf

function by_rbx
        push %rbx
        .cfi_def_cfa_offset 16
        .cfi_offset rbx, -16
        mov %rsp, %rbx
        .cfi_def_cfa_register rbx
.Lsyscall_by_rbx:
        syscall
        pop %rbx
        .cfi_def_cfa rsp, 8
        ret
end by_rbx

/* As in musl and Go: one table row serves both the parent and the child. */
function clone
        mov $56, %eax
        syscall
.Lcloned:
        test %eax, %eax
        jnz 1f
        call *%r9
        hlt
1:      ret
end clone

/* As in glibc: the table stops short of the system call. */
        .type clone3, @function
clone3: mov $435, %eax
        syscall
.Lcloned3:
        test %eax, %eax
        jz 1f
        ret
1:      call *%rdx
        hlt
        .size clone3, . - clone3

/* The labels are data, since symbols at them would name the code. */
        .section .labels, "", @progbits
        .quad .Lin_start, .Lin_outer, .Lafter_by_rbx, .Lpush, .Lcall, .Lpop, .Lret
        .quad .Lsyscall_by_rbx, .Lcloned, .Lcloned3
