#include "textflag.h"

#define SYS_exit	93
#define SYS_setpgid	154
#define SYS_clone	220

// func forkGroupLeader(flags uintptr) int
TEXT ·forkGroupLeader(SB), NOSPLIT|NOFRAME, $0-16
	MOVD	flags+0(FP), R0
	MOVD	ZR, R1
	MOVD	ZR, R2
	MOVD	ZR, R3
	MOVD	ZR, R4
	MOVD	$SYS_clone, R8
	SVC
	CBZ	R0, child
	MOVD	R0, ret+8(FP)
	RET

child:
	MOVD	$SYS_setpgid, R8
	SVC

exit:
	MOVD	$SYS_exit, R8
	SVC
	B	exit
