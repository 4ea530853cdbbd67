# shellcheck shell=bash
# The reporting tools against OProfile's own answers, where that corpus is at hand.

if [ -n "$SHARED" ]; then
	succeeds "every report is OProfile's" "$SHARED/conformance/run-cases" "$BUILDDIR/bin"
	succeeds "none has OProfile's defects" "$SHARED/conformance/run-cases" --beyond "$BUILDDIR/bin"
else
	skip "every report is OProfile's" "no conformance corpus"
fi
finish
