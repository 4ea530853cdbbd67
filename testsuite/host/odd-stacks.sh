# shellcheck shell=bash
# Local stacks that tables alone do not give: every frame is right, and only a true gap is marked.

# shellcheck source=testsuite/stacks/odd.inc
. "$SRCDIR/testsuite/stacks/odd.inc"
# build NAME COMPILER FLAG...
build() { "${@:2}" -O2 -pthread -w "$SRCDIR/testsuite/stacks/odd.c" -o "$1"; }
# late COMMAND...: runs it from start to end while the daemon is stopped.
cat >late <<'END'
#!/bin/sh
read -r daemon <oprofile_data/lock
kill -STOP "$daemon" && "$@"
kill -CONT "$daemon"
END
chmod +x late

bare=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

build plain gcc
build bare gcc "${bare[@]}"
build framed gcc -fno-omit-frame-pointer
build static gcc -static
stacks "a program with neither tables nor frame pointers" "$entry;$end" ./bare
stacks "a thread of it" "$any;$any;body;$end" ./bare thread
build debug-frame gcc -g -gz "${bare[@]}"
stacks ".debug_frame" "$entry;$end" ./debug-frame
stacks "200 calls down" "$entry;(deep;)+$end" ./bare deep
equal "with none too many or too few" 200 \
	"$(opreport --format=folded | grep -m1 'leaf [0-9]*$' | tr ';' '\n' | grep -cx deep)"

stacks "frame pointers cross a frame larger than the copy" "(.*;)?main;outer;roomy;$end" ./framed roomy
stacks "without them the stack is cut there" ".cut.;roomy;$end" ./plain roomy
stacks "a signal's frame has its own name" "$entry;victim;__restore_rt;handler;$end" ./static signal
stacks "frame pointers lead on from an alternate stack" "(.*;)?main;outer;victim;$any;handler;$end" ./framed alternate
stacks "without them it is cut below the function that was stopped" ".cut.;victim;$any;handler;$end" ./plain alternate
stacks "a coroutine's stack is whole" "__start_context;$end" ./static coroutine
stacks "generated code that keeps no frame pointer" "$entry;trampoline;$any;$end" ./plain trampoline
stacks "also amid code that does" "$entry;trampoline;$any;$end" ./framed trampoline
stacks "and when it has gone before it could be read" "$entry;trampoline;$any;$end" ./late ./plain trampoline
stacks "a buffer that was never touched is crossed" "$any;$any;hollow;$end" ./plain hollow

gcc -O2 "$SRCDIR/testsuite/stacks/plugins.c" -o plugins -ldl
for room in 1024 2048; do
	gcc -O2 -shared -fPIC -DROOM=$room "$SRCDIR/testsuite/stacks/plugins.c" -o $room.so
done
succeeds "a library takes the address of one that was unloaded" ./plugins ./1024.so ./2048.so
stacks "and is unwound by its own rules" "(.*;)?main;use;run;leaf" ./plugins ./1024.so ./2048.so

for linker in bfd gold lld mold; do
	build "$linker" gcc "-fuse-ld=$linker" -Wl,-z,norelro
	stacks "a PLT stub from $linker" "$entry;stub;getppid.plt" "./$linker" stub
done

build narrow gcc -m32
build narrow-bare gcc -m32 "${bare[@]}"
stacks "a 32-bit program" "$entry;$end" ./narrow
stacks "one without tables" "$entry;$end" ./narrow-bare
stacks "its signals" "$entry;victim;$any;handler;$end" ./narrow signal
stacks "those with siginfo too" "$entry;victim;$any;handler;$end" ./narrow siginfo
stacks "also if it ends before its vDSO is read" "$entry;victim;__kernel_sigreturn;handler;$end" ./late ./narrow signal

build musl musl-gcc -static
stacks "musl's root" "(_start;)($any;)*main;outer;$end" ./musl
stacks "its threads" "__clone;start;body;$end" ./musl thread
stacks "its signals" "_start;($any;)*main;outer;victim;__restore_rt;handler;$end" ./musl signal

GOCACHE=$PWD/cache GOFLAGS='' go build -ldflags=-s -o go "$SRCDIR/testsuite/stacks/odd.go"
stacks "Go, stripped, with a leaf that has no frame" \
	"runtime.goexit$any;(runtime.main;main.main|main.main.func1);main.middle;main.leaf" ./go
# reaching PATTERN AMONG: the share of the stacks that match AMONG which also match PATTERN.
reaching() {
	opreport --format=folded | awk -v pattern="$1" -v among="$2" '
		$0 ~ among { all += $NF; if ($0 ~ pattern) hit += $NF } END { if (all) print 100 * hit / all }'
}
operf -g --events TIMER:500000 ./go elsewhere >/dev/null 2>&1
goroutine="^$any;$any;runtime.goexit$any;runtime.main;main.main;main.elsewhere"
between "Go's clock leads back from the system stack" 90 100 "$(reaching "$goroutine;time.Now;time.now" ';time.now')"
between "so does its runtime, where systemstack may hide one caller" 90 100 \
	"$(reaching "$goroutine;(runtime.Callers$any;)?(.cut.|runtime.callers);runtime.systemstack" 'runtime.callers.func1')"

# shellcheck disable=SC2016 # for the inner shell
operf -g --events TIMER:200000 bash -c 'for i in $(seq 150); do /bin/true; done' >/dev/null 2>&1
between "the loader's stacks are whole" 97 100 "$(opreport --format=folded | awk '
	/ld-linux|_dl_/ { all += $NF; if (!/\[cut\]/) hit += $NF } END { print 100 * hit / all }')"
finish
