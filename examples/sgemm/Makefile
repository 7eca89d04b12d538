# After `autotune tune kernel.toml`, this links one build of sgemm.c for each configuration of the table.
AUTOTUNE ?= autotune
CFLAGS = -O2 -march=native

# The header lists the numbers of its configurations, and the preprocessor reads them out.
numbers = $(shell echo 'SGEMM_EACH(NUMBER)' | $(CC) -E -P '-DNUMBER(number)=number' -imacros build/tuned.h -)

build/multiply: main.c sgemm.c reference.c build/tuned.h
	for i in $(numbers); do \
	  $(CC) $(CFLAGS) -include build/tuned.h -DSGEMM=sgemm_$$i -DMR=SGEMM_$${i}_MR -DNV=SGEMM_$${i}_NV -c sgemm.c -o build/$$i.o || exit; \
	done
	$(CC) $(CFLAGS) -Ibuild main.c reference.c $(numbers:%=build/%.o) -o $@

# The cache may have changed, so the header is always exported again.
.PHONY: build/tuned.h
build/tuned.h:
	mkdir -p build
	$(AUTOTUNE) cache export --kernel kernel.toml --format c-header --all --output $@
