#include "textflag.h"

// The kernel restores every register. R0 is the signal, and R1 points to a siginfo, which starts with it.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R0, R9
	MOVD ·signalLine(SB), R0
	MOVD $1, R2
	MOVD $0x4000, R3 // MSG_NOSIGNAL
	MOVD $0, R4
	MOVD $0, R5
	MOVD $206, R8    // sendto
	SVC
	CMPW $20, R9     // SIGTSTP
	BNE  done
	MOVD $172, R8    // getpid
	SVC
	MOVD $19, R1     // SIGSTOP
	MOVD $129, R8    // kill
	SVC

done:
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	MOVD $handler<>(SB), R0
	MOVD R0, ret+0(FP)
	RET
