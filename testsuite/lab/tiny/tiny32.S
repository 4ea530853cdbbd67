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

.macro	spin name, turns
	function \name
	mov	$\turns, %ecx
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

	function work
	call	hot_a
	call	hot_b
	end	work

	spin	hot_a, 9000000
	spin	hot_b, 3000000

	.bss
	.balign	4096
directory:
	.skip	8192
stack_top:
	.section .note.GNU-stack, "", @progbits
