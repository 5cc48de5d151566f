#include "textflag.h"

// Both keep the tile in registers. Each round reads one row of b, and adds it to every
// row of the tile, times that row's number from a.
//
// DI is the tile, SI and R9 are in rows 0 and 4 of a, DX is in b, and CX counts the rounds.
// BX is the length in bytes of a row of a, and R8 that of three.
//
// R10 runs through the rows of a that the next call will read. Weights come from main memory,
// and without that prefetch the processor would wait for them for half of the time.

// func addTileAVX512(tile, a, b *float32, depth int)
TEXT ·addTileAVX512(SB), NOSPLIT, $0-32
	MOVQ tile+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ depth+24(FP), CX
	LEAQ (CX*4), BX
	LEAQ (BX)(BX*2), R8
	LEAQ (SI)(BX*4), R9
	LEAQ (SI)(BX*8), R10
	VMOVUPS 0(DI), Z0
	VMOVUPS 64(DI), Z1
	VMOVUPS 128(DI), Z2
	VMOVUPS 192(DI), Z3
	VMOVUPS 256(DI), Z4
	VMOVUPS 320(DI), Z5
	VMOVUPS 384(DI), Z6
	VMOVUPS 448(DI), Z7

round:
	PREFETCHT0 (R10)
	ADDQ $32, R10
	VMOVUPS (DX), Z8
	VFMADD231PS.BCST (SI), Z8, Z0
	VFMADD231PS.BCST (SI)(BX*1), Z8, Z1
	VFMADD231PS.BCST (SI)(BX*2), Z8, Z2
	VFMADD231PS.BCST (SI)(R8*1), Z8, Z3
	VFMADD231PS.BCST (R9), Z8, Z4
	VFMADD231PS.BCST (R9)(BX*1), Z8, Z5
	VFMADD231PS.BCST (R9)(BX*2), Z8, Z6
	VFMADD231PS.BCST (R9)(R8*1), Z8, Z7
	ADDQ $4, SI
	ADDQ $4, R9
	ADDQ $64, DX
	DECQ CX
	JNZ  round

	VMOVUPS Z0, 0(DI)
	VMOVUPS Z1, 64(DI)
	VMOVUPS Z2, 128(DI)
	VMOVUPS Z3, 192(DI)
	VMOVUPS Z4, 256(DI)
	VMOVUPS Z5, 320(DI)
	VMOVUPS Z6, 384(DI)
	VMOVUPS Z7, 448(DI)
	VZEROUPPER
	RET

// func addHalfTileAVX2(tile, a, b *float32, depth int)
TEXT ·addHalfTileAVX2(SB), NOSPLIT, $0-32
	MOVQ tile+0(FP), DI
	MOVQ a+8(FP), SI
	MOVQ b+16(FP), DX
	MOVQ depth+24(FP), CX
	LEAQ (CX*4), BX
	LEAQ (BX)(BX*2), R8
	LEAQ (SI)(BX*4), R10
	VMOVUPS 0(DI), Y0
	VMOVUPS 32(DI), Y1
	VMOVUPS 64(DI), Y2
	VMOVUPS 96(DI), Y3
	VMOVUPS 128(DI), Y4
	VMOVUPS 160(DI), Y5
	VMOVUPS 192(DI), Y6
	VMOVUPS 224(DI), Y7

round:
	PREFETCHT0 (R10)
	ADDQ $16, R10
	VMOVUPS (DX), Y8
	VMOVUPS 32(DX), Y9
	VBROADCASTSS (SI), Y10
	VFMADD231PS Y10, Y8, Y0
	VFMADD231PS Y10, Y9, Y1
	VBROADCASTSS (SI)(BX*1), Y10
	VFMADD231PS Y10, Y8, Y2
	VFMADD231PS Y10, Y9, Y3
	VBROADCASTSS (SI)(BX*2), Y10
	VFMADD231PS Y10, Y8, Y4
	VFMADD231PS Y10, Y9, Y5
	VBROADCASTSS (SI)(R8*1), Y10
	VFMADD231PS Y10, Y8, Y6
	VFMADD231PS Y10, Y9, Y7
	ADDQ $4, SI
	ADDQ $64, DX
	DECQ CX
	JNZ  round

	VMOVUPS Y0, 0(DI)
	VMOVUPS Y1, 32(DI)
	VMOVUPS Y2, 64(DI)
	VMOVUPS Y3, 96(DI)
	VMOVUPS Y4, 128(DI)
	VMOVUPS Y5, 160(DI)
	VMOVUPS Y6, 192(DI)
	VMOVUPS Y7, 224(DI)
	VZEROUPPER
	RET
