/*
 * Functions with no unwind data, each with another shape of frame. They can be copied anywhere.
 * All take a count of turns (rdi), a function to call in each (rsi), a decoy return address (rdx),
 * and the top of a spare stack (rcx).
 */
    .intel_syntax noprefix

.macro shape name
    .pushsection .data.rel.ro.shapes, "aw"
    .quad .Lname_\name, \name, .Lend_\name
    .popsection
    .pushsection .rodata
.Lname_\name: .asciz "\name"
    .popsection
    .balign 16, 0xcc
    .type \name, @function
\name:
.endm

.macro end name
.Lend_\name:
    .size \name, . - \name
.endm

/* Spends time in the shape itself, and then calls back. */
.macro work callback
    mov eax, 6
9:  imul r8, r8
    dec eax
    jnz 9b
    call \callback
.endm

/* The usual body. It needs rbx and r12. */
.macro turns
    mov rbx, rdi
    mov r12, rsi
8:  work r12
    dec rbx
    jnz 8b
.endm

    .section .data.rel.ro.shapes, "aw"
    .balign 8
    .globl shapes, shapes_end, code_start, code_end
shapes:
    .text
code_start:

/* Slow instructions draw samples to the middle of its prologue and epilogue. */
shape mostly_prologue
    push rbp
    pause
    push rbx
    push r12
    push r13
    push r14
    push r15
    sub rsp, 24
    mov [rsp + 8], rdx
    work rsi
    add rsp, 24
    pop r15
    pop r14
    pause
    pop r13
    pop r12
    pop rbx
    pop rbp
    pause
    ret
end mostly_prologue

shape pushes_in_body
    push rbx
    mov rbx, rdi
1:  push rdx
    push rsi
    work rsi
    pop rsi
    pop rdx
    dec rbx
    jnz 1b
    pop rbx
    ret
end pushes_in_body

/* rbp points at what looks like a frame record. */
shape rbp_as_scratch
    push rbp
    mov rbp, rsp
    push rbx
    push r12
    push rdx
    push [rbp]
    mov rbp, rsp
    turns
    add rsp, 16
    pop r12
    pop rbx
    pop rbp
    ret
end rbp_as_scratch

shape realigned
    push rbx
    push r12
    mov rax, rsp
    sub rsp, 200
    and rsp, -128
    mov [rsp + 152], rax
    mov [rsp + 8], rdx
    turns
    mov rsp, [rsp + 152]
    pop r12
    pop rbx
    ret
end realigned

shape on_the_heap
    push rbx
    push r12
    mov [rcx - 16], rsp
    lea rsp, [rcx - 32]
    turns
    mov rsp, [rsp + 16]
    pop r12
    pop rbx
    ret
end on_the_heap

shape variable_size
    push rbp
    mov rbp, rsp
    push rbx
    push r12
    mov rax, rdi
    shl rax, 4
    sub rsp, rax
    mov [rsp], rdx
    turns
    lea rsp, [rbp - 16]
    pop r12
    pop rbx
    pop rbp
    ret
end variable_size

shape data_after_ret
    push rbx
    push r12
    push rdx
    jmp 2f
1:  pop rdx
    pop r12
    pop rbx
    ret
    .byte 0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xc4, 0x40, 0xc3, 0x48, 0xb8
2:  turns
    jmp 1b
end data_after_ret

shape tail_call
    push rbx
    push r12
    push rdx
    turns
    lea rax, [rip + 1f]
    xchg [rsp], rax
    pop rax
    pop r12
    pop rbx
    jmp rax
1:  ret
end tail_call

/* Only the callback ends it, by longjmp. */
shape endless
    push rbx
    push rdx
    push rdx
    mov rbx, rsi
1:  work rbx
    jmp 1b
end endless

shape returns_by_jump
    push rbx
    push r12
    push rdx
    turns
    pop rdx
    pop r12
    pop rbx
    pop rcx
    jmp rcx
end returns_by_jump

