/* A 32-bit PVH guest: _start -> work -> hot_a (75%) and hot_b (25%), with two-level paging. */
	.section .note.Xen, "a", @note
	.long	4, 4, 18		/* the PVH entry point */
	.asciz	"Xen"
	.long	_start

.macro	function name
	.balign	256
	.globl	\name
	.type	\name, @function
\name:	push	%ebp
	mov	%esp, %ebp
.endm

.macro	end name
	pop	%ebp
	ret
	.size	\name, . - \name
.endm

.macro	spin name, times
	function \name
	imul	$\times, %esi, %ecx
1:	dec	%ecx
	jnz	1b
	end	\name
.endm

	.text
	.globl	_start
	.type	_start, @function
_start:	movl	$0x83, directory	/* the first 4 MiB, where they are */
	mov	$directory, %eax
	mov	%eax, %cr3
	mov	$0x10, %eax		/* CR4.PSE */
	mov	%eax, %cr4
	mov	$0x80000011, %eax	/* CR0.PG, ET, PE */
	mov	%eax, %cr0
	mov	$stack_top, %esp
	xor	%ebp, %ebp
1:	call	work
	jmp	1b
	.size	_start, . - _start

/* Rounds vary.  In counted time the CPUs take fixed turns, which can fall in step with a fixed one. */
	function work
	imul	$1103515245, %ebx
	add	$12345, %ebx
	mov	%ebx, %esi
	shr	$14, %esi
	add	$100000, %esi
	call	hot_a
	call	hot_b
	end	work

	spin	hot_a, 3
	spin	hot_b, 1

	.bss
	.balign	4096
directory:
	.skip	8192
stack_top:
	.section .note.GNU-stack, "", @progbits
