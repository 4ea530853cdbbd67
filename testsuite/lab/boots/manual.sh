# shellcheck shell=sh disable=SC2317 # the examples call these functions
# The manual's examples that record passive guests.  host/manual.sh has the others.
# lab-counted: 1
# lab-cpus: 1
# shellcheck source=testsuite/lib/examples.sh
. /src/testsuite/lib/examples.sh

# What the examples take for granted.
lab-guest -p cache tiny pv sleep=1 >/dev/null
web=$(lab-guest -p web tiny pv idle=50)
db=$(lab-guest -p db tiny pvh idle=50)
mkdir -p /srv /boot/web /usr/lib/debug/boot
for file in /srv/web.elf /srv/cache.elf /boot/web/vmlinux; do cp /images/tiny $file; done
ln -s /images/xen-syms /usr/lib/debug/boot/xen-syms-4.17-amd64
sudo() { "$@"; }
sleep() { /images/let-run 1 "$web" "$db"; }

for page in /src/README.md /src/doc/*.md /src/doc/man/*; do
	examples "$page" | grep -Eq "$XEN_OPTION" || continue
	afresh
	examples "$page" | grep -Ev 'session:|flamegraph\.pl|^make' | try_examples "${page#/src/}"
done
afresh
finish
