#include "textflag.h"

#define SYS_clone	56
#define SYS_exit	60
#define SYS_setpgid	109

// func forkGroupLeader(flags uintptr) int
TEXT ·forkGroupLeader(SB), NOSPLIT|NOFRAME, $0-16
	MOVQ	flags+0(FP), DI
	XORL	SI, SI
	XORL	DX, DX
	XORL	R10, R10
	XORL	R8, R8
	MOVL	$SYS_clone, AX
	SYSCALL
	TESTQ	AX, AX
	JEQ	child
	MOVQ	AX, ret+8(FP)
	RET

child:
	XORL	DI, DI
	MOVL	$SYS_setpgid, AX
	SYSCALL

exit:
	MOVL	$SYS_exit, AX
	SYSCALL
	JMP	exit
