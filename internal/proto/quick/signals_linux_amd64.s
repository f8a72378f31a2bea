#include "textflag.h"

// The kernel restores every register. DI is the signal, and SI points to a siginfo, which starts with it.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ DI, BX
	MOVQ ·signalLine(SB), DI
	MOVQ $1, DX
	MOVQ $0x4000, R10 // MSG_NOSIGNAL
	XORQ R8, R8
	XORQ R9, R9
	MOVQ $44, AX      // sendto
	SYSCALL
	CMPL BX, $20      // SIGTSTP
	JNE  done
	MOVQ $39, AX      // getpid
	SYSCALL
	MOVQ AX, DI
	MOVQ $19, SI      // SIGSTOP
	MOVQ $62, AX      // kill
	SYSCALL

done:
	RET

TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
