# To build with the tuned tile: make $(autotune cache export --kernel matmul --format env | grep TILE)
OUT ?= .
CFLAGS ?= -O2
TILE ?= 16

.PHONY: all
all:
	$(CC) $(CFLAGS) -fopenmp -DTILE=$(TILE) matmul.c -o "$(OUT)/matmul"