/* A subroutine that, on an error, returns from its caller too. */
shape throws_past
    push rbx
    push r12
    push rdx
    mov rbx, rdi
    mov r12, rsi
1:  call 3f
    dec rbx
    jnz 1b
2:  pop rdx
    pop r12
    pop rbx
    ret
3:  sub rsp, 8
    work r12
    add rsp, 8
    test rsp, rsp
    jz 4f
    ret
4:  add rsp, 8
    jmp 2b
end throws_past

/* A subroutine that is told how many arguments to drop, and moves its return address past them. */
shape drops_counted
    push rbp
    mov rbp, rsp
    push rbx
    push r12
    push r15
    push r15
    mov rbx, rdi
    mov r12, rsi
1:  push rbx
    push rbx
    mov eax, 2
    call 2f
    dec rbx
    jnz 1b
    lea rsp, [rbp - 24]
    pop r15
    pop r12
    pop rbx
    pop rbp
    ret
2:  push rbp
    mov rbp, rsp
    lea r15, [rbp + rax * 8 + 8]
    and rsp, -16
    work r12
    mov rcx, [rbp + 8]
    mov rbp, [rbp]
    lea rsp, [r15 + 8]
    push rcx
    ret
end drops_counted

/* Its handlers have no frame, and only running it tells where each goes. */
shape threaded
    push rbx
    push r12
    push r13
    push rdx
    push rdx
    mov rbx, rdi
    mov r12, rsi
    lea r13, [rip + 1f]
    not r13
    mov rax, r13
    not rax
    jmp rax
    .balign 16, 0xcc
1:  work r12
    lea rax, [rip + 2f]
    not rax
    dec rbx
    cmovnz rax, r13
    not rax
    jmp rax
    .balign 16, 0xcc
2:  add rsp, 16
    pop r13
    pop r12
    pop rbx
    ret
end threaded

/* It keeps the way back in a context that a register points to. */
shape rsp_in_context
    push rbx
    push r12
    push r13
    lea r13, [rcx - 64]
    mov [r13 + 8], rsp
    shl rdi, 4
    sub rsp, rdi
    shr rdi, 4
    mov [rsp + 8], rdx
    turns
    mov rsp, [r13 + 8]
    pop r13
    pop r12
    pop rbx
    ret
end rsp_in_context

/* Nothing that a sample holds leads back, so these stacks can only be marked. */
shape rsp_in_vector
    movq xmm7, rsp
    lea rsp, [rcx - 64]
    mov [rsp], rdx
    shl rdi, 4
1:  imul r8, r8
    dec rdi
    jnz 1b
    movq rsp, xmm7
    ret
end rsp_in_vector

/* Its handlers use a frame of changing size, whose prologue and epilogue they never lead to. */
shape interpreter
    push rbp
    mov rbp, rsp
    push rdi
    push rsi
    push rdx
    lea rax, [rip + 1f]
    not rax
    push rax
    not rax
    jmp rax
    .balign 16, 0xcc
1:  mov rax, [rbp - 8]
    shl rax, 4
    lea rsp, [rbp - 32]
    sub rsp, rax
    work [rbp-16]
    lea rax, [rip + 2f]
    not rax
    dec qword ptr [rbp - 8]
    cmovnz rax, [rbp - 32]
    not rax
    jmp rax
    .balign 16, 0xcc
2:  leave
    ret
end interpreter

/* The caller builds the frame record, and the callee completes it and pops it. */
shape built_by_caller
    push rbp
    mov rbp, rsp
    push rdi
    push rsi
1:  mov rsi, [rbp - 16]
    sub rsp, 16
    mov [rsp], rbp
    mov rbp, rsp
    call 2f
    dec qword ptr [rbp - 8]
    jnz 1b
    leave
    ret
2:  pop [rbp + 8]
    lea rsp, [rbp - 16]
    work rsi
    mov rsp, rbp
    pop rbp
    ret
end built_by_caller

code_end:
    .section .data.rel.ro.shapes, "aw"
shapes_end:
    .section .note.GNU-stack, "", @progbits
